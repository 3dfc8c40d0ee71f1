/* The whole port: the AN521's mailbox as the doorbell, and SysTick as the clock. */
#include "port.h"

#include <stdio.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define MAILBOX_SET(core) REGISTER(0x50003004 + 0x10 * (core))
#define MAILBOX_CLEAR     REGISTER(0x50003008)
#define MAILBOX_LINE      (1u << 6)

extern char shared_start[], shared_end[];

static volatile uint64_t milliseconds;

void arm_systick_isr(void)
{
    milliseconds++;
}

static uintptr_t mask(void *context)
{
    uintptr_t before;
    __asm__ volatile("mrs %0, primask; cpsid i" : "=r"(before) : : "memory");
    return before;
}

static void unmask(void *context, uintptr_t before)
{
    __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}

static uint64_t now(void *context)
{
    uintptr_t before = mask(context);
    uint64_t count = milliseconds;
    unmask(context, before);
    return count;
}

static void ring(void *context, uint32_t rank)
{
    MAILBOX_SET(rank) = 1;
}

/* Every tick ends the sleep too, so it needs no alarm. */
static void doze(void *context, uint64_t ticks)
{
    uintptr_t before = mask(context);
    REGISTER(0xe000e100) = MAILBOX_LINE; /* Enabled but masked, it needs no handler. */
    __asm__ volatile("dsb; wfi" : : : "memory");
    MAILBOX_CLEAR = 1;
    __asm__ volatile("dsb" : : : "memory");
    REGISTER(0xe000e180) = MAILBOX_LINE; /* Disable it, */
    REGISTER(0xe000e280) = MAILBOX_LINE; /* and forget that it was pending. */
    __asm__ volatile("dsb; isb" : : : "memory");
    unmask(context, before);
}

static void print(void *context, const char *line)
{
    puts(line);
}

moc_hal start_chip(void)
{
    REGISTER(0xe000e014) = 20000 - 1;  /* SysTick's period in cycles, */
    REGISTER(0xe000e010) = 7;          /* with its interrupt. */
    REGISTER(0x50021114) = 0x10100000; /* Core 1's vector table, */
    REGISTER(0x50021118) = 0;          /* and its release. */
    return (moc_hal){
        MOC_HAL_INIT,
        .rank = 0,
        .ranks = 2,
        .shared = (uintptr_t)shared_start,
        .window_bytes = (shared_end - shared_start) / 2,
        .ticks_per_second = 1000,
        .now = now,
        .ring = ring,
        .sleep = doze,
        .mask = mask,
        .unmask = unmask,
        .print = print,
    };
}
