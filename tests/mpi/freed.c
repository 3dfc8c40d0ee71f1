/* Requests that the program has let go of, in greater numbers than the tables hold. */
#include <unistd.h>

#include "check.h"

#ifdef LOCAL_STORE
enum { MANY = 300, PARTS = 8 };
#else
enum { MANY = 20000, PARTS = 8192 };
#endif

/* A tag that is never sent, and the others. */
enum { NEVER, DATA, GO };

static int numbers[MANY];

static void number_them(void)
{
    for (int at = 0; at < MANY; at++)
        numbers[at] = rank == 0 ? at : -1;
    MPI_Barrier(WORLD);
}

static void receive_in_order(int count)
{
    for (int at = 0, number; at < count; at++) {
        MPI_Recv(&number, 1, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        CHECK(number == at);
    }
}

/* Rank 1 stays outside the library for a while, so that rank 0 finds its table full. */
static void be_late(void)
{
    usleep(200000);
}

static void freed_sends_make_room(void)
{
    MPI_Request request;
    number_them();
    for (int at = 0; rank == 0 && at < MANY; at++) {
        MPI_Isend(&numbers[at], 1, MPI_INT, 1, DATA, WORLD, &request);
        MPI_Request_free(&request);
    }
    if (rank == 1) {
        be_late();
        receive_in_order(MANY);
    }
    MPI_Barrier(WORLD);
}

static void freed_receives_make_room(void)
{
    MPI_Request request;
    number_them();
    if (rank == 0) {
        be_late();
        for (int at = 0; at < MANY; at++)
            MPI_Send(&numbers[at], 1, MPI_INT, 1, DATA, WORLD);
    } else if (rank == 1) {
        for (int at = 0; at < MANY; at++) {
            MPI_Irecv(&numbers[at], 1, MPI_INT, 0, DATA, WORLD, &request);
            if (at < MANY - 1)
                MPI_Request_free(&request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int at = 0; at < MANY; at++)
            CHECK(numbers[at] == at);
    }
    MPI_Barrier(WORLD);
}

/* Fills the request table but for `spare` entries, and says how many it took. */
static int crowd(MPI_Request *idle, int spare)
{
    int count = 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (MPI_Recv_init(NULL, 0, MPI_INT, 0, NEVER, WORLD, &idle[count]) == MPI_SUCCESS)
        count++;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    while (spare--)
        MPI_Request_free(&idle[--count]);
    return count;
}

static void buffered_sends_make_room(void)
{
    enum { COUNT = MANY / 5 };
    static MPI_Request idle[MANY];
    int len = COUNT * (sizeof(int) + MPI_BSEND_OVERHEAD);
    number_them();
    if (rank == 0) {
        int count = crowd(idle, 8);
        void *space = malloc(len);
        MPI_Buffer_attach(space, len);
        MPI_Send(NULL, 0, MPI_INT, 1, GO, WORLD);
        for (int at = 0; at < COUNT; at++)
            MPI_Bsend(&at, 1, MPI_INT, 1, DATA, WORLD);
        MPI_Buffer_detach(&space, &len);
        free(space);
        while (count > 0)
            MPI_Request_free(&idle[--count]);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE);
        be_late();
        receive_in_order(COUNT);
    }
}

/* Makes datatypes of `parts` blocks until a table is full, and then leaves the last to a request. */
static void a_datatype_makes_room(int parts)
{
    static int places[PARTS];
    static MPI_Datatype types[MANY];
    MPI_Request request;
    int count = 0;
    if (rank == 0) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        while (MPI_Type_create_indexed_block(parts, 1, places, MPI_INT, &types[count]) == MPI_SUCCESS)
            count++;
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Type_commit(&types[count - 1]);
        MPI_Send(NULL, 0, MPI_INT, 1, GO, WORLD);
        MPI_Issend(numbers, 1, types[count - 1], 1, DATA, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Type_free(&types[count - 1]);
        MPI_Type_create_indexed_block(parts, 1, places, MPI_INT, &types[count - 1]);
        while (count > 0)
            MPI_Type_free(&types[--count]);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE);
        be_late();
        MPI_Recv(numbers, parts, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        CHECK(numbers[parts - 1] == 0);
    }
}

/* Leaves a communicator to a freed send, which rank 1 receives late. */
static void leave_to_a_request(MPI_Comm *comm)
{
    MPI_Request request;
    int number = -1;
    if (rank == 0) {
        MPI_Issend(numbers, 1, MPI_INT, 1, DATA, *comm, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        MPI_Probe(0, DATA, *comm, MPI_STATUS_IGNORE);
        be_late();
        MPI_Recv(&number, 1, MPI_INT, 0, DATA, *comm, MPI_STATUS_IGNORE);
        CHECK(number == 0);
    }
    MPI_Comm_free(comm);
}

static void a_communicator_makes_room(void)
{
    static MPI_Comm comms[MANY];
    MPI_Comm shared;
    int count = 0;
    MPI_Comm_dup(WORLD, &shared);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (rank == 0 && MPI_Comm_dup(MPI_COMM_SELF, &comms[count]) == MPI_SUCCESS)
        count++;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    leave_to_a_request(&shared);
    MPI_Comm_dup(MPI_COMM_SELF, &comms[count++]);
    while (count > 0)
        MPI_Comm_free(&comms[--count]);
}

static void ignore(MPI_Comm *comm, int *code, ...) {}

static void an_error_handler_makes_room(void)
{
    static MPI_Errhandler handlers[MANY];
    MPI_Comm shared;
    int count = 0;
    MPI_Comm_dup(WORLD, &shared);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    while (MPI_Comm_create_errhandler(ignore, &handlers[count]) == MPI_SUCCESS)
        count++;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(shared, handlers[count - 1]);
    MPI_Errhandler_free(&handlers[count - 1]);
    leave_to_a_request(&shared);
    MPI_Comm_create_errhandler(ignore, &handlers[count - 1]);
    while (count > 0)
        MPI_Errhandler_free(&handlers[--count]);
}

#ifndef LOCAL_STORE
/* A wait would let other threads at the object, in the middle of its change. */
static void an_info_object_waits_for_no_memory(void)
{
    MPI_Info info, copy;
    MPI_Datatype type;
    MPI_Request request;
    int number, class;
    if (rank == 0) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "key", "value");
        MPI_Type_contiguous(1, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Issend(numbers, 1, type, 1, DATA, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Type_free(&type);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        lend_the_heap(0);
        MPI_Error_class(MPI_Info_set(info, "key", "other"), &class);
        CHECK(class == MPI_ERR_NO_MEM && MPI_Info_dup(info, &copy) != MPI_SUCCESS);
        lend_the_heap(1);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Info_free(&info);
        MPI_Send(NULL, 0, MPI_INT, 1, GO, WORLD);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&number, 1, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
    }
}
#else
/* Takes the whole heap, as a list. */
static void **use_up_the_heap(void)
{
    void **taken = NULL, **block;
    for (size_t len = 1 << 16; len >= sizeof *block; len /= 2)
        for (; (block = malloc(len)) != NULL; taken = block)
            *block = taken;
    return taken;
}

/* Rank 1's freed request holds a copy of its message. */
static void the_heap_makes_room(void)
{
    enum { COUNT = 256 };
    MPI_Request request;
    void *room = NULL;
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, GO, WORLD, MPI_STATUS_IGNORE);
        be_late();
        MPI_Sendrecv_replace(numbers, COUNT, MPI_INT, 1, DATA, 1, DATA, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        numbers[COUNT - 1] = -1;
        MPI_Isendrecv_replace(numbers, COUNT, MPI_INT, 0, DATA, 0, DATA, WORLD, &request);
        MPI_Request_free(&request);
        void **taken = use_up_the_heap();
        MPI_Send(NULL, 0, MPI_INT, 0, GO, WORLD);
        MPI_Alloc_mem(COUNT * sizeof(int), MPI_INFO_NULL, &room);
        CHECK(numbers[COUNT - 1] == COUNT - 1);
        MPI_Free_mem(room);
        for (void **block; (block = taken) != NULL; free(block))
            taken = *block;
    }
}
#endif

void check(void)
{
    lend_the_heap(0);
    freed_sends_make_room();
    freed_receives_make_room();
    buffered_sends_make_room();
    lend_the_heap(1);
    freed_sends_make_room();
    a_datatype_makes_room(1);
    a_datatype_makes_room(PARTS);
    a_communicator_makes_room();
    an_error_handler_makes_room();
#ifdef LOCAL_STORE
    the_heap_makes_room();
#else
    an_info_object_waits_for_no_memory();
#endif
}
