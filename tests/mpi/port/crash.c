/* Programs that use nothing of MPI's: what they print, and their crash reports. Linux processes are
 * the cores. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"
#include "clock.h"

static char printed[256];
static jmp_buf after_fatal;

static void print(void *context, const char *line)
{
    strncat(strncat(printed, line, 100), "\n", 2);
}

static void on_fatal(int code, const char *line)
{
    print(NULL, line);
    longjmp(after_fatal, code);
}

static moc_hal chip = {MOC_HAL_INIT, .ranks = 2, .ticks_per_second = 1000000, .now = now,
                       .sleep = doze, .print = print};

/* Runs one boot of rank 1, which ends with a report. */
static void crash_a_boot(int is_fault)
{
    int status;
    pid_t core = fork();
    CHECK(core >= 0);
    if (core == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        chip.rank = 1;
        moc_start(&chip, 0);
        _exit(is_fault ? moc_report_fault(&chip, "hard fault", 0x1234, 0x8200, 0x5678)
                       : moc_report_panic(NULL, "sensor.c", 42, "gain > 0"));
    }
    CHECK(waitpid(core, &status, 0) == core && WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static void a_supervisor_that_starts_late_hears(int is_fault)
{
    moc_service crashes;
    moc_crash crash;
    crash_a_boot(is_fault);
    moc_start(&chip, 0);
    CHECK(moc_crash_supervisor(&crashes) == 0);
    CHECK(moc_crash_next(&crashes, &crash, moc_after(60000000)) == 0);
    CHECK(crash.peer == 1 && crash.is_halted && crash.is_fault == is_fault);
    CHECK(strcmp(crash.message, is_fault ? "hard fault" : "gain > 0") == 0);
    CHECK(strcmp(crash.file, is_fault ? "" : "sensor.c") == 0 && crash.line == (is_fault ? 0 : 42));
    CHECK(!is_fault || (crash.pc == 0x1234 && crash.status == 0x8200 && crash.address == 0x5678));
}

static void a_lack_of_room_is_fatal_and_says_how_much(void)
{
    static moc_service channel;
    unsigned lacking;
    int end = 0;
    moc_set_fatal_hook(on_fatal);
    switch (setjmp(after_fatal)) {
    case MPI_ERR_NO_MEM:
        break;
    case 0:
        moc_channel_sender(&channel, "samples", 1024, 2, MOC_WHEN_FULL_WAIT);
    default:
        CHECK(!"the run goes on");
    }
    sscanf(printed, "rank 0: \"samples\" does not fit: the setting MOC_MPI_ANNEX lacks %u bytes\n"
                    "rank 0: moc_channel_sender: the service has no room\n%n", &lacking, &end);
    CHECK(end != 0 && lacking > 2048 - 512 && lacking < 2048);
}

static void a_deadline_beyond_32_bits_of_microseconds_is_exact(void)
{
    uint64_t wait = 123456789012345, before = now(NULL), deadline = moc_after(wait);
    CHECK(deadline > before + wait && deadline <= now(NULL) + wait + 1);
}

int main(void)
{
    int status;
    chip.window_bytes = moc_window_bytes(2);
    void *shared = mmap(NULL, 2 * chip.window_bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    chip.shared = (uintptr_t)shared;
    CHECK(moc_report_panic(NULL, "", 0, "") == MPI_ERR_OTHER);
    CHECK(moc_report_panic(&chip, NULL, 0, NULL) == MPI_ERR_OTHER);

    /* A process starts the library once. */
    pid_t first = fork();
    if (first == 0) {
        a_supervisor_that_starts_late_hears(1);
        return 0;
    }
    CHECK(waitpid(first, &status, 0) == first && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    a_supervisor_that_starts_late_hears(0);
    a_lack_of_room_is_fatal_and_says_how_much();
    a_deadline_beyond_32_bits_of_microseconds_is_exact();
    return 0;
}
