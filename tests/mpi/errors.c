#include "check.h"

static int number;

static void each_bad_argument_has_its_class(void)
{
    MPI_Datatype type, stale;
    MPI_Request request = (MPI_Request)0x7777777;
    CHECK(MPI_Send(&number, 1, MPI_INT, size, 0, WORLD) == MPI_ERR_RANK);
    CHECK(MPI_Send(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD) == MPI_ERR_RANK);
    CHECK(MPI_Send(&number, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD) == MPI_ERR_TAG);
    CHECK(MPI_Send(&number, -1, MPI_INT, 0, 0, WORLD) == MPI_ERR_COUNT);
    CHECK(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Send(&number, 1, MPI_DATATYPE_NULL, 0, 0, WORLD) == MPI_ERR_TYPE);
    CHECK(MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_NULL) == MPI_ERR_COMM);
    CHECK(MPI_Bsend(&number, 1, MPI_INT, 0, 0, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Bcast(&number, 1, MPI_INT, size, WORLD) == MPI_ERR_ROOT);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_FLOAT, MPI_BAND, WORLD) == MPI_ERR_OP);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_REQUEST);
    CHECK(MPI_Group_size(MPI_GROUP_NULL, &number) == MPI_ERR_GROUP);
    CHECK(MPI_Cartdim_get(WORLD, &number) == MPI_ERR_TOPOLOGY);
    CHECK(MPI_Dims_create(7, 2, (int[]){2, 0}) == MPI_ERR_DIMS);
    CHECK(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL) == MPI_ERR_KEYVAL);
    CHECK(MPI_Comm_rank(WORLD, NULL) == MPI_ERR_ARG);

    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK(MPI_Send(&number, 1, type, 0, 0, WORLD) == MPI_ERR_TYPE);
    stale = type;
    MPI_Type_free(&type);
    CHECK(MPI_Type_size(stale, &number) == MPI_ERR_TYPE);
}

static void a_full_table_is_an_error_that_passes(void)
{
    MPI_Request *requests = NULL;
    int count = 0, error;
    lend_the_heap(0);
    do {
        if (count % 64 == 0)
            CHECK((requests = realloc(requests, (count + 64) * sizeof *requests)));
        error = MPI_Irecv(&number, 1, MPI_INT, rank, 9, WORLD, &requests[count]);
    } while (error == MPI_SUCCESS && ++count);
    CHECK(error == MPI_ERR_NO_MEM && count >= 32);
    /* Blocking calls need no request. */
    CHECK(MPI_Sendrecv(&rank, 1, MPI_INT, next, 8, &number, 1, MPI_INT, previous, 8, WORLD,
                       MPI_STATUS_IGNORE) == MPI_SUCCESS && number == previous);
    for (int at = 0; at < count; at++)
        MPI_Cancel(&requests[at]);
    CHECK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    free(requests);
    lend_the_heap(1);
}

static void a_truncated_message_is_consumed_and_named_in_its_status(void)
{
    static int many[1000] = {5, 6};
    int two[2] = {0, 0}, count;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Isend(many, 1000, MPI_INT, next, 1, WORLD, &requests[0]);
    MPI_Irecv(two, 1, MPI_INT, previous, 1, WORLD, &requests[1]);
    CHECK(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(count == 1 && two[0] == 5 && two[1] == 0);
}

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    each_bad_argument_has_its_class();
    a_full_table_is_an_error_that_passes();
    a_truncated_message_is_consumed_and_named_in_its_status();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}
