/* Tasks of four priorities and the tick's handler all use MOC at once, with no lock of their own.
 * services.c has the channels and calls, and this file MPI. */
#include <moc_freertos.h>
#include <string.h>

#include "chip.h"
#include "tasks.h"

/* The peer's protocol, from peer/src/main.rs. It sends back a message with any other tag. */
enum { PEER = 1, TICK = 1, COUNT_TICKS = 2, GET_BLOCK = 3, REDUCE = 4, DUPLICATE = 5, ECHO = 10 };
enum { BLOCK = 256 * 1024, LONGEST = 6000 };

#define WORLD MPI_COMM_WORLD

volatile unsigned task_switches;

static moc_hal chip;
static TaskHandle_t main_task, hog_task;
static MPI_Comm communicators[WORKERS];
static volatile int is_ticking, is_measuring, is_hogging;
static volatile uint32_t ticks_sent;

void start(TaskFunction_t task, uintptr_t argument, UBaseType_t priority, TaskHandle_t *handle)
{
    CHECK(xTaskCreate(task, "", STACK_WORDS, (void *)argument, priority, handle) == pdPASS);
}

void end(void)
{
    xTaskNotifyGive(main_task);
    vTaskDelete(NULL);
}

void join(int tasks)
{
    while (tasks--)
        ulTaskNotifyTake(pdFALSE, portMAX_DELAY);
}

void vApplicationIdleHook(void)
{
    __asm__ volatile("wfi");
}

void vApplicationTickHook(void)
{
    uint32_t count = ticks_sent;
    sample_at_tick();
    if (is_ticking && moc_interrupt_send(&count, sizeof count, PEER, TICK) == MPI_SUCCESS)
        ticks_sent = count + 1;
}

/* Has messages of every kind sent back, and reduces on a communicator of its own. */
static void work(void *argument)
{
    static uint8_t buffers[WORKERS][2][LONGEST];
    int worker = (uintptr_t)argument;
    uint8_t *out = buffers[worker][0], *in = buffers[worker][1];
    for (int round = 0; round < 300; round++) {
        int length = (int[]){4, 64, 200, 1500, LONGEST}[(round + worker) % 5], sum;
        memset(out, round * WORKERS + worker, length);
        MPI_Send(out, length, MPI_BYTE, PEER, ECHO + worker, WORLD);
        MPI_Recv(in, length, MPI_BYTE, PEER, ECHO + worker, WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(in, out, length) == 0);
        MPI_Send(&worker, 1, MPI_INT, PEER, REDUCE, WORLD);
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, communicators[worker]);
        CHECK(sum == round + 1000 * worker);
        /* Its next turn then comes in the middle of a lower task's call. */
        if (round % 8 == worker)
            vTaskDelay(1);
    }
    end();
}

static void blocking_calls_overlap_and_a_handler_sends(void)
{
    uint32_t heard;
    for (int worker = 0; worker < WORKERS; worker++) {
        MPI_Send(&worker, 1, MPI_INT, PEER, DUPLICATE, WORLD);
        MPI_Comm_dup(WORLD, &communicators[worker]);
    }
    moc_enable_interrupt_send();
    is_ticking = 1;
    for (int worker = 0; worker < WORKERS; worker++)
        start(work, worker, LOW + worker, NULL);
    join(WORKERS);
    is_ticking = 0;
    CHECK(moc_flush(MOC_NEVER) == MPI_SUCCESS);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, PEER, COUNT_TICKS, &heard, 1, MPI_UINT32_T, PEER, COUNT_TICKS,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK(heard == ticks_sent && heard > 0);
    printf("%d tasks made blocking calls at once, and the tick sent %lu messages\n", WORKERS,
           (unsigned long)heard);
}

static uint8_t block[BLOCK] __attribute__((aligned(4)));

static void fetch_blocks(void *argument)
{
    while (is_measuring) {
        memset(block, 0, BLOCK);
        MPI_Send(NULL, 0, MPI_BYTE, PEER, GET_BLOCK, WORLD);
        MPI_Recv(block, BLOCK, MPI_BYTE, PEER, GET_BLOCK, WORLD, MPI_STATUS_IGNORE);
        CHECK(memchr(block, 0, BLOCK) == NULL);
    }
    end();
}

/* How much of the block has come, to the nearest 256 bytes, if it is on its way. */
static int fetched(void)
{
    int bytes = 0;
    while (bytes < BLOCK && ((volatile uint8_t *)block)[bytes + 255])
        bytes += 256;
    return bytes;
}

/* Keeps the low task from running, unless that inherits the high one's priority. */
static void hog(void *argument)
{
    for (;;) {
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
        while (is_hogging) {}
    }
}

static void control(void *argument)
{
    int most = 0;
    for (int number = 0, caught = 0, echo; caught < 30; number++) {
        vTaskDelay(1);
        is_hogging = 1;
        xTaskNotifyGive(hog_task);
        int before = fetched();
        MPI_Send(&number, 1, MPI_INT, PEER, ECHO, WORLD);
        int moved = fetched() - before;
        is_hogging = 0;
        MPI_Recv(&echo, 1, MPI_INT, PEER, ECHO, WORLD, MPI_STATUS_IGNORE);
        CHECK(echo == number);
        caught += before > 0 && before < BLOCK / 2;
        most = moved > most ? moved : most;
    }
    /* One step, and the sixteenth of one that each of the two calls may add on its way out. */
    CHECK(most <= STEP_BYTES + STEP_BYTES / 8);
    printf("a send waited for at most %d bytes of a lower task's %d\n", most, BLOCK);
    is_measuring = 0;
    end();
}

static void a_long_transfer_holds_up_a_higher_task_for_one_step(void)
{
    is_measuring = 1;
    start(fetch_blocks, 0, LOW, NULL);
    start(hog, 0, MIDDLE, &hog_task);
    start(control, 0, HIGH, NULL);
    join(2);
}

static void listen(void *tag)
{
    MPI_Recv(NULL, 0, MPI_BYTE, PEER, (uintptr_t)tag, WORLD, MPI_STATUS_IGNORE);
    end();
}

static void waiting_tasks_sleep_and_a_deadline_holds(void)
{
    for (int worker = 0; worker < WORKERS; worker++)
        start(listen, ECHO + worker, LOW + worker, NULL);
    vTaskDelay(20);
    unsigned switches = task_switches;
    TickType_t started = xTaskGetTickCount();
    CHECK(moc_recv(NULL, 0, MPI_BYTE, PEER, TICK, WORLD, NULL, moc_after(200000)) == MOC_ERR_TIMED_OUT);
    TickType_t waited = xTaskGetTickCount() - started;
    switches = task_switches - switches;
    CHECK(waited >= 200 && switches <= 2 * (WORKERS + 1));
    for (int worker = 0; worker < WORKERS; worker++)
        MPI_Send(NULL, 0, MPI_BYTE, PEER, ECHO + worker, WORLD);
    join(WORKERS);
    printf("%d tasks waited for %lu ticks, and ran %u times\n", WORKERS + 1, (unsigned long)waited,
           switches);
}

static void run(void *argument)
{
    int level;
    CHECK(moc_freertos_start(&chip, 10000000) == MPI_SUCCESS);
    tasks_share_channels_and_calls();
    CHECK(MPI_Query_thread(&level) == MPI_SUCCESS && level == MPI_THREAD_MULTIPLE);
    waiting_tasks_sleep_and_a_deadline_holds();
    blocking_calls_overlap_and_a_handler_sends();
    a_long_transfer_holds_up_a_higher_task_for_one_step();
    exit(0);
}

int main(void)
{
    chip = start_chip();
    start(run, 0, MAIN, &main_task);
    vTaskStartScheduler();
    return 1;
}
