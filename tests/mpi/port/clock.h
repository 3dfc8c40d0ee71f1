/* A port's clock, in microseconds, and its sleep. */
#include <stdint.h>
#include <time.h>
#include <unistd.h>

static uint64_t now(void *context)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000) + time.tv_nsec / 1000;
}

static void doze(void *context, uint64_t ticks)
{
    usleep(50);
}
