#include "window.h"

/* Together the ranks draw more tickets than a lock has. */
enum { TURNS = 2400 };

static void writers_are_alone_and_readers_see_no_half_write(window *it)
{
    int rounds = TURNS / size, pair[2];
    for (int round = 0; round < rounds; round++) {
        int writes = (round + rank) % 3 != 0;
        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, it->win);
        for (int half = 0; half < 2; half++) {
            MPI_Get(&pair[half], 1, MPI_INT, 0, at(it, 0, half), 1, MPI_INT, it->win);
            MPI_Win_flush(0, it->win);
            int more = pair[half] + 1;
            MPI_Put(&more, writes, MPI_INT, 0, at(it, 0, half), writes, MPI_INT, it->win);
            MPI_Win_flush(0, it->win);
        }
        MPI_Win_unlock(0, it->win);
        CHECK(pair[0] == pair[1]);
    }
    MPI_Barrier(WORLD);
    int written = 0;
    for (int turn = 0; turn < rounds * size; turn++)
        written += (turn / size + turn % size) % 3 != 0;
    CHECK(rank != 0 || it->own[0] == written);
}

static void atomics_hand_out_each_number_once(window *it)
{
    const int one = 1, target = size - 1, rounds = 200;
    int sum = 0, found, seen = 0;
    MPI_Win_lock_all(0, it->win);
    for (int round = 0; round < rounds; round++) {
        MPI_Fetch_and_op(&one, &found, MPI_INT, target, at(it, target, 2), MPI_SUM, it->win);
        MPI_Win_flush_local(target, it->win);
        sum += found;
        do {
            int more = (found = seen) + 1;
            MPI_Compare_and_swap(&more, &found, &seen, MPI_INT, target, at(it, target, 3), it->win);
            MPI_Win_flush_all(it->win);
        } while (seen != found);
    }
    MPI_Win_unlock_all(it->win);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(sum == rounds * size * (rounds * size - 1) / 2);
    CHECK(rank != target || it->own[3] == rounds * size);
}

static void a_rank_that_polls_its_own_window_by_requests_carries_out_orders(window *it)
{
    const int one = 1;
    int found = 0, ready = 0;
    MPI_Request request;
    MPI_Win_lock_all(0, it->win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Send(&ready, 1, MPI_INT, 1, 0, WORLD);
        while (found != 2) {
            MPI_Rget_accumulate(NULL, 0, MPI_INT, &found, 1, MPI_INT, 0, at(it, 0, 6), 1, MPI_INT,
                                MPI_NO_OP, it->win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    } else if (rank == 1) {
        MPI_Recv(&ready, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int round = 0; round < 2; round++) {
            MPI_Accumulate(&one, 1, MPI_INT, 0, at(it, 0, 6), 1, MPI_INT, MPI_SUM, it->win);
            MPI_Win_flush(0, it->win);
        }
    }
    MPI_Win_unlock_all(it->win);
    MPI_Barrier(WORLD);
}

#ifndef NETWORK
static void a_target_that_is_busy_needs_to_make_no_call(window *it)
{
    volatile int *own = it->own;
    int found = 0;
    MPI_Request request;
    own[5] = 77;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        while (own[4] != 77) {}
    } else if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it->win);
        MPI_Rget(&found, 1, MPI_INT, 0, 5, 1, MPI_INT, it->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Put(&found, 1, MPI_INT, 0, 4, 1, MPI_INT, it->win);
        MPI_Win_unlock(0, it->win);
    }
    MPI_Barrier(WORLD);
}
#endif

void check(void)
{
    for (int flavour = 0; flavour < 3; flavour++) {
        window it = open_window(FLAVOURS[flavour], 7);
        writers_are_alone_and_readers_see_no_half_write(&it);
        atomics_hand_out_each_number_once(&it);
        a_rank_that_polls_its_own_window_by_requests_carries_out_orders(&it);
#ifndef NETWORK
        if (it.flavour == MPI_WIN_FLAVOR_ALLOCATE)
            a_target_that_is_busy_needs_to_make_no_call(&it);
#endif
        close_window(&it);
    }
}
