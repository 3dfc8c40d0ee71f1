#include "check.h"

/* Too long to leave before it is received, in either preset. */
#ifdef LOCAL_STORE
enum { LONG = 400 };
#else
enum { LONG = 70000 };
#endif

static int out[LONG], in[LONG];

static void send_numbered(int number, MPI_Comm comm)
{
    out[LONG - 1] = number;
    CHECK(MPI_Bsend(out, LONG, MPI_INT, next, number, comm) == MPI_SUCCESS);
}

static void receive_numbered(int number, MPI_Comm comm)
{
    MPI_Recv(in, LONG, MPI_INT, previous, number, comm, MPI_STATUS_IGNORE);
    CHECK(in[LONG - 1] == number);
}

static void a_communicators_buffer_comes_before_the_automatic_one(void)
{
    static char space[sizeof out + MPI_BSEND_OVERHEAD];
    MPI_Comm comm;
    void *address;
    int len;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    send_numbered(0, comm);
    CHECK(MPI_Bsend(out, LONG, MPI_INT, next, 0, comm) == MPI_ERR_BUFFER);
    for (int number = 1; number < 4; number++)
        send_numbered(number, WORLD);
    MPI_Barrier(WORLD);
    for (int number = 3; number >= 0; number--)
        receive_numbered(number, number == 0 ? comm : WORLD);
    MPI_Comm_flush_buffer(comm);
    send_numbered(4, comm);
    receive_numbered(4, comm);
    /* That detaches its buffer, so there is room for another. */
    MPI_Comm_free(&comm);
    CHECK(MPI_Comm_attach_buffer(WORLD, space, sizeof space) == MPI_SUCCESS);
    MPI_Comm_detach_buffer(WORLD, &address, &len);
    CHECK(address == space && len == sizeof space);
    MPI_Buffer_detach(&address, &len);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void a_flush_waits_only_for_the_sends_before_it(void)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    int flag, index;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    send_numbered(1, WORLD);
    MPI_Buffer_iflush(&requests[1]);
    send_numbered(2, WORLD);
    MPI_Request_get_status_all(2, requests, &flag, MPI_STATUSES_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);
    receive_numbered(1, WORLD);
    while (!flag)
        MPI_Request_get_status_any(2, requests, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(index == 1 && requests[1] != MPI_REQUEST_NULL);
    MPI_Request_get_status_some(2, requests, &flag, (int[2]){0}, MPI_STATUSES_IGNORE);
    CHECK(flag == 1 && MPI_Wait(&requests[1], MPI_STATUS_IGNORE) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    receive_numbered(2, WORLD);
}

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    a_communicators_buffer_comes_before_the_automatic_one();
    a_flush_waits_only_for_the_sends_before_it();
}
