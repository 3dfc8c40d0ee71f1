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
    int block = count / size;
    switch (kind) {
    case 0:
        return MPI_Bcast(numbers, count, MPI_INT, 0, WORLD);
    case 1:
        return MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_MAX, WORLD);
    case 2:
        return MPI_Scan(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_MAX, WORLD);
    case 3:
        return MPI_Gather(rank ? numbers : MPI_IN_PLACE, block, MPI_INT, numbers, block, MPI_INT, 0, WORLD);
    case 4:
        return MPI_Scatter(numbers, block, MPI_INT, rank ? numbers : MPI_IN_PLACE, block, MPI_INT, 0, WORLD);
    case 5:
        return MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, numbers, block, MPI_INT, WORLD);
    case 6:
        return MPI_Reduce_scatter_block(MPI_IN_PLACE, numbers, block, MPI_INT, MPI_MAX, WORLD);
    default:
        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_INT, numbers, block, MPI_INT, WORLD, &request);
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void a_persistent_collective_spoils_only_itself(void)
{
    for (int round = 0; round < 40; round++) {
        MPI_Request request;
        MPI_Bcast_init(numbers, rank == 1 ? 10 : 20, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(rank != 1 || (code == MPI_ERR_TRUNCATE && MPI_Start(&request) == code));
        CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS);
        MPI_Request_free(&request);
    }
}

/* There are more rounds than the small preset has IDs, so nothing may be left over for good. */
void check(void)
{
    const int counts[][2] = {{10, 20}, {20, 10}, {LONG - 40, 10}, {10, LONG - 40}, {0, 2048}, {2048, 1024}};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < 48 * size; round++) {
        int is_odd_one = rank == round / 48;
        int code = collective(round % 8, counts[round / 8 % 6][is_odd_one]);
        CHECK(code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE);
        int sums[2] = {code != MPI_SUCCESS, rank + round};
        CHECK(MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS);
        CHECK(sums[0] != 0 && sums[1] == size * (size - 1) / 2 + size * round);
    }
    a_persistent_collective_spoils_only_itself();
    /* What the last one leaves over must not keep its sender from ending. */
    MPI_Allgather(numbers, 50, MPI_INT, numbers + 100, rank == 1 ? 40 : 50, MPI_INT, WORLD);
}
