/* One-sided calls over a port written in C with MOC_MPI_OPEN=1. Three processes are the cores, and their
 * parent resets the last. Most cases run with rank 1 reaching its peers' memory, and with it sending orders. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../window.h"
#include "clock.h"

enum { CORES = 3, LOST = 2, RESET = 77, HEAP = 1 << 16, INTS = 1024 };

int rank;
static int by_orders;

/* The lendable RAM. */
static struct {
    _Alignas(64) char heaps[CORES][HEAP];
    volatile int step, ended;
} *ram;

static moc_hal chip = {MOC_HAL_INIT, .ranks = CORES, .ticks_per_second = 1000000, .now = now,
                       .sleep = doze};

static void *allocate(size_t bytes)
{
    static size_t used;
    void *start = ram->heaps[rank] + used;
    used += (bytes + 63) & ~63;
    return used <= HEAP ? start : NULL;
}

static void release(void *start) {}

/* Waits outside the library. */
static void await_step(int step)
{
    while (ram->step < step)
        usleep(50);
    __sync_synchronize();
}

static void reset(int signal)
{
    _exit(RESET);
}

/* Waits for a moment inside the library. */
static void make_progress(void)
{
    moc_recv(NULL, 0, MPI_INT, rank, 0, WORLD, NULL, moc_after(100));
}

static void acknowledge_reset(void)
{
    for (int state = MOC_PEER_UP; state != MOC_PEER_RESTARTED; make_progress())
        moc_peer_state(LOST, &state, NULL);
    moc_wait_for_peer(LOST, MOC_NEVER);
    CHECK(moc_acknowledge_restart(LOST) == MPI_SUCCESS);
}

/* Ranks 0 and 1 wait for each other, inside the library. */
static void meet(void)
{
    CHECK(MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 0, NULL, 0, MPI_INT, !rank, 0, WORLD, NULL) == 0);
}

static window open_allocated(void)
{
    window it = open_window(MPI_WIN_FLAVOR_ALLOCATE, INTS);
    MPI_Win_set_errhandler(it.win, MPI_ERRORS_RETURN);
    return it;
}

/* A rank that has returned from a barrier may be reset while another is still in it. */
static void reset_once_the_others_are_ready(void)
{
    if (rank != LOST) {
        CHECK(MPI_Send(NULL, 0, MPI_INT, LOST, 0, WORLD) == MPI_SUCCESS);
        return;
    }
    for (int peer = 0; peer < LOST; peer++)
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, NULL);
}

static void an_origin_needs_no_help_from_its_target(void)
{
    window it = open_allocated();
    const int one = 1;
    int old;
    if (rank == LOST || (rank == 1 && !by_orders)) {
        CHECK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it.win) == MPI_SUCCESS);
        CHECK(MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, it.win) == MPI_SUCCESS);
        CHECK(MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, it.win) == MPI_SUCCESS);
        CHECK(MPI_Win_unlock(0, it.win) == MPI_SUCCESS);
        __sync_fetch_and_add(&ram->step, 1);
    } else if (rank == 0) {
        await_step(2 - by_orders);
        CHECK(it.own[0] == 2 - by_orders && it.own[1] == !by_orders && it.own[LOST] == LOST);
    }
    close_window(&it);
}

static void a_put_that_ends_outside_the_attached_ranges_writes_nothing(void)
{
    int *own = allocate(3 * INTS * sizeof(int)), values[2 * INTS];
    MPI_Aint start;
    MPI_Win win;
    MPI_Datatype ends;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, own, INTS * sizeof(int));
    MPI_Win_attach(win, own + 2 * INTS, (INTS - 1) * sizeof(int));
    MPI_Get_address(own, &start);
    MPI_Bcast(&start, 1, MPI_AINT, 0, WORLD);
    memset(values, 1, sizeof values);
    for (int count = INTS; count >= INTS - 1; count--) {
        MPI_Type_vector(2, count, 2 * INTS, MPI_INT, &ends);
        MPI_Type_commit(&ends);
        MPI_Win_fence(0, win);
        int code = rank == 1 ? MPI_Put(values, 2 * count, MPI_INT, 0, start, 1, ends, win) : 0;
        code |= MPI_Win_fence(0, win);
        CHECK(code == (rank == 1 && count == INTS ? MPI_ERR_RMA_RANGE : MPI_SUCCESS));
        CHECK(rank != 0 || ((own[0] != 0) == (count < INTS) && own[2 * INTS] == own[0]));
        MPI_Type_free(&ends);
    }
    CHECK(MPI_Win_free(&win) == MPI_SUCCESS);
}

/* The last rank faults on its own buffer, half way through an accumulate. */
static void an_accumulate_behind_a_lost_rank_fails(void)
{
    window it = open_allocated();
    int one = 1, old;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it.win);
    reset_once_the_others_are_ready();
    if (rank == LOST) {
        signal(SIGSEGV, reset);
        void *hole = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Accumulate(hole, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, it.win);
        CHECK(0);
    }
    acknowledge_reset();
    int code = MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, it.win);
    CHECK((code | MPI_Win_flush(0, it.win)) == MOC_ERR_PEER_RESTARTED);
    CHECK(MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, it.win) == MOC_ERR_PEER_RESTARTED);
    CHECK(MPI_Put(&one, 1, MPI_INT, 0, 1 + rank, 1, MPI_INT, it.win) == MPI_SUCCESS);
    CHECK(MPI_Win_unlock(0, it.win) == MPI_SUCCESS);
    meet();
    CHECK(rank != 0 || (it.own[0] == 0 && it.own[1] == 1 && it.own[2] == 1));
}

static void calls_that_need_a_lost_rank_fail_and_still_serve_the_others(void)
{
    window it = open_allocated();
    MPI_Group world, group;
    int value = 5;
    reset_once_the_others_are_ready();
    if (rank == LOST)
        reset(0);
    acknowledge_reset();
    CHECK(MPI_Win_lock(MPI_LOCK_SHARED, LOST, 0, it.win) == MOC_ERR_PEER_RESTARTED);
    CHECK(MPI_Win_lock_all(0, it.win) == MOC_ERR_PEER_RESTARTED);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){LOST, !rank}, &group);
    if (rank == 0) {
        CHECK(MPI_Win_post(group, 0, it.win) == MOC_ERR_PEER_RESTARTED);
        CHECK(MPI_Win_wait(it.win) == MOC_ERR_PEER_RESTARTED && it.own[0] == value);
    } else {
        CHECK(MPI_Win_start(group, 0, it.win) == MOC_ERR_PEER_RESTARTED);
        CHECK(MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, it.win) == MPI_SUCCESS);
        CHECK(MPI_Get(&value, 1, MPI_INT, LOST, 0, 1, MPI_INT, it.win) == MOC_ERR_PEER_RESTARTED);
        CHECK(MPI_Win_complete(it.win) == MOC_ERR_PEER_RESTARTED);
    }
    CHECK(MPI_Win_free(&it.win) == MOC_ERR_PEER_RESTARTED);
}

static void a_window_is_not_freed_under_a_live_origin(void)
{
    window it = open_allocated();
    int value = 5;
    reset_once_the_others_are_ready();
    if (rank == LOST) {
        await_step(1);
        reset(0);
    }
    if (rank == 1) {
        acknowledge_reset();
        CHECK(moc_recv(NULL, 0, MPI_INT, 0, 0, WORLD, NULL, moc_after(200000)) == MOC_ERR_TIMED_OUT);
        CHECK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it.win) == MPI_SUCCESS);
        CHECK(MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, it.win) == MPI_SUCCESS);
        CHECK(MPI_Win_unlock(0, it.win) == MPI_SUCCESS);
    }
    ram->step = 1;
    CHECK(MPI_Win_free(&it.win) == MOC_ERR_PEER_RESTARTED && it.win == MPI_WIN_NULL);
    meet();
}

static void a_shared_window_is_lost_with_its_first_rank(void)
{
    MPI_Comm backwards;
    MPI_Win win;
    int *own;
    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    CHECK(MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, backwards, &own, &win) == 0);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    reset_once_the_others_are_ready();
    if (rank == LOST)
        reset(0);
    acknowledge_reset();
    CHECK(MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, win) == MOC_ERR_PEER_RESTARTED);
}

/* A core that has been reset only starts its kernel. All make progress until the last has ended. */
static void boot(int core, void (*program)(void))
{
    pid_t process = fork();
    CHECK(process >= 0);
    if (process != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    chip.rank = rank = core;
    if (core != 1 || !by_orders) {
        chip.lendable = (uintptr_t)ram;
        chip.lendable_bytes = sizeof *ram;
    }
    CHECK(moc_start(&chip, program ? MOC_NEVER : 0) == MPI_SUCCESS || !program);
    moc_set_allocator(allocate, release);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (program)
        program();
    __sync_fetch_and_add(&ram->ended, 1);
    while (ram->ended < CORES)
        make_progress();
    _exit(0);
}

static void run(void (*program)(void))
{
    const int access = PROT_READ | PROT_WRITE, kind = MAP_SHARED | MAP_ANONYMOUS;
    void *shared = mmap(NULL, CORES * chip.window_bytes, access, kind, -1, 0);
    ram = mmap(NULL, sizeof *ram, access, kind, -1, 0);
    CHECK(shared != MAP_FAILED && ram != MAP_FAILED);
    chip.shared = (uintptr_t)shared;
    for (int core = 0; core < CORES; core++)
        boot(core, program);
    for (int running = CORES, status; running > 0;) {
        CHECK(wait(&status) > 0 && WIFEXITED(status));
        if (WEXITSTATUS(status) == RESET) {
            moc_void_window(chip.shared + LOST * chip.window_bytes);
            boot(LOST, NULL);
        } else {
            CHECK(WEXITSTATUS(status) == 0);
            running--;
        }
    }
}

int main(void)
{
    chip.window_bytes = moc_window_bytes(CORES);
    run(a_shared_window_is_lost_with_its_first_rank);
    for (by_orders = 0; by_orders < 2; by_orders++) {
        run(an_origin_needs_no_help_from_its_target);
        run(a_put_that_ends_outside_the_attached_ranges_writes_nothing);
        run(an_accumulate_behind_a_lost_rank_fails);
        run(calls_that_need_a_lost_rank_fail_and_still_serve_the_others);
        run(a_window_is_not_freed_under_a_live_origin);
    }
    return 0;
}
