#include "check.h"

enum { LONG = 1500 };

static int out[LONG], in[LONG];

static void fill(void)
{
    for (int at = 0; at < LONG; at++) {
        out[at] = rank * LONG + at;
        in[at] = -1;
    }
}

static int came_from(const int *numbers, int source, int count)
{
    int right = 0;
    for (int at = 0; at < count; at++)
        right += numbers[at] == source * LONG + at;
    return right == count;
}

static void a_freed_communicator_type_and_request_last_until_the_message_is_through(void)
{
    for (int round = 0; round < 60; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Request send, receive;
        fill();
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(in, 1, type, previous, 0, comm, &receive);
        MPI_Issend(out, LONG / 2, MPI_INT, next, 0, comm, &send);
        MPI_Request_free(&send);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(in[LONG - 2] == previous * LONG + LONG / 2 - 1 && in[LONG - 1] == -1);
        MPI_Barrier(WORLD);
    }
}

static void a_buffered_send_is_local_in_an_unaligned_buffer_of_the_exact_size(void)
{
    static char space[1 + sizeof out + MPI_BSEND_OVERHEAD];
    char *detached;
    int len;
    fill();
    MPI_Buffer_attach(space + 1, sizeof space - 1);
    MPI_Bsend(out, LONG, MPI_INT, next, 1, WORLD);
    memset(out, 0, sizeof out);
    MPI_Barrier(WORLD);
    MPI_Recv(in, LONG, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &len);
    CHECK(came_from(in, previous, LONG) && detached == space + 1 && len == sizeof space - 1);
}

static void a_replaced_buffer_leaves_before_it_is_overwritten(void)
{
    fill();
    MPI_Sendrecv_replace(out, 400, MPI_INT, next, 2, previous, 2, WORLD, MPI_STATUS_IGNORE);
    CHECK(came_from(out, previous, 400) && out[400] == rank * LONG + 400);
}

static void persistent_requests_start_again_and_are_empty_meanwhile(void)
{
    MPI_Request both[2];
    MPI_Status status;
    MPI_Recv_init(in, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &both[0]);
    MPI_Ssend_init(out, 1, MPI_INT, next, 3, WORLD, &both[1]);
    for (int round = 0; round < 5; round++) {
        out[0] = round;
        MPI_Startall(2, both);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        CHECK(in[0] == round);
    }
    MPI_Wait(&both[0], &status);
    CHECK(both[0] != MPI_REQUEST_NULL && status.MPI_SOURCE == MPI_ANY_SOURCE);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

static void a_missed_deadline_is_returned_and_loses_nothing(void)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    CHECK(moc_recv(in, 1, MPI_INT, previous, 4, WORLD, &status, moc_after(500)) == MOC_ERR_TIMED_OUT);
    MPI_Irecv(in, 1, MPI_INT, previous, 4, WORLD, &request);
    CHECK(moc_wait(&request, &status, moc_after(0)) == MOC_ERR_TIMED_OUT);
    CHECK(moc_barrier(WORLD, MOC_NEVER) == MPI_SUCCESS);
    CHECK(moc_send(&rank, 1, MPI_INT, next, 4, WORLD, MOC_NEVER) == MPI_SUCCESS);
    CHECK(moc_wait(&request, &status, MOC_NEVER) == MPI_SUCCESS && in[0] == previous);

    MPI_Irecv(in, 1, MPI_INT, previous, 4, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

static void every_call_takes_a_send_that_ended_as_it_started(void)
{
    enum { SENDS = 9 };
    MPI_Request sends[SENDS], none = MPI_REQUEST_NULL;
    MPI_Status status;
    int flag, index, count, indices[2];
    fill();
    MPI_Barrier(WORLD);
    for (int at = 0; at < SENDS; at++)
        MPI_Isend(&out[at], 1, MPI_INT, next, 5, WORLD, &sends[at]);
    for (int at = 0; at < SENDS; at++)
        MPI_Recv(&in[at], 1, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
    CHECK(came_from(in, previous, SENDS));

    MPI_Request_get_status(sends[0], &flag, &status);
    CHECK(flag && sends[0] != none);
    MPI_Cancel(&sends[0]);
    MPI_Wait(&sends[0], &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag && sends[0] == none);
    MPI_Test(&sends[1], &flag, &status);
    CHECK(flag && sends[1] == none);
    MPI_Waitany(3, sends, &index, &status);
    CHECK(index == 2 && sends[2] == none);
    MPI_Testany(4, sends, &index, &flag, &status);
    CHECK(flag && index == 3);
    MPI_Testsome(2, &sends[3], &count, indices, MPI_STATUSES_IGNORE);
    CHECK(count == 1 && indices[0] == 1);
    MPI_Waitsome(2, &sends[5], &count, indices, MPI_STATUSES_IGNORE);
    CHECK(count == 2 && sends[6] == none);
    MPI_Request_free(&sends[7]);
    MPI_Testall(SENDS, sends, &flag, MPI_STATUSES_IGNORE);
    CHECK(flag && sends[7] == none && sends[8] == none);
}

static void receives_match_in_order_whether_their_messages_come_early_or_late(void)
{
    enum { COUNT = 8 };
    MPI_Request receives[COUNT];
    MPI_Status statuses[COUNT];
    for (int round = 0; round < 40; round++) {
        int early = round % (COUNT + 1), posted = round % 3, count;
        fill();
        for (int at = 0; at < COUNT; at++) {
            if (at == posted)
                for (int sent = 0; sent < early; sent++)
                    MPI_Send(&out[sent], 1, MPI_INT, next, 6, WORLD);
            MPI_Irecv(&in[at], 1, MPI_INT, previous, 6, WORLD, &receives[at]);
        }
        for (int sent = early; sent < COUNT; sent++)
            MPI_Send(&out[sent], 1, MPI_INT, next, 6, WORLD);
        MPI_Waitall(COUNT, receives, statuses);
        MPI_Get_count(&statuses[round % COUNT], MPI_INT, &count);
        CHECK(came_from(in, previous, COUNT) && count == 1);
        CHECK(statuses[COUNT - 1].MPI_SOURCE == previous && statuses[0].MPI_TAG == 6);
    }
}

static void a_loop_of_receives_that_are_too_short_ends(void)
{
#ifdef LOCAL_STORE
    enum { COUNT = 2048 };
#else
    enum { COUNT = 1 << 17 };
#endif
    int *numbers = malloc(3 * COUNT * sizeof *numbers), *into = numbers + 2 * COUNT;
    int code = MOC_ERR_TIMED_OUT;
    MPI_Request both[2];
    MPI_Datatype evens;
    CHECK(numbers != NULL);
    for (int at = 0; at < 2 * COUNT; at++)
        numbers[at] = at;
    /* A message with gaps comes in chunks, and each try has time for few. */
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    MPI_Isend(numbers, 1, evens, rank, 7, WORLD, &both[0]);
    for (int tries = 0; tries < 1000 && code == MOC_ERR_TIMED_OUT; tries++) {
        code = moc_recv(into, COUNT, MPI_INT, rank, 7, WORLD, MPI_STATUS_IGNORE, moc_after(0));
        moc_progress();
    }
    CHECK(code == MOC_ERR_TOO_SLOW);
    MPI_Irecv(into, COUNT, MPI_INT, rank, 7, WORLD, &both[1]);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    for (int at = 0; at < COUNT; at++)
        CHECK(into[at] == 2 * at);
    MPI_Type_free(&evens);
    free(numbers);
}

static void only_a_flush_to_stop_leaves_a_small_message_out(void)
{
    CHECK(moc_flush(MOC_NEVER) == MPI_SUCCESS);
    MPI_Send(&rank, 1, MPI_INT, rank, 8, WORLD);
    CHECK(moc_flush_to_stop(moc_after(0)) == MPI_SUCCESS);
    CHECK(moc_flush(moc_after(500)) == MOC_ERR_TIMED_OUT);
    MPI_Recv(in, 1, MPI_INT, rank, 8, WORLD, MPI_STATUS_IGNORE);
    CHECK(moc_flush(MOC_NEVER) == MPI_SUCCESS);
}

void check(void)
{
    every_call_takes_a_send_that_ended_as_it_started();
    receives_match_in_order_whether_their_messages_come_early_or_late();
    a_freed_communicator_type_and_request_last_until_the_message_is_through();
    a_buffered_send_is_local_in_an_unaligned_buffer_of_the_exact_size();
    a_replaced_buffer_leaves_before_it_is_overwritten();
    persistent_requests_start_again_and_are_empty_meanwhile();
    a_missed_deadline_is_returned_and_loses_nothing();
    a_loop_of_receives_that_are_too_short_ends();
    only_a_flush_to_stop_leaves_a_small_message_out();
}
