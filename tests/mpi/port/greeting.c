/* moc_wake alone answers a peer that starts. Two Linux processes are the cores. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"
#include "clock.h"

enum { SPEED = 900 };

/* Nothing interrupts these processes. */
static uintptr_t mask(void *context)
{
    return 0;
}

static void unmask(void *context, uintptr_t before) {}

static moc_hal chip = {MOC_HAL_INIT, .ranks = 2, .ticks_per_second = 1000000, .now = now,
                       .sleep = doze, .mask = mask, .unmask = unmask};

static void subscribe(void)
{
    moc_service value;
    int speed = 0;
    chip.rank = 1;
    CHECK(moc_start(&chip, 60000000) == MPI_SUCCESS);
    CHECK(moc_value_subscriber(&value, "speed", sizeof speed) == MPI_SUCCESS);
    CHECK(moc_value_read(&value, &speed, sizeof speed, NULL, moc_after(60000000)) == MPI_SUCCESS);
    CHECK(speed == SPEED);
}

int main(void)
{
    moc_service value;
    int speed = SPEED, status;
    chip.window_bytes = moc_window_bytes(2);
    void *shared = mmap(NULL, 2 * chip.window_bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    chip.shared = (uintptr_t)shared;
    pid_t subscriber = fork();
    CHECK(subscriber >= 0);
    if (subscriber == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise(SIGSTOP);
        subscribe();
        return 0;
    }
    waitpid(subscriber, NULL, WUNTRACED);

    moc_wake(); /* It may come before the start. */
    CHECK(moc_start(&chip, 0) == MOC_ERR_PEER_ABSENT);
    CHECK(moc_value_publisher(&value, "speed", sizeof speed) == MPI_SUCCESS);
    CHECK(moc_value_publish(&value, &speed, sizeof speed) == MPI_SUCCESS);
    kill(subscriber, SIGCONT);
    while (waitpid(subscriber, &status, WNOHANG) == 0) {
        moc_wake();
        usleep(50);
    }
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
    return 0;
}
