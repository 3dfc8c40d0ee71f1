/* Counts the instructions of the services through moc.h, for both ends together. A rank that sleeps
 * hands the hart over, and that time is not counted. */
#include "turns.h"

extern const struct side side_0, side_1;
static const struct side *const sides[] = {&side_0, &side_1};

uint32_t total, asleep[2];

static volatile int bells[2];
static int is_working[2];

/* Swaps the running stack with the one whose pointer is at `parked`. */
__attribute__((naked, noipa)) static void swap(uintptr_t **parked)
{
    __asm__("addi sp, sp, -64; sw ra, 48(sp)\n"
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n sw s\\n, 4*\\n(sp)\n .endr\n"
            "lw t0, (a0); sw sp, (a0); mv sp, t0; lw ra, 48(sp)\n"
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n lw s\\n, 4*\\n(sp)\n .endr\n"
            "addi sp, sp, 64; ret");
}

static uintptr_t *parked;

static void doze(void *context, uint64_t ticks)
{
    uint32_t before = instructions(), rank = (uintptr_t)context;
    while (!bells[rank]) {
        CHECK(is_working[1 - rank]);
        swap(&parked);
    }
    bells[rank] = 0;
    asleep[rank] += instructions() - before;
}

static void ring(void *context, uint32_t rank)
{
    bells[rank] = 1;
}

static uint64_t now(void *context)
{
    return *(volatile uint32_t *)0x200bff8;
}

/* csrrci and csrs of mstatus. */
static uintptr_t mask(void *context)
{
    uintptr_t before;
    __asm__ volatile(".insn i 0x73, 7, %0, x8, 0x300" : "=r"(before) : : "memory");
    return before;
}

static void unmask(void *context, uintptr_t before)
{
    __asm__ volatile(".insn i 0x73, 2, zero, %0, 0x300" : : "r"(before & 8) : "memory");
}

static struct { int job, second; uint32_t round; } current;

static void work(int rank)
{
    sides[rank]->jobs[current.job].work(current.round);
    is_working[rank] = 0;
}

static void work_second(void)
{
    work(current.second);
    swap(&parked);
}

/* The mean of a job whose rounds each start with the rank `first`. */
static uint32_t mean(int job, int first, uint32_t rounds)
{
    static uintptr_t stack[4096] __attribute__((aligned(16)));
    current.job = job, current.second = 1 - first, total = 0;
    bells[0] = bells[1] = 0;
    for (current.round = 0; current.round < rounds; current.round++) {
        is_working[0] = is_working[1] = 1;
        parked = stack + 4096 - 16;
        parked[12] = (uintptr_t)work_second;
        work(first);
        if (is_working[1 - first])
            swap(&parked);
    }
    return (total + rounds - 1) / rounds;
}

int main(void)
{
    static char shared[2][64 << 10] __attribute__((aligned(64)));
    for (uintptr_t rank = 0; rank < 2; rank++)
        sides[rank]->start(&(moc_hal){MOC_HAL_INIT, .context = (void *)rank, .rank = rank,
                                      .ranks = 2, .shared = (uintptr_t)shared,
                                      .window_bytes = sizeof *shared, .ticks_per_second = 10000000,
                                      .now = now, .ring = ring, .sleep = doze, .mask = mask,
                                      .unmask = unmask});
    mean(0, 0, 1);
    for (int job = 1; side_0.jobs[job].name; job++) {
        const struct job *it = &side_0.jobs[job];
        for (int first = !it->has_both_orders; first < 2; first++) {
            mean(job, first, 2); /* The two ends meet in these. */
            printf("%s_%s %lu\n", it->name, first ? "waiting" : "there",
                   (unsigned long)mean(job, first, it->rounds));
        }
    }
    return 0;
}
