#include "check.h"

/* Enough for the schedules of long data. */
#ifdef LOCAL_STORE
enum { LONG = 2600 };
#else
enum { LONG = 40000 };
#endif

static int numbers[LONG];

static int collective(int kind, int count)
{
    MPI_Request request;
    switch (kind) {
    case 0:
        return MPI_Bcast(numbers, count, MPI_INT, 0, WORLD);
    case 1:
        return MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_MAX, WORLD);
    default:
        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_INT, numbers, count % 13 + 1, MPI_INT, WORLD, &request);
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* There are more rounds than the small preset has IDs, so nothing may be left over for good. */
void check(void)
{
    const int counts[][2] = {{10, 20}, {20, 10}, {LONG - 40, 10}, {10, LONG - 40}};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < 120; round++) {
        int is_odd_one = rank == round / 12 % size;
        int code = collective(round % 3, counts[round / 3 % 4][is_odd_one]);
        CHECK(code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE);
        int sums[2] = {code != MPI_SUCCESS, rank + round};
        CHECK(MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS);
        CHECK(sums[0] != 0 && sums[1] == size * (size - 1) / 2 + size * round);
    }
    /* What the last one leaves over must not keep its sender from ending. */
    MPI_Allgather(numbers, 50, MPI_INT, numbers + 100, rank == 1 ? 40 : 50, MPI_INT, WORLD);
}
