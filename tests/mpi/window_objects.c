#include "window.h"

static MPI_Win blamed;
static int last_code;

static void note(MPI_Win *win, int *code, ...)
{
    blamed = *win;
    last_code = *code;
}

static void a_mistake_goes_to_the_windows_handler_and_changes_nothing(window *it)
{
    MPI_Errhandler handler;
    MPI_Win win = it->win;
    int two[2] = {1, 2};
    MPI_Win_create_errhandler(note, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Put(two, 1, MPI_INT, next, at(it, next, 0), 1, MPI_INT, win) == MPI_ERR_RMA_SYNC);
    CHECK(blamed == win && last_code == MPI_ERR_RMA_SYNC);
    CHECK(MPI_Win_lock(0, next, 0, win) == MPI_ERR_LOCKTYPE);
    CHECK(MPI_Win_fence(MPI_MODE_NOCHECK, win) == MPI_ERR_ASSERT);
    MPI_Win_lock_all(0, win);
    CHECK(MPI_Win_free(&win) == MPI_ERR_RMA_SYNC && MPI_Win_unlock(0, win) == MPI_ERR_RMA_SYNC);
    for (int target = 0; target < size; target++) {
        MPI_Aint last = at(it, target, 3);
        CHECK(MPI_Put(two, 2, MPI_INT, target, last, 2, MPI_INT, win) == MPI_ERR_RMA_RANGE);
        CHECK(MPI_Put(two, 2, MPI_INT, target, last, 1, MPI_INT, win) == MPI_ERR_TRUNCATE);
        CHECK(MPI_Accumulate(two, 1, MPI_FLOAT, target, last, 1, MPI_INT, MPI_SUM, win)
              == MPI_ERR_TYPE);
    }
    CHECK(MPI_Get(two, 1, MPI_INT, size, 0, 1, MPI_INT, win) == MPI_ERR_RANK);
    CHECK(MPI_Get(two, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win) == MPI_SUCCESS);
    CHECK(MPI_Win_unlock_all(win) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK(it->own[3] == 0 && two[0] == 1);
    int is_dynamic = it->flavour == MPI_WIN_FLAVOR_DYNAMIC;
    CHECK(MPI_Win_attach(win, it->own + 1, 4) == (is_dynamic ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR));
}

static void a_window_tells_what_it_is(window *it)
{
    int *flavour, *base, found;
    MPI_Aint *bytes;
    MPI_Win_get_attr(it->win, MPI_WIN_CREATE_FLAVOR, &flavour, &found);
    MPI_Win_get_attr(it->win, MPI_WIN_BASE, &base, &found);
    MPI_Win_get_attr(it->win, MPI_WIN_SIZE, &bytes, &found);
    CHECK(found && *flavour == it->flavour);
    CHECK(it->flavour == MPI_WIN_FLAVOR_DYNAMIC ? !base && !*bytes : base == it->own && *bytes == 16);
}

static void if_one_rank_has_no_room_none_gets_the_window(void)
{
    for (int round = 0; round < 20; round++) {
        MPI_Win win;
        void *own;
        MPI_Aint bytes = rank == 1 ? INTPTR_MAX : 8;
        CHECK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &own, &win) == MPI_ERR_NO_MEM);
        CHECK(win == MPI_WIN_NULL);
    }
}

#ifdef LOCAL_STORE
static int count_the_windows_that_fit(void)
{
    MPI_Win wins[16];
    int count = 0;
    while (MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &wins[count]) == MPI_SUCCESS)
        CHECK(++count < 16);
    for (int at = 0; at < count; at++)
        MPI_Win_free(&wins[at]);
    return count;
}

/* It has room for a window, but not for more requests. */
static void *small_only(size_t len)
{
    return len < 3000 ? malloc(len) : NULL;
}

static void a_full_table_fails_every_rank_and_leaks_nothing(void)
{
    MPI_Request idle[64];
    int most = count_the_windows_that_fit(), count = 0;
    lend_the_heap(0);
    while (rank == 1 && MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, WORLD, &idle[count]) == MPI_SUCCESS)
        CHECK(++count < 64);
    moc_set_allocator(small_only, free);
    for (int round = 0; round < 20; round++)
        CHECK(count_the_windows_that_fit() == 0);
    while (count > 0)
        MPI_Request_free(&idle[--count]);
    lend_the_heap(1);
    CHECK(most > 0 && count_the_windows_that_fit() == most);
}
#endif

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if_one_rank_has_no_room_none_gets_the_window();
#ifdef LOCAL_STORE
    a_full_table_fails_every_rank_and_leaks_nothing();
#endif
    /* More than the small preset has at once. */
    for (int round = 0; round < 42; round++) {
        window it = open_window(FLAVOURS[round % 3], 4);
        a_mistake_goes_to_the_windows_handler_and_changes_nothing(&it);
        a_window_tells_what_it_is(&it);
        close_window(&it);
    }
}
