/* Programs that are legal, and need more than the kernel's tables hold. */
#include <unistd.h>

#include "check.h"

/* A local store has room for few requests, and for no large buffer. */
#ifdef LOCAL_STORE
enum { REQUESTS = 32, MANY = 14, REPLACED = 4096 };
#else
enum { REQUESTS = 16384, MANY = 3000, REPLACED = 2 << 20 };
#endif

/* So many messages stay unreceived throughout, so that the IDs run out before the requests do. */
enum { PARKED = 20, PARKED_TAG = 2 };

static int out[2 * MANY], in[2 * MANY];
static MPI_Request requests[2 * MANY];

static void start_sends(int count, int to, int synchronous)
{
    for (int at = 0; at < count; at++) {
        out[at] = rank * count + at;
        (synchronous ? MPI_Issend : MPI_Isend)(&out[at], 1, MPI_INT, to, 0, WORLD, &requests[at]);
    }
}

static void check_order(int count, int from)
{
    for (int at = 0; at < count; at++)
        CHECK(in[at] == from * count + at);
}

static void every_rank_starts_all_its_sends_before_any_receive(void)
{
    for (int synchronous = 0; synchronous < 2; synchronous++) {
        start_sends(MANY, next, synchronous);
        for (int at = 0; at < MANY; at++)
            MPI_Irecv(&in[at], 1, MPI_INT, previous, 0, WORLD, &requests[MANY + at]);
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
        check_order(MANY, previous);
    }
}

static void sends_wait_for_a_receiver_that_computes(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0) {
        start_sends(2 * MANY, 1, 1);
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        sleep(4);
        for (int at = 0; at < 2 * MANY; at++)
            MPI_Recv(&in[at], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_order(2 * MANY, 0);
    }
}

static void a_blocking_send_keeps_its_place_behind_those_that_wait(void)
{
    int last = -1;
    if (rank == 0) {
        start_sends(2 * MANY, 1, 1);
        MPI_Send(&last, 1, MPI_INT, 1, 0, WORLD);
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        for (int at = 0; at < 2 * MANY; at++)
            MPI_Recv(&in[at], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_order(2 * MANY, 0);
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == last);
    }
}

static void a_send_that_waits_can_be_cancelled(void)
{
    MPI_Barrier(WORLD);
    MPI_Status status;
    int cancelled;
    start_sends(2 * MANY, rank, 1);
    MPI_Cancel(&requests[2 * MANY - 1]);
    MPI_Wait(&requests[2 * MANY - 1], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    for (int at = 0; at < 2 * MANY - 1; at++) {
        MPI_Recv(in, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == out[at]);
    }
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
}

static void buffered_sends_that_have_ended_make_room_for_other_requests(void)
{
    static MPI_Request idle[REQUESTS];
    static char space[2 * (sizeof out + MPI_BSEND_OVERHEAD)];
    void *detached;
    int held = 0, len;
    MPI_Buffer_attach(space, sizeof space);
    start_sends(2 * MANY, rank, 1);
    /* It waits behind those, and so keeps its request. */
    MPI_Bsend(out, 2 * MANY, MPI_INT, rank, 0, WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (MPI_Recv_init(in, 1, MPI_INT, rank, 1, WORLD, &idle[held]) == MPI_SUCCESS)
        held++;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    for (int at = 0; at <= 2 * MANY; at++)
        MPI_Recv(in, 2 * MANY, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv_init(in, 1, MPI_INT, rank, 1, WORLD, &idle[held++]);
    while (held > 0)
        MPI_Request_free(&idle[--held]);
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Buffer_detach(&detached, &len);
}

static void a_buffer_far_beyond_the_workspace_is_replaced(void)
{
    int *numbers = malloc(REPLACED * sizeof *numbers), right = 0;
    CHECK(numbers != NULL);
    for (int at = 0; at < REPLACED; at++)
        numbers[at] = at + rank;
    MPI_Sendrecv_replace(numbers, REPLACED, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < REPLACED; at++)
        right += numbers[at] == at + previous;
    CHECK(right == REPLACED);
    free(numbers);
}

void check(void)
{
    lend_the_heap(0);
    for (int at = 0; at < 2 * PARKED; at++)
        MPI_Send(NULL, 0, MPI_INT, at % 2 ? next : rank, PARKED_TAG, WORLD);
    every_rank_starts_all_its_sends_before_any_receive();
    sends_wait_for_a_receiver_that_computes();
    a_blocking_send_keeps_its_place_behind_those_that_wait();
    a_send_that_waits_can_be_cancelled();
    buffered_sends_that_have_ended_make_room_for_other_requests();
    lend_the_heap(1);
    a_buffer_far_beyond_the_workspace_is_replaced();
    for (int at = 0; at < 2 * PARKED; at++)
        MPI_Recv(NULL, 0, MPI_INT, at % 2 ? previous : rank, PARKED_TAG, WORLD, MPI_STATUS_IGNORE);
}
