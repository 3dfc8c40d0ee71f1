/* With an allocator, only memory limits requests and unmatched messages. */
#include "check.h"

/* But for the presets' IDS, each is several times what the tables hold. */
#ifdef LOCAL_STORE
enum { MANY = 100, REQUESTS = 100, MEDIUM = 40, MEDIUM_INTS = 60, IDS = 33 };
#else
enum { MANY = 7000, REQUESTS = 50000, MEDIUM = 600, MEDIUM_INTS = 1000, IDS = 2176 };
#endif

enum { DATA, LAST };

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int numbers[REQUESTS];
static MPI_Request requests[REQUESTS];

static int blocking(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Send(data, count, type, to, tag, comm);
}

static void send_many(Start *start, int to, MPI_Comm comm)
{
    for (int at = 0; at < MANY; at++) {
        numbers[at] = at;
        start(&numbers[at], 1, MPI_INT, to, 2 + at, comm, &requests[at]);
    }
}

static void receive(int from, int tag, int expected)
{
    MPI_Status status;
    int number = -1;
    MPI_Recv(&number, 1, MPI_INT, from, tag, WORLD, &status);
    CHECK(number == expected && status.MPI_TAG == 2 + expected && status.MPI_SOURCE == 0);
}

static void messages_are_received_last_first(Start *start, int to)
{
    if (rank == 0)
        send_many(start, to, WORLD);
    for (int at = MANY - 1; rank == to && at >= 0; at--)
        receive(0, 2 + at, at);
    if (rank == 0)
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static void those_that_were_passed_keep_their_order(void)
{
    MPI_Message message;
    MPI_Status status;
    int number, flag = 0;
    if (rank == 0) {
        send_many(MPI_Isend, 1, WORLD);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        while (!flag)
            MPI_Iprobe(0, 2 + MANY - 1, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_TAG == 3);
        for (int at = 1; at < MANY; at++)
            receive(at % 2 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, at);
        MPI_Mrecv(&number, 1, MPI_INT, &message, &status);
        CHECK(number == 0 && status.MPI_TAG == 2);
    }
    MPI_Barrier(WORLD);
}

static void a_synchronous_send_still_waits_for_its_receive(void)
{
    int index, flag;
    if (rank == 0) {
        send_many(MPI_Issend, 1, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, LAST, WORLD);
        MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == 5);
        MPI_Testany(MANY, requests, &index, &flag, MPI_STATUS_IGNORE);
        CHECK(!flag);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, LAST, WORLD, MPI_STATUS_IGNORE);
        receive(0, 2 + 5, 5);
    }
    MPI_Barrier(WORLD);
    for (int at = 0; rank == 1 && at < MANY; at++)
        if (at != 5)
            receive(0, MPI_ANY_TAG, at);
    if (rank == 0)
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static void blocking_sends_outgrow_the_arena_before_a_barrier(void)
{
    for (int at = 0; rank == 0 && at < MEDIUM; at++) {
        numbers[0] = numbers[MEDIUM_INTS - 1] = at;
        MPI_Send(numbers, MEDIUM_INTS, MPI_INT, 1, DATA, WORLD);
    }
    MPI_Barrier(WORLD);
    for (int at = 0; rank == 1 && at < MEDIUM; at++) {
        MPI_Recv(numbers, MEDIUM_INTS, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        CHECK(numbers[0] == at && numbers[MEDIUM_INTS - 1] == at);
    }
}

static void a_freed_communicator_takes_its_messages_along(void)
{
    MPI_Comm comm;
    int flag;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0)
        send_many(blocking, 1, comm);
    MPI_Barrier(WORLD);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Comm_free(&comm);
}

static void requests_outgrow_their_table(void)
{
    for (int at = 0; rank < 2 && at < REQUESTS; at++) {
        numbers[at] = rank == 0 ? at : -1;
        if (rank == 0)
            MPI_Issend(&numbers[at], 1, MPI_INT, 1, DATA, WORLD, &requests[at]);
        else
            MPI_Irecv(&numbers[at], 1, MPI_INT, 0, DATA, WORLD, &requests[at]);
    }
    MPI_Waitall(rank < 2 ? REQUESTS : 0, requests, MPI_STATUSES_IGNORE);
    for (int at = 0; rank == 1 && at < REQUESTS; at++)
        CHECK(numbers[at] == at);
    MPI_Barrier(WORLD);
}

static void collectives_meanwhile_do_not_put_off_the_spilling(void)
{
    int is_here = 0, is_over = 0;
    if (rank == 0)
        send_many(MPI_Isend, 1, WORLD);
    while (!is_over) {
        if (rank == 1)
            MPI_Iprobe(0, 2 + MANY - 1, WORLD, &is_here, MPI_STATUS_IGNORE);
        MPI_Allreduce(&is_here, &is_over, 1, MPI_INT, MPI_LOR, WORLD);
    }
    for (int at = 0; rank == 1 && at < MANY; at++)
        receive(0, MPI_ANY_TAG, at);
    if (rank == 0)
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

/* Rank 1's own sends have ended, but keep their IDs until it looks at them. */
static void unfinished_sends_do_not_hold_up_a_confirmation(void)
{
    if (rank == 0) {
        send_many(MPI_Issend, 1, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, LAST, WORLD);
        for (int at = 0; at < IDS - 1; at++)
            MPI_Recv(NULL, 0, MPI_INT, 1, DATA, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 1, LAST, WORLD);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, LAST, WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < IDS - 1; at++)
            MPI_Issend(NULL, 0, MPI_INT, 0, DATA, WORLD, &requests[at]);
        for (int at = 0; at < MANY; at++)
            receive(0, 2 + at, at);
        MPI_Recv(NULL, 0, MPI_INT, 0, LAST, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(IDS - 1, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(WORLD);
}

static void sends_wait_in_line_in_two_communicators(void)
{
    MPI_Comm comm;
    int number;
    MPI_Comm_dup(WORLD, &comm);
    for (int at = 0; rank == 0 && at < REQUESTS; at++) {
        numbers[at] = at;
        MPI_Isend(&numbers[at], 1, MPI_INT, 1, DATA, at < REQUESTS / 2 ? WORLD : comm, &requests[at]);
    }
    MPI_Barrier(WORLD);
    for (int at = 0; rank == 1 && at < REQUESTS; at++) {
        MPI_Recv(&number, 1, MPI_INT, 0, DATA, at < REQUESTS / 2 ? WORLD : comm, MPI_STATUS_IGNORE);
        CHECK(number == at);
    }
    MPI_Waitall(rank == 0 ? REQUESTS : 0, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&comm);
}

static long blocks;

static void *count_and_allocate(size_t len)
{
    void *block = malloc(len);
    blocks += block != NULL;
    return block;
}

static void count_and_free(void *block)
{
    blocks--;
    free(block);
}

static void the_memory_comes_back(void)
{
    moc_set_allocator(count_and_allocate, count_and_free);
    if (rank == 0)
        send_many(blocking, 1, WORLD);
    MPI_Barrier(WORLD);
    CHECK((blocks > 0) == (rank == 1));
    for (int at = 0; rank == 1 && at < MANY; at++)
        receive(0, MPI_ANY_TAG, at);
    CHECK(blocks == 0);
    moc_set_allocator(malloc, free);
    MPI_Barrier(WORLD);
}

void check(void)
{
    messages_are_received_last_first(blocking, 1);
    messages_are_received_last_first(MPI_Isend, 1);
    messages_are_received_last_first(MPI_Issend, 1);
    messages_are_received_last_first(blocking, 0);
    those_that_were_passed_keep_their_order();
    a_synchronous_send_still_waits_for_its_receive();
    blocking_sends_outgrow_the_arena_before_a_barrier();
    a_freed_communicator_takes_its_messages_along();
    requests_outgrow_their_table();
    collectives_meanwhile_do_not_put_off_the_spilling();
    unfinished_sends_do_not_hold_up_a_confirmation();
    sends_wait_in_line_in_two_communicators();
    the_memory_comes_back();
}
