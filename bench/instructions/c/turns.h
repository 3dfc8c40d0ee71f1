/* Two ranks that take turns on one hart, as in ../src/turns.rs. */
#include <moc.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "not so: %s\n", #claim), exit(1)))

/* One rank's part of an operation. */
struct job {
    const char *name;
    void (*work)(uint32_t round);
    uint32_t rounds;
    /* Whether it is measured with the message there, and not only with the receiver waiting. */
    int has_both_orders;
};

/* The first job declares the ends, and the last has no name. */
struct side {
    void (*start)(moc_hal *chip);
    const struct job *jobs;
};

/* The instructions of the calls so far, and those that each rank has spent asleep. */
extern uint32_t total, asleep[2];

static inline uint32_t instructions(void)
{
    uint32_t count;
    /* csrr of minstret, which the assembler names only with Zicsr. */
    __asm__ volatile(".insn i 0x73, 2, %0, zero, -0x4fe" : "=r"(count) : : "memory");
    return count;
}
