/* moc.h over a port written in C: two Linux processes are the cores, and a signal the interrupt. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"
#include "clock.h"

enum { TICKS = 200, TICK = 1, ECHO = 2 };

static uintptr_t change_mask(int how)
{
    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(how, &alarm, &before);
    return sigismember(&before, SIGALRM);
}

static uintptr_t mask(void *context)
{
    return change_mask(SIG_BLOCK);
}

static void unmask(void *context, uintptr_t before)
{
    change_mask(before ? SIG_BLOCK : SIG_UNBLOCK);
}

static moc_hal chip = {MOC_HAL_INIT, .ranks = 2, .ticks_per_second = 1000000, .now = now,
                       .sleep = doze, .mask = mask, .unmask = unmask};

static moc_deadline soon(void)
{
    return moc_after(60000000);
}

static void tick(int signal)
{
    static int count;
    if (count < TICKS && moc_interrupt_send(&count, sizeof count, 0, TICK) == MPI_SUCCESS)
        count++;
}

/* Rank 1 sends ticks from its handler while it echoes messages. A restarted one recovers first. */
static void work(int restarted)
{
    int number = 1;
    chip.rank = 1;
    CHECK(moc_start(&chip, MOC_NEVER) == MPI_SUCCESS);
    if (restarted) {
        CHECK(moc_recover(WORLD, soon()) == MPI_SUCCESS);
        CHECK(moc_allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, WORLD, soon()) == 0);
    } else {
        CHECK(moc_enable_interrupt_send() == MPI_SUCCESS);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    for (;;) {
        CHECK(moc_recv(&number, 1, MPI_INT, 0, ECHO, WORLD, MPI_STATUS_IGNORE, soon()) == 0);
        MPI_Send(&number, 1, MPI_INT, 0, ECHO, WORLD);
    }
}

/* Forked before this process starts its own kernel, a worker has fresh statics when it is let go. */
static pid_t prepare_worker(int restarted)
{
    pid_t worker = fork();
    CHECK(worker >= 0);
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise(SIGSTOP);
        work(restarted);
    }
    waitpid(worker, NULL, WUNTRACED);
    return worker;
}

static void stop(pid_t worker)
{
    kill(worker, SIGKILL);
    waitpid(worker, NULL, 0);
}

static jmp_buf escape;
static char last_words[256];

static void hook(int code, const char *line)
{
    snprintf(last_words, sizeof last_words, "%s", line);
    longjmp(escape, code);
}

static void a_hal_of_another_version_or_size_is_refused_through_the_hook(void)
{
    static const moc_hal others[] = {
        {.size = sizeof(moc_hal), .version = MOC_HAL_VERSION + 1},
        {.size = offsetof(moc_hal, lock), .version = MOC_HAL_VERSION},
        {.size = sizeof(moc_hal) + sizeof(void *), .version = MOC_HAL_VERSION},
    };
    for (volatile size_t at = 0; at < sizeof others / sizeof *others; at++) {
        last_words[0] = '\0';
        moc_set_fatal_hook(hook);
        if (setjmp(escape) == 0)
            moc_start(&others[at], 0);
        CHECK(strstr(last_words, "moc_start: the moc_hal's size or version is not this library's"));
    }
}

static void without_an_allocator_only_a_datatypes_contents_are_lost(void)
{
    static MPI_Datatype type, old;
    static MPI_Info info;
    int numbers[3], combiner;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_get_envelope(type, &numbers[0], &numbers[1], &numbers[2], &combiner);
    CHECK(combiner == MPI_COMBINER_VECTOR);
    moc_set_fatal_hook(hook);
    if (setjmp(escape) == 0)
        MPI_Type_get_contents(type, 3, 0, 1, numbers, NULL, &old);
    CHECK(strstr(last_words, "kept only after moc_set_allocator"));
    MPI_Type_free(&type);

    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "value");
    MPI_Info_get_valuelen(info, "key", &numbers[0], &numbers[1]);
    CHECK(numbers[0] == 5 && numbers[1]);
    MPI_Info_free(&info);
}

static void a_late_peer_joins(pid_t worker)
{
    int state;
    CHECK(moc_start(&chip, 1000) == MOC_ERR_PEER_ABSENT);
    CHECK(moc_peer_state(1, &state, NULL) == MPI_SUCCESS && state == MOC_PEER_ABSENT);
    kill(worker, SIGCONT);
    CHECK(moc_wait_for_peer(1, soon()) == MPI_SUCCESS);
}

static void a_handlers_messages_keep_their_order_among_other_traffic(void)
{
    for (int count = 0, got; count < TICKS; count++) {
        MPI_Sendrecv(&count, 1, MPI_INT, 1, ECHO, &got, 1, MPI_INT, 1, ECHO, WORLD, MPI_STATUS_IGNORE);
        CHECK(got == count);
        CHECK(moc_recv(&got, 1, MPI_INT, 1, TICK, WORLD, MPI_STATUS_IGNORE, soon()) == 0);
        CHECK(got == count);
    }
}

static void a_restart_is_seen_acknowledged_and_recovered_from(pid_t old, pid_t new)
{
    int state, number = 1;
    uint32_t before, after;
    moc_peer_state(1, &state, &before);
    stop(old);
    moc_void_window(chip.shared + chip.window_bytes);
    kill(new, SIGCONT);
    CHECK(moc_recv(&number, 1, MPI_INT, 1, ECHO, WORLD, NULL, soon()) == MOC_ERR_PEER_RESTARTED);
    CHECK(moc_wait_for_peer(1, soon()) == MPI_SUCCESS);
    moc_peer_state(1, &state, &after);
    CHECK(state == MOC_PEER_RESTARTED && after != before);
    CHECK(moc_barrier(WORLD, soon()) == MOC_ERR_NEEDS_RECOVERY);
    CHECK(moc_acknowledge_restart(1) == MPI_SUCCESS && moc_recover(WORLD, soon()) == MPI_SUCCESS);
    CHECK(moc_allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, WORLD, soon()) == 0);
    CHECK(number == 2);
}

static void a_halted_peer_can_be_given_up(pid_t worker)
{
    int state;
    stop(worker);
    CHECK(moc_bcast(&state, 1, MPI_INT, 1, WORLD, moc_after(1000)) == MOC_ERR_TIMED_OUT);
    CHECK(moc_declare_failed(1) == MPI_SUCCESS);
    CHECK(moc_peer_state(1, &state, NULL) == MPI_SUCCESS && state == MOC_PEER_FAILED);
    CHECK(moc_send(&state, 1, MPI_INT, 1, ECHO, WORLD, soon()) == MOC_ERR_PEER_FAILED);
}

int main(void)
{
    chip.window_bytes = moc_window_bytes(2);
    void *shared = mmap(NULL, 2 * chip.window_bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    chip.shared = (uintptr_t)shared;
    pid_t first = prepare_worker(0), second = prepare_worker(1);

    a_hal_of_another_version_or_size_is_refused_through_the_hook();
    a_late_peer_joins(first);
    without_an_allocator_only_a_datatypes_contents_are_lost();
    a_handlers_messages_keep_their_order_among_other_traffic();
    a_restart_is_seen_acknowledged_and_recovered_from(first, second);
    a_halted_peer_can_be_given_up(second);
    return 0;
}
