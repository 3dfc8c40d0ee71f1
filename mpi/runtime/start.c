/* What picolibc needs of a system, on the tool's bare-metal boards. A program may replace any of
 * the weak functions. Files are in files.c.
 *
 * Time counts from the chip's start, and all of it is user time. A struct rusage has only the two
 * times. sysconf gives the page size, the heap's pages in all and those never used, one processor,
 * _SC_CLK_TCK and _SC_OPEN_MAX. gethostname gives "moc", and getpid the core's number plus 1. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#include "core.h"
#include "runtime.h"

/* From the board's linker script. */
extern char _moc_heap_start[], _moc_heap_end[];
extern char _moc_tls_start[], _moc_tls_data_end[], _moc_tls_end[];

void __libc_init_array(void);
int __real_main(int argc, char **argv, char **environment);

struct stream {
    FILE file;
    unsigned char number, at, len;
    char bytes[128];
};

/* The streams that have been written to, by their numbers less 1. */
static FILE *written[2];

static int flush(FILE *file)
{
    struct stream *stream = (struct stream *)file;
    if (stream != NULL && stream->len != 0) {
        moc_rt_write(stream->number, stream->bytes, stream->len);
        stream->len = 0;
    }
    return 0;
}

static int put(char byte, FILE *file)
{
    struct stream *stream = (struct stream *)file;
    written[stream->number - 1] = file;
    stream->bytes[stream->len++] = byte;
    if (byte == '\n' || stream->len == sizeof stream->bytes)
        flush(file);
    return (unsigned char)byte;
}

static int get(FILE *file)
{
    struct stream *stream = (struct stream *)file;
    if (stream->at == stream->len) {
        stream->len = moc_rt_read(stream->bytes, sizeof stream->bytes);
        stream->at = 0;
    }
    return stream->len == 0 ? _FDEV_EOF : (unsigned char)stream->bytes[stream->at++];
}

/* Each is an object of its own, so that a program links only those that it names. */
static struct stream input = {.file = FDEV_SETUP_STREAM(NULL, get, NULL, _FDEV_SETUP_READ), .number = 0};
static struct stream output = {.file = FDEV_SETUP_STREAM(put, NULL, flush, _FDEV_SETUP_WRITE), .number = 1};
static struct stream errors = {.file = FDEV_SETUP_STREAM(put, NULL, flush, _FDEV_SETUP_WRITE), .number = 2};

FILE *const stdin = &input.file;
FILE *const stdout = &output.file;
FILE *const stderr = &errors.file;

const struct moc_files *moc_files;

/* picolibc's own follows a null pointer, which C says means every stream. */
int __real_fflush(FILE *file);

int __wrap_fflush(FILE *file)
{
    if (file != NULL)
        return __real_fflush(file);
    return flush(written[0]) | flush(written[1]) | (moc_files != NULL ? moc_files->flush() : 0);
}

void _exit(int status)
{
    __wrap_fflush(NULL);
    moc_rt_exit(status);
}

WEAK void *sbrk(ptrdiff_t more)
{
    static char *end = _moc_heap_start;
    if (more > _moc_heap_end - end || more < _moc_heap_start - end)
        return (void *)(intptr_t)fail(ENOMEM);
    end += more;
    return end - more;
}

#ifdef __arm__
uintptr_t moc_thread_pointer;

/* Its callers count on every other register. */
__attribute__((naked)) void *__aeabi_read_tp(void)
{
    __asm__("ldr r0, =moc_thread_pointer\nldr r0, [r0]\nbx lr\n.ltorg");
}
#endif

/* The board's start-up code calls this in place of main. */
void __wrap_main(void)
{
    /* These last as long as the program, since this function never returns. */
    char *variables = __builtin_alloca_with_align(_moc_tls_end - _moc_tls_start + 1, 512);
    memset(variables, 0, _moc_tls_end - _moc_tls_start);
    memcpy(variables, _moc_tls_start, _moc_tls_data_end - _moc_tls_start);
    use_thread_variables(variables);

    size_t len;
    const char *line = moc_rt_command_line(&len);
    int argc = 0;
    for (size_t at = 0; at < len; at++)
        argc += line[at] == '\0';
    char words[len], *argv[argc + 1], *word = memcpy(words, line, len);
    for (int index = 0; index < argc; index++, word += strlen(word) + 1)
        argv[index] = word;
    argv[argc] = NULL;

    __libc_init_array();
    exit(__real_main(argc, argv, &argv[argc]));
}

WEAK ssize_t write(int file, const void *bytes, size_t len)
{
    if (file != 1 && file != 2)
        return moc_files != NULL ? moc_files->write(file, bytes, len) : fail(EBADF);
    moc_rt_write(file, bytes, len);
    return len;
}

WEAK ssize_t read(int file, void *bytes, size_t len)
{
    if (file != 0)
        return moc_files != NULL ? moc_files->read(file, bytes, len) : fail(EBADF);
    return moc_rt_read(bytes, len);
}

WEAK int isatty(int file) { return 0; }
WEAK int gethostname(char *name, size_t len) { return strlcpy(name, "moc", len) < len ? 0 : fail(ENAMETOOLONG); }
WEAK pid_t getpid(void) { return OWN_RANK + 1; }
WEAK int kill(pid_t process, int signal) { _exit(128 + signal); }

/* A rank's machine is its one core and its heap. */
WEAK long sysconf(int name)
{
    switch (name) {
    case _SC_PAGESIZE:
        return getpagesize();
    case _SC_PHYS_PAGES:
        return (_moc_heap_end - _moc_heap_start) / getpagesize();
    case _SC_AVPHYS_PAGES:
        return (_moc_heap_end - (char *)sbrk(0)) / getpagesize();
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
        return 1;
    case _SC_CLK_TCK:
        return CLOCKS_PER_SEC;
    case _SC_OPEN_MAX:
        return MOC_DESCRIPTORS;
    default:
        return fail(EINVAL);
    }
}

/* picolibc asks whether these exist. Code this high in a 64-bit space cannot hold the null answer. */
WEAK void _init(void) {}
WEAK void _fini(void) {}
void moc_rt_no_exit_functions(void) {}
WEAK int getentropy(void *bytes, size_t len) { return fail(ENOSYS); }

/* Time counts from the chip's start. */
WEAK int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    uint64_t now = moc_rt_microseconds();
    *time = (struct timeval){.tv_sec = now / 1000000, .tv_usec = now % 1000000};
    return 0;
}

WEAK int clock_gettime(clockid_t clock, struct timespec *time)
{
    uint64_t now = moc_rt_microseconds();
    *time = (struct timespec){.tv_sec = now / 1000000, .tv_nsec = now % 1000000 * 1000};
    return 0;
}

WEAK int clock_getres(clockid_t clock, struct timespec *step)
{
    if (step != NULL)
        *step = (struct timespec){.tv_nsec = 1000};
    return 0;
}

/* A rank has its core to itself, so all time is the program's. */
WEAK int getrusage(int who, struct rusage *usage)
{
    *usage = (struct rusage){0};
    if (who == RUSAGE_SELF)
        return gettimeofday(&usage->ru_utime, NULL);
    return who == RUSAGE_CHILDREN ? 0 : fail(EINVAL);
}

WEAK clock_t times(struct tms *spent)
{
    *spent = (struct tms){.tms_utime = moc_rt_microseconds() / (1000000 / CLOCKS_PER_SEC)};
    return spent->tms_utime;
}

WEAK int usleep(useconds_t microseconds)
{
    moc_rt_sleep(microseconds);
    return 0;
}

WEAK unsigned sleep(unsigned seconds)
{
    moc_rt_sleep(seconds * UINT64_C(1000000));
    return 0;
}

WEAK int nanosleep(const struct timespec *time, struct timespec *left)
{
    moc_rt_sleep(time->tv_sec * UINT64_C(1000000) + (time->tv_nsec + 999) / 1000);
    return 0;
}
