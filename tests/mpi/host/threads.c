/* Threads that all make blocking calls at once. */
#include <pthread.h>
#include <unistd.h>

#include "../check.h"

enum { THREADS = 4, ROUNDS = 150, LONG = 70000 };

int rank, size, next, previous;

static MPI_Comm comms[THREADS];

/* Ranks reach the first one's memory themselves, and send orders for the second. */
static MPI_Win windows[2];

static void pass_round_the_ring(int thread, int round, int *out, int *in)
{
    int count = round % 3 == 0 ? LONG : round, right = 0;
    MPI_Request request;
    MPI_Message message;
    for (int at = 0; at < count; at++)
        out[at] = rank + thread + at;
    MPI_Isend(out, count, MPI_INT, next, thread, WORLD, &request);
    if (round % 2 == 0) {
        MPI_Recv(in, LONG, MPI_INT, previous, thread, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Mprobe(previous, thread, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, LONG, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int at = 0; at < count; at++)
        right += in[at] == previous + thread + at;
    CHECK(right == count);
}

static void sum_in_a_new_communicator(int thread, int round)
{
    MPI_Comm comm;
    MPI_Request request = MPI_REQUEST_NULL;
    int sum = thread * round + rank;
    MPI_Comm_dup(comms[thread], &comm);
    if (round % 2 == 0)
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    else
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == thread * round * size + size * (size - 1) / 2);
    MPI_Comm_free(&comm);
}

/* Rank 0 is joined to the rest. Each thread has its own bridge, so all may use one tag. */
static void join_two_groups(int thread)
{
    MPI_Comm own, both;
    int theirs = -1;
    MPI_Comm_split(comms[thread], rank != 0, 0, &own);
    MPI_Intercomm_create(own, 0, comms[thread], rank == 0, 0, &both);
    MPI_Allreduce(&thread, &theirs, 1, MPI_INT, MPI_MAX, both);
    CHECK(theirs == thread);
    MPI_Comm_free(&both);
    MPI_Comm_free(&own);
}

static void count_in_both_windows(void)
{
    int one = 1, before;
    for (int at = 0; at < 2; at++) {
        MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, windows[at]);
        MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, windows[at]);
        MPI_Win_flush(0, windows[at]);
        CHECK(before >= 1);
    }
}

static void *work(void *comm)
{
    int thread = (MPI_Comm *)comm - comms, is_main, *buffers = malloc(2 * LONG * sizeof(int));
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        pass_round_the_ring(thread, round, buffers, buffers + LONG);
        sum_in_a_new_communicator(thread, round);
        count_in_both_windows();
        if (round % 5 == 0)
            join_two_groups(thread);
    }
    free(buffers);
    /* The main thread has slept in its receive all this time. */
    MPI_Ssend(&thread, 1, MPI_INT, rank, THREADS, WORLD);
    return NULL;
}

static void *await_the_go_ahead(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void a_thread_that_sleeps_carries_on_a_receive_that_another_starts(void)
{
    static int numbers[LONG];
    if (rank == 0) {
        numbers[LONG - 1] = 7;
        MPI_Ssend(numbers, LONG, MPI_INT, 1, 0, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
    } else if (rank == 1) {
        pthread_t sleeper;
        MPI_Message message;
        MPI_Request request;
        MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
        CHECK(pthread_create(&sleeper, NULL, await_the_go_ahead, NULL) == 0);
        usleep(300000);
        MPI_Imrecv(numbers, LONG, MPI_INT, &message, &request);
        CHECK(pthread_join(sleeper, NULL) == 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(numbers[LONG - 1] == 7);
    }
    MPI_Barrier(WORLD);
}

static void *send_the_go_ahead(void *unused)
{
    MPI_Request request;
    MPI_Issend(NULL, 0, MPI_INT, 1, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return unused;
}

static MPI_Request idle[LONG];

/* It has room for a buffered message, but not for more requests. */
static void *small_only(size_t len)
{
    return len < 4096 ? malloc(len) : NULL;
}

/* The last entry is a freed send to rank 1 with tag 3. It gives the number of idle requests. */
static int fill_the_request_table(void)
{
    MPI_Request freed;
    int count = 0;
    moc_set_allocator(small_only, free);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (MPI_Recv_init(NULL, 0, MPI_INT, 1, 0, WORLD, &idle[count]) == MPI_SUCCESS)
        count++;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Request_free(&idle[--count]);
    MPI_Issend(NULL, 0, MPI_INT, 1, 3, WORLD, &freed);
    MPI_Request_free(&freed);
    return count;
}

static void free_idle_requests(int count)
{
    lend_the_heap(1);
    while (count > 0)
        MPI_Request_free(&idle[--count]);
}

/* The sender finds the table full. MPI_Waitall frees one entry, and then waits for that sender. */
static void a_thread_gets_the_entry_that_another_frees(void)
{
    MPI_Request two[2];
    pthread_t sender;
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &two[0]);
        MPI_Irecv(NULL, 0, MPI_INT, 1, 2, WORLD, &two[1]);
        int count = fill_the_request_table();
        CHECK(pthread_create(&sender, NULL, send_the_go_ahead, NULL) == 0);
        usleep(100000);
        MPI_Waitall(2, two, MPI_STATUSES_IGNORE);
        CHECK(pthread_join(sender, NULL) == 0);
        free_idle_requests(count);
    } else if (rank == 1) {
        await_the_go_ahead(NULL);
        MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

static MPI_Datatype doomed;

/* The call that is waiting keeps it, so the new one must not take its place. */
static void *replace_the_datatype(void *unused)
{
    usleep(200000);
    MPI_Type_free(&doomed);
    MPI_Type_vector(2, 1, 3, MPI_INT, &doomed);
    return unused;
}

static void a_put_keeps_its_datatype_while_it_asks_for_an_attached_range(void)
{
    int own[4] = {0}, two[2] = {1, 2};
    MPI_Aint address;
    MPI_Win win;
    pthread_t other;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, own, sizeof own);
    MPI_Get_address(own, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    MPI_Type_vector(2, 1, 2, MPI_INT, &doomed);
    MPI_Type_commit(&doomed);
    MPI_Win_fence(0, win);
    if (rank == 0) {
        usleep(100000);
        CHECK(pthread_create(&other, NULL, replace_the_datatype, NULL) == 0);
        MPI_Put(two, 2, MPI_INT, 1, address, 1, doomed, win);
        CHECK(pthread_join(other, NULL) == 0);
    } else {
        usleep(600000);
    }
    MPI_Win_fence(0, win);
    CHECK(rank != 1 || (own[0] == 1 && own[2] == 2 && own[3] == 0));
    MPI_Type_free(&doomed);
    MPI_Win_free(&win);
}

static void a_buffered_send_keeps_its_datatype_while_it_waits_for_a_request(void)
{
    int four[4] = {1, 2, 3, 4}, bytes;
    void *buffer;
    pthread_t other;
    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Type_vector(2, 1, 2, MPI_INT, &doomed);
        MPI_Type_commit(&doomed);
        int count = fill_the_request_table();
        CHECK(pthread_create(&other, NULL, replace_the_datatype, NULL) == 0);
        MPI_Bsend(four, 1, doomed, 1, 4, WORLD);
        CHECK(pthread_join(other, NULL) == 0);
        MPI_Buffer_detach(&buffer, &bytes);
        MPI_Type_free(&doomed);
        free_idle_requests(count);
    } else if (rank == 1) {
        usleep(600000);
        MPI_Recv(NULL, 0, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(four, 2, MPI_INT, 0, 4, WORLD, MPI_STATUS_IGNORE);
        CHECK(four[0] == 1 && four[1] == 3);
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int provided, ended, own = 0, *allocated;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    a_thread_that_sleeps_carries_on_a_receive_that_another_starts();
    a_thread_gets_the_entry_that_another_frees();
    a_put_keeps_its_datatype_while_it_asks_for_an_attached_range();
    a_buffered_send_keeps_its_datatype_while_it_waits_for_a_request();
    MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, WORLD, &allocated, &windows[0]);
    *allocated = 0;
    MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, WORLD, &windows[1]);
    for (int at = 0; at < 2; at++)
        MPI_Win_lock_all(0, windows[at]);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_dup(WORLD, &comms[thread]);
    for (int thread = 0; thread < THREADS; thread++)
        CHECK(pthread_create(&threads[thread], NULL, work, &comms[thread]) == 0);
    for (int count = 0; count < THREADS; count++) {
        MPI_Recv(&ended, 1, MPI_INT, rank, THREADS, WORLD, MPI_STATUS_IGNORE);
        CHECK(pthread_join(threads[ended], NULL) == 0);
    }
    for (int at = 0; at < 2; at++)
        MPI_Win_unlock_all(windows[at]);
    MPI_Barrier(WORLD);
    CHECK(own == *allocated && own == (rank == 0) * 2 * THREADS * ROUNDS * size);
    MPI_Finalize();
    return 0;
}
