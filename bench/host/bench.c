/* Times one MPI library on two ranks, and prints a name and a figure on each line.
 *
 * The argument is a file of one page, which both ranks map. A cache line goes back and forth
 * through it, with no library, before and after each measurement: what that costs changes with
 * where the system has put the two processes, and so does everything else. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { LONGEST = 1 << 20, WINDOW = 64, BATCHES = 9, PAGE = 4096, SPINS = 1 << 12 };

static int rank, peer;
static unsigned char *outgoing, *incoming;
static MPI_Win window;
static long *cell, stored;
static atomic_uint *my_line, *their_line;

static void require(int holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void await_line(unsigned value) {
    for (unsigned spins = 1; atomic_load_explicit(their_line, memory_order_acquire) != value; spins++)
        if (spins % SPINS == 0) sched_yield();
}

static void raw_round_trip(int bytes) {
    static unsigned trips;
    (void)bytes;
    trips++;
    if (rank == 1) await_line(trips);
    atomic_store_explicit(my_line, trips, memory_order_release);
    if (rank == 0) await_line(trips);
}

static void round_trip(int bytes) {
    if (rank == 0) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(incoming, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
}

/* As many requests as fit the buffers, up to a window, and then an empty answer. */
static int window_of(int bytes) { return LONGEST / bytes < WINDOW ? LONGEST / bytes : WINDOW; }

static void stream(int bytes) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    int count = window_of(bytes);
    for (int i = 0; i < count; i++) {
        if (rank == 0) MPI_Isend(outgoing + i * bytes, bytes, MPI_BYTE, peer, 1, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(incoming + i * bytes, bytes, MPI_BYTE, peer, 1, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(count, requests, statuses);
    if (rank == 0) MPI_Recv(incoming, 0, MPI_BYTE, peer, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(outgoing, 0, MPI_BYTE, peer, 2, MPI_COMM_WORLD);
}

static void barrier(int bytes) {
    (void)bytes;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void all_reduce(int bytes) {
    double mine = rank + 1, sum = 0;
    (void)bytes;
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    require(sum == 3, "an allreduce gave a wrong sum");
}

static void all_reduce_later(int bytes) {
    double mine = rank + 1, sum = 0;
    MPI_Request request;
    (void)bytes;
    MPI_Iallreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(sum == 3, "a non-blocking allreduce gave a wrong sum");
}

/* Rank 0 makes the one-sided calls, while rank 1 waits in the next barrier. */
static void put(int bytes) {
    (void)bytes;
    if (rank != 0) return;
    stored++;
    MPI_Put(&stored, 1, MPI_LONG, peer, 0, 1, MPI_LONG, window);
    MPI_Win_flush(peer, window);
}

static void get(int bytes) {
    long found = 0;
    (void)bytes;
    if (rank != 0) return;
    MPI_Get(&found, 1, MPI_LONG, peer, 0, 1, MPI_LONG, window);
    MPI_Win_flush(peer, window);
    require(found == stored, "a get did not find the last put");
}

static void fetch_and_add(int bytes) {
    long one = 1, found = 0;
    (void)bytes;
    if (rank != 0) return;
    MPI_Fetch_and_op(&one, &found, MPI_LONG, peer, 0, MPI_SUM, window);
    MPI_Win_flush(peer, window);
    require(found == stored++, "a fetch and add found a wrong sum");
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The nanoseconds of one step, in the median batch. One more batch warms up. */
static double time_of(void (*step)(int), int bytes, int steps) {
    double times[BATCHES + 1];
    for (int batch = 0; batch <= BATCHES; batch++) {
        double start = nanoseconds();
        for (int i = 0; i < steps; i++) step(bytes);
        times[batch] = (nanoseconds() - start) / steps;
    }
    qsort(times + 1, BATCHES, sizeof *times, ascending);
    return times[1 + BATCHES / 2];
}

/* Prints the name, the nanoseconds for each of a step's `parts`, and the raw figure before and after. */
static void measure(const char *name, void (*step)(int), int bytes, int steps, int parts) {
    memset(incoming, 0, LONGEST);
    MPI_Barrier(MPI_COMM_WORLD);
    double before = time_of(raw_round_trip, 0, 200) / 2;
    double time = time_of(step, bytes, steps) / parts;
    MPI_Barrier(MPI_COMM_WORLD);
    double after = time_of(raw_round_trip, 0, 200) / 2;
    int moved = step == stream ? parts * bytes : bytes;
    require(rank == 0 || memcmp(incoming, outgoing, moved) == 0, "a message arrived wrong");
    if (rank == 0) printf("%s %.2f %.2f %.2f\n", name, time, before, after);
}

/* Puts each rank on a processor of its own, whichever launcher started it. */
static void pin(void) {
    cpu_set_t allowed, one;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot read the processors");
    require(CPU_COUNT(&allowed) >= 2, "the benchmark needs two processors");
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; seen <= rank; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == rank) CPU_SET(cpu, &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "cannot keep to one processor");
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(size == 2 && argc == 2, "run two ranks, with a file of 4,096 zero bytes as the argument");
    peer = 1 - rank;
    pin();

    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    outgoing = aligned_alloc(PAGE, LONGEST);
    incoming = aligned_alloc(PAGE, LONGEST);
    require(page != MAP_FAILED && outgoing && incoming, "cannot map the file or get the buffers");
    my_line = (atomic_uint *)(page + rank * PAGE / 2);
    their_line = (atomic_uint *)(page + peer * PAGE / 2);
    for (int at = 0; at < LONGEST; at++) outgoing[at] = 1 + at % 251;

    measure("latency_8", round_trip, 8, 2000, 2);
    measure("latency_1024", round_trip, 1024, 1000, 2);
    measure("barrier", barrier, 0, 2000, 1);
    measure("allreduce_8", all_reduce, 0, 2000, 1);
    measure("iallreduce_8", all_reduce_later, 0, 2000, 1);
    measure("rate_8", stream, 8, 200, window_of(8));
    measure("bandwidth_65536", stream, 1 << 16, 16, window_of(1 << 16));
    measure("bandwidth_1048576", stream, LONGEST, 16, window_of(LONGEST));

    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_lock_all(0, window);
    measure("put_8", put, 0, 2000, 1);
    measure("get_8", get, 0, 2000, 1);
    measure("fetch_and_add_8", fetch_and_add, 0, 2000, 1);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
