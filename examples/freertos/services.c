/* Three tasks call the peer at once. Meanwhile the tick's handler sends it samples on a channel, and a
 * fourth task takes them back from another, and answers the peer's own call. */
#include <moc.h>
#include <string.h>

#include "tasks.h"

enum { CALLS = 200, SAMPLES = 50, TABLE = 4096 };

/* The other ends are in peer/src/services.rs. */
static moc_service scale, checksum, gain, samples, doubled, done;
static volatile int is_sampling;

void sample_at_tick(void)
{
    static uint32_t sample;
    if (is_sampling && sample < SAMPLES)
        sample += moc_channel_interrupt_send(&samples, &sample, sizeof sample) == MPI_SUCCESS;
}

static void call_peer(void *argument)
{
    static uint8_t tables[WORKERS][TABLE];
    uint32_t worker = (uintptr_t)argument, result;
    for (uint32_t round = 0; round < CALLS; round++) {
        uint32_t factors[] = {round, worker + 2};
        CHECK(moc_call(&scale, factors, sizeof factors, &result, sizeof result, NULL, NULL,
                       MOC_NEVER) == MPI_SUCCESS);
        CHECK(result == round * (worker + 2));
        if (round % 8 != worker)
            continue;
        /* Its next turn then comes in the middle of a lower task's call. */
        vTaskDelay(1);
        memset(tables[worker], round, TABLE);
        CHECK(moc_long_call(&checksum, tables[worker], TABLE, &result, sizeof result, NULL, NULL,
                            MOC_NEVER) == MPI_SUCCESS);
        CHECK(result == round * TABLE);
    }
    end();
}

static void serve_peer(void *argument)
{
    moc_service *const choices[] = {&gain, &doubled};
    for (uint32_t heard = 0, number; heard < SAMPLES;) {
        size_t index;
        moc_ticket ticket;
        CHECK(moc_select(choices, 2, &index, MOC_NEVER) == MPI_SUCCESS);
        if (choices[index] == &gain) {
            CHECK(moc_call_next(&gain, NULL, 0, NULL, &ticket, MOC_NEVER) == MPI_SUCCESS);
            CHECK(moc_call_reply(&gain, &ticket, &(uint32_t){2}, 4) == MPI_SUCCESS);
        } else {
            CHECK(moc_channel_receive(&doubled, &number, 4, NULL, NULL, MOC_NEVER) == MPI_SUCCESS);
            CHECK(number == 2 * heard++);
        }
    }
    end();
}

void tasks_share_channels_and_calls(void)
{
    CHECK(moc_call_client(&scale, "Scale", 8) == MPI_SUCCESS);
    CHECK(moc_long_client(&checksum, "Checksum", 0, 256) == MPI_SUCCESS);
    CHECK(moc_call_server(&gain, "Gain", 0, 4) == MPI_SUCCESS);
    CHECK(moc_channel_sender(&samples, "samples", 4, 8, MOC_WHEN_FULL_REFUSE) == MPI_SUCCESS);
    CHECK(moc_channel_receiver(&doubled, "doubled", 4) == MPI_SUCCESS);
    CHECK(moc_channel_sender(&done, "done", 0, 1, MOC_WHEN_FULL_WAIT) == MPI_SUCCESS);

    is_sampling = 1;
    start(serve_peer, 0, HIGH, NULL);
    for (int worker = 0; worker < WORKERS; worker++)
        start(call_peer, worker, LOW + worker, NULL);
    join(WORKERS + 1);
    CHECK(moc_channel_send(&done, NULL, 0, MOC_NEVER) == MPI_SUCCESS);
    printf("%d tasks made %d calls each, while the tick sent %d samples on a channel\n", WORKERS,
           CALLS, SAMPLES);
}
