/* A port in C with a cache and a DMA engine, on seeded chips in the simulator. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"
#include "chip.h"

enum { SEEDS = 500, PEER = 1, ECHO = 1, STOP = 99, LONGEST = 9000 };

/* What is wrong with the port, to show that the test notices. */
static enum flaw { NONE, NO_CLEAN, NO_INVALIDATE, EARLY_DONE, FLAWS } flaw;

/* Summed over the runs, which are processes. */
static struct { long transfers[2][2], stops, without_dma, only_dma; } *totals;

static uint64_t now(void *context) { return chip_now(); }
static void ring(void *context, uint32_t rank) { chip_ring(rank); }
static void doze(void *context, uint64_t ticks) { chip_sleep(ticks); }

static void clean(void *context, uintptr_t address, size_t bytes)
{
    if (flaw != NO_CLEAN)
        chip_clean(address, bytes);
}

static void invalidate(void *context, uintptr_t address, size_t bytes)
{
    if (flaw != NO_INVALIDATE)
        chip_invalidate(address, bytes);
}

static int reaches(void *context, const void *local, size_t bytes)
{
    return chip_dma_reaches(local, bytes);
}

static void start(void *context, int channel, int is_put, uint32_t peer, uintptr_t remote,
                  void *local, size_t bytes)
{
    totals->transfers[channel][is_put]++;
    chip_dma_start(channel, is_put, peer, remote, local, bytes);
}

static int poll(void *context, int channel)
{
    return chip_dma_is_busy(channel) && flaw != EARLY_DONE ? MOC_DMA_BUSY : MOC_DMA_DONE;
}

static void stop(void *context, int channel)
{
    totals->stops++;
    chip_dma_stop(channel);
}

static moc_hal describe(const struct chip *chip)
{
    moc_hal hal = {
        MOC_HAL_INIT, .ranks = 2, .shared = chip->windows, .window_bytes = chip->window_bytes,
        .ticks_per_second = chip->ticks_per_second, .now = now, .ring = ring, .sleep = doze,
        .lendable = (uintptr_t)chip->ram, .lendable_bytes = chip->ram_bytes,
        .cache_line = chip->line, .clean = clean, .invalidate = invalidate,
    };
    if (chip->has_dma)
        hal.dma = (moc_dma){
            .align = chip->align, .longest = chip->longest, .get_above = chip->get_above,
            .put_above = chip->put_above, .is_only_way = !chip->cpu_reaches_peer,
            .bounce = chip->bounce, .bounce_bytes = chip->bounce_bytes, .reaches = reaches,
            .start = start, .poll = poll, .stop = stop,
        };
    return hal;
}

/* The receive first gives up a few times, and has to leave its neighbours alone. */
static void echo(uint8_t *out, uint8_t *in, int length, int round)
{
    for (int at = 0; at < length; at++)
        out[at] = at * 7 + round;
    in[-1] = in[length] = 0x5a;
    MPI_Send(out, length, MPI_BYTE, PEER, ECHO, WORLD);
    int code = MOC_ERR_TIMED_OUT;
    for (uint64_t microseconds = 1; code == MOC_ERR_TIMED_OUT || code == MOC_ERR_TOO_SLOW;
         microseconds *= 2)
        code = moc_recv(in, length, MPI_BYTE, PEER, ECHO, WORLD, NULL, moc_after(microseconds));
    CHECK(code == MPI_SUCCESS && in[-1] == 0x5a && in[length] == 0x5a);
    for (int at = 0; at < length; at++)
        CHECK(in[at] == (uint8_t)~out[at]);
}

static void program(const struct chip *chip)
{
    static uint8_t unreachable[2][LONGEST + 128];
    static const int lengths[] = {0, 5, 64, 65, 256, 1000, 4096, LONGEST};
    moc_hal hal = describe(chip);
    totals->without_dma += !chip->has_dma;
    totals->only_dma += !chip->cpu_reaches_peer;
    CHECK(moc_start(&hal, MOC_NEVER) == MPI_SUCCESS);
    for (int round = 0; round < 32; round++) {
        int is_lent = round < 24, skew = round / 8;
        uint8_t *out = is_lent ? chip->ram : unreachable[0];
        uint8_t *in = is_lent ? chip->ram + chip->ram_bytes / 4 : unreachable[1];
        echo(out + skew, in + 64 + skew, lengths[round % 8], round);
    }
    int sum = 1;
    MPI_Send(NULL, 0, MPI_BYTE, PEER, STOP, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(sum == 3);
}

/* The library starts once, so each run is a process. */
static int passes(uint64_t seed)
{
    int status;
    pid_t run = fork();
    CHECK(run >= 0);
    if (run == 0) {
        if (flaw != NONE)
            close(STDERR_FILENO);
        _exit(chip_run(seed, program));
    }
    return waitpid(run, &status, 0) == run && status == 0;
}

int main(void)
{
    totals = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(totals != MAP_FAILED);
    for (int seed = 0; seed < SEEDS; seed++)
        if (!passes(seed))
            return fprintf(stderr, "seed %d has failed\n", seed), 1;
    long *control = totals->transfers[MOC_DMA_CONTROL], bulk = totals->transfers[MOC_DMA_BULK][0];
    printf("%d chips, %ld with no DMA and %ld with only that: %ld gets, %ld puts, %ld in bulk, %ld stops\n",
           SEEDS, totals->without_dma, totals->only_dma, control[0], control[1], bulk, totals->stops);
    CHECK(totals->without_dma && totals->only_dma && control[0] && control[1] && bulk && totals->stops);
    fflush(stdout);

    for (flaw = NO_CLEAN; flaw < FLAWS; flaw++) {
        int seed = 0;
        while (seed < SEEDS && passes(seed))
            seed++;
        CHECK(seed < SEEDS);
    }
    return 0;
}
