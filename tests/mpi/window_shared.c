#include "check.h"

static void ranks_that_share_memory_have_theirs_end_to_end(void)
{
    MPI_Comm near;
    MPI_Win win;
    MPI_Aint bytes;
    int *own, *first, unit, place, count;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_rank(near, &place);
    MPI_Comm_size(near, &count);
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, near, &own, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK(bytes == sizeof(int) && unit == 1 && own == first + place);
    *own = 100 + place;
    MPI_Win_fence(0, win);
    for (int other = 0; other < count; other++)
        CHECK(first[other] == 100 + other);
    MPI_Win_free(&win);
    MPI_Comm_free(&near);
    /* Accelerator cores have only DMA. */
    int code = MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, WORLD, &own, &win);
    CHECK(code == (count == size ? MPI_SUCCESS : MPI_ERR_RMA_SHARED));
    CHECK(code != MPI_SUCCESS || MPI_Win_free(&win) == MPI_SUCCESS);
}

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    ranks_that_share_memory_have_theirs_end_to_end();
}
