/* On Linux, a rank with no descriptor to spare cannot map its peers' queues, and locks by orders. */
#include "window.h"

#if defined __linux__ && !defined NETWORK
#include <sys/resource.h>
#include <unistd.h>

static window open_with_odd_ranks_apart(void)
{
    struct rlimit old, tight;
    int spare = dup(1);
    CHECK(close(spare) == 0 && getrlimit(RLIMIT_NOFILE, &old) == 0);
    tight = (struct rlimit){spare + 1, old.rlim_max};
    CHECK(setrlimit(RLIMIT_NOFILE, rank % 2 ? &tight : &old) == 0);
    window it = open_window(MPI_WIN_FLAVOR_ALLOCATE, 2);
    CHECK(setrlimit(RLIMIT_NOFILE, &old) == 0);
    MPI_Aint bytes;
    int unit, *first;
    MPI_Win_shared_query(it.win, 0, &bytes, &unit, &first);
    CHECK((bytes == 0) == rank % 2);
    return it;
}

static void origins_and_stand_ins_exclude_each_other(window *it)
{
    const int rounds = 600, one = 1;
    for (int round = 0, count; round < rounds; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it->win);
        MPI_Get(&count, 1, MPI_INT, 0, 0, 1, MPI_INT, it->win);
        MPI_Win_flush(0, it->win);
        count++;
        MPI_Put(&count, 1, MPI_INT, 0, 0, 1, MPI_INT, it->win);
        MPI_Win_unlock(0, it->win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it->win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, it->win);
        MPI_Win_unlock(0, it->win);
    }
    MPI_Barrier(WORLD);
    CHECK(rank != 0 || (it->own[0] == rounds * size && it->own[1] == rounds * size));
}

/* The world is broken afterwards, so the ranks end without MPI_Finalize. */
static void a_lock_that_a_lost_rank_holds_fails(window *it)
{
    MPI_Win_set_errhandler(it->win, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it->win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        moc_declare_failed(2);
        CHECK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it->win) == MOC_ERR_PEER_FAILED);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Ssend(NULL, 0, MPI_INT, 2, 0, WORLD);
        int code = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it->win);
        CHECK(code == MOC_ERR_PEER_RESTARTED || code == MOC_ERR_PEER_FAILED);
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    }
    _exit(0);
}

void check(void)
{
    window it = open_with_odd_ranks_apart();
    origins_and_stand_ins_exclude_each_other(&it);
    if (size == 3)
        a_lock_that_a_lost_rank_holds_fails(&it);
    close_window(&it);
}
#else
void check(void) {}
#endif
