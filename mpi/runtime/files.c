/* The host's files, through semihosting. A program may replace any of the weak functions.
 * Whatever may set the emulator's errno does so in a turn. Reads and writes never set it.
 *
 * Relative paths start from the folder in which the run was started. exit flushes open streams. A
 * program that opens no file links none of this. These are the limits:
 *
 * - A rank can have 29 files open. On virt-rv32, a position is below 2 GiB.
 * - stat gives only the length, and whether the file is a folder. Folders cannot be made or listed,
 *   and open ignores its permissions.
 * - O_EXCL and appending are atomic among the ranks of a run, but not against other processes.
 * - Semihosting gives no cause for a failed read or write, so errno is EIO, or EISDIR for a folder.
 *   A read has failed if it gets nothing before the file's length. A pipe or a device has no
 *   length, so there such a read means the end. */
#include <fcntl.h>
#include <limits.h>
#include <semihost.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime.h"

/* The emulator runs in the run's temporary folder, where this links to the tool's current one. */
#define CURRENT "current/"

#define FIRST 3

/* Semihosting's handles are never 0. It cannot tell a file's position, so that is kept here. */
static struct file {
    int handle, flags;
    off_t at;
    bool is_folder;
} files[MOC_DESCRIPTORS - FIRST];

/* picolibc keeps no list of its streams, and exit has to flush them. */
static FILE *streams[MOC_DESCRIPTORS];

/* The host is Linux, whose numbers are picolibc's only up to ERANGE. */
static int fail_as_host(void)
{
    int cause = sys_semihost_errno();
    switch (cause) {
    case 36:
        return fail(ENAMETOOLONG);
    case 39:
        return fail(ENOTEMPTY);
    case 40:
        return fail(ELOOP);
    default:
        return fail(cause > 0 && cause <= ERANGE ? cause : EIO);
    }
}

/* Declares `name` as the emulator's path for `path`, with room for two more letters. */
#define HOST_PATH(name, path) \
    char name[sizeof CURRENT + strlen(path) + 2]; \
    strcat(strcpy(name, path[0] == '/' || path[0] == '\0' ? "" : CURRENT), path)

static struct file *find(int number)
{
    if (number >= FIRST && number < MOC_DESCRIPTORS && files[number - FIRST].handle != 0)
        return &files[number - FIRST];
    errno = EBADF;
    return NULL;
}

static off_t length(int handle)
{
    TAKE_TURN;
    off_t len = (intptr_t)sys_semihost_flen(handle);
    return len < 0 ? fail(EOVERFLOW) : len;
}

WEAK off_t lseek(int number, off_t offset, int whence)
{
    struct file *file = find(number);
    if (file == NULL)
        return fail(number >= 0 && number < FIRST ? ESPIPE : EBADF);
    if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END)
        return fail(EINVAL);
    TAKE_TURN;
    off_t from = whence == SEEK_END ? length(file->handle) : whence == SEEK_CUR ? file->at : 0;
    if (from < 0 || __builtin_add_overflow(from, offset, &offset))
        return fail(EOVERFLOW);
    if (offset < 0)
        return fail(EINVAL);
    return sys_semihost_seek(file->handle, offset) < 0 ? fail_as_host() : (file->at = offset);
}

/* Semihosting gives no bytes both at a file's end and for a failure, so the length has to tell. */
static bool has_more(const struct file *file)
{
    int cause = errno;
    off_t len = length(file->handle);
    errno = cause;
    /* Linux says of each file in /sys that it has one page, and most have less. */
    return file->at < len && (len != 4096 || file->at == 0);
}

static ssize_t read_here(struct file *file, void *bytes, size_t len)
{
    if (file == NULL || (file->flags & O_ACCMODE) == O_WRONLY)
        return fail(EBADF);
    if (file->is_folder)
        return fail(EISDIR);
    size_t left = sys_semihost_read(file->handle, bytes, len);
    if (len != 0 && left >= len) {
        if (!has_more(file))
            return 0;
        /* It may only just have grown. */
        left = sys_semihost_read(file->handle, bytes, len);
        if (left >= len)
            return fail(EIO);
    }
    file->at += len - left;
    return len - left;
}

static bool has_read_failed;

static ssize_t read_file(int number, void *bytes, size_t len)
{
    ssize_t count = read_here(find(number), bytes, len);
    has_read_failed = count < 0;
    return count;
}

static ssize_t write_here(struct file *file, const void *bytes, size_t len)
{
    size_t left = sys_semihost_write(file->handle, bytes, len);
    if (len != 0 && left >= len)
        return fail(EIO);
    file->at += len - left;
    return len - left;
}

static ssize_t write_file(int number, const void *bytes, size_t len)
{
    struct file *file = find(number);
    if (file == NULL || (file->flags & O_ACCMODE) == O_RDONLY)
        return fail(EBADF);
    if (!(file->flags & O_APPEND))
        return write_here(file, bytes, len);
    /* Not every QEMU appends. A pipe has no end to seek, and needs none. */
    TAKE_TURN;
    lseek(number, 0, SEEK_END);
    return write_here(file, bytes, len);
}

static int flush_streams(void)
{
    int result = 0;
    for (int index = 0; index < MOC_DESCRIPTORS; index++)
        if (streams[index] != NULL && fflush(streams[index]) != 0)
            result = EOF;
    return result;
}

static bool can_open(const char *name, int mode)
{
    int handle = sys_semihost_open(name, mode);
    return handle != -1 && sys_semihost_close(handle) == 0;
}

/* `name` has room for two more letters. */
static bool is_folder(char *name)
{
    return can_open(strcat(name, "/."), SH_OPEN_R);
}

/* Unlike a trial to open it, this takes no permission. */
static bool exists(const char *name)
{
    return sys_semihost_rename(name, name) == 0;
}

/* Semihosting has only fopen's modes, so other flags take a trial first. */
static int open_on_host(char *name, int flags)
{
    TAKE_TURN;
    static const struct moc_files calls = {read_file, write_file, flush_streams};
    moc_files = &calls;
    int number = FIRST;
    while (number < MOC_DESCRIPTORS && files[number - FIRST].handle != 0)
        number++;
    if (number == MOC_DESCRIPTORS)
        return fail(EMFILE);

    bool creates = flags & O_CREAT, reads = (flags & O_ACCMODE) != O_WRONLY;
    if (creates && flags & O_EXCL && (exists(name) || can_open(name, SH_OPEN_R)))
        return fail(EEXIST);
    if (!creates && flags & (O_TRUNC | O_APPEND) && !can_open(name, SH_OPEN_R))
        return fail_as_host();
    int mode = (flags & O_ACCMODE) == O_RDONLY ? SH_OPEN_R : SH_OPEN_R_PLUS;
    if (flags & O_TRUNC)
        mode = reads ? SH_OPEN_W_PLUS : SH_OPEN_W;
    else if (flags & O_APPEND)
        mode = reads ? SH_OPEN_A_PLUS : SH_OPEN_A;
    else if (creates && !can_open(name, SH_OPEN_R) && !can_open(name, SH_OPEN_A))
        return fail_as_host();

    int handle = sys_semihost_open(name, mode);
    if (handle == -1)
        return fail_as_host();
    files[number - FIRST] = (struct file){.handle = handle, .flags = flags};
    files[number - FIRST].is_folder = mode == SH_OPEN_R && is_folder(name);
    return number;
}

WEAK int open(const char *path, int flags, ...)
{
    HOST_PATH(name, path);
    return open_on_host(name, flags);
}

WEAK int close(int number)
{
    struct file *file = find(number);
    if (file == NULL)
        return -1;
    TAKE_TURN;
    int handle = file->handle;
    file->handle = 0;
    return sys_semihost_close(handle) == 0 ? 0 : fail_as_host();
}

WEAK int unlink(const char *path)
{
    HOST_PATH(name, path);
    TAKE_TURN;
    return sys_semihost_remove(name) == 0 ? 0 : fail_as_host();
}

WEAK int rename(const char *old_path, const char *new_path)
{
    HOST_PATH(old_name, old_path);
    HOST_PATH(new_name, new_path);
    TAKE_TURN;
    return sys_semihost_rename(old_name, new_name) == 0 ? 0 : fail_as_host();
}

/* Only a file's kind and length can be known. */
static int describe(int handle, struct stat *status)
{
    *status = (struct stat){.st_mode = S_IFREG | 0666, .st_nlink = 1, .st_blksize = BUFSIZ};
    status->st_size = length(handle);
    return status->st_size < 0 ? -1 : 0;
}

WEAK int fstat(int number, struct stat *status)
{
    if (number >= 0 && number < FIRST) {
        *status = (struct stat){.st_mode = S_IFIFO | 0600};
        return 0;
    }
    struct file *file = find(number);
    return file == NULL ? -1 : describe(file->handle, status);
}

WEAK int stat(const char *restrict path, struct stat *restrict status)
{
    HOST_PATH(name, path);
    TAKE_TURN;
    int handle = sys_semihost_open(name, SH_OPEN_R);
    if (handle == -1)
        return fail_as_host();
    int result = describe(handle, status);
    sys_semihost_close(handle);
    if (is_folder(name))
        status->st_mode = S_IFDIR | 0777;
    return result;
}

WEAK int access(const char *path, int wanted)
{
    struct stat status;
    TAKE_TURN;
    if (stat(path, &status) != 0)
        return -1;
    HOST_PATH(name, path);
    bool is_tried = wanted & W_OK && S_ISREG(status.st_mode);
    return !is_tried || can_open(name, SH_OPEN_R_PLUS) ? 0 : fail_as_host();
}

static void spell(char *digits, int count, unsigned number)
{
    for (; count-- > 0; number /= 10)
        digits[count] = '0' + number % 10;
}

/* picolibc's own, which tmpnam calls too, would give every rank the same name. */
char *__wrap_mktemp(char *pattern)
{
    static unsigned given;
    size_t len = strlen(pattern);
    int cause = len >= 6 && strcmp(&pattern[len - 6], "XXXXXX") == 0 ? EEXIST : EINVAL;
    for (int tries = 0; cause == EEXIST && tries < 10000; tries++) {
        spell(&pattern[len - 6], 6, OWN_RANK * 10000 + given++ % 10000);
        if (access(pattern, F_OK) != 0)
            cause = errno;
    }
    errno = cause;
    return cause == ENOENT ? pattern : NULL;
}

/* This one lies in the run's folder, since the current one may be read-only. */
WEAK FILE *tmpfile(void)
{
    char name[] = "file-..";
    spell(&name[5], 2, OWN_RANK);
    TAKE_TURN;
    int number = open_on_host(name, O_RDWR | O_CREAT | O_TRUNC);
    if (number == -1)
        return NULL;
    sys_semihost_remove(name);
    FILE *stream = fdopen(number, "w+");
    if (stream == NULL)
        close(number);
    return stream;
}

static FILE **place_of(FILE *stream)
{
    for (int index = 0; index < MOC_DESCRIPTORS; index++)
        if (streams[index] == stream)
            return &streams[index];
    return NULL;
}

/* picolibc 1.8 takes a failed read for the end of the file. */
static int (*get_buffered)(FILE *stream);

static int get_or_fail(FILE *stream)
{
    has_read_failed = false;
    int byte = get_buffered(stream);
    return byte == _FDEV_EOF && has_read_failed ? _FDEV_ERR : byte;
}

/* fopen calls this too. */
FILE *__real_fdopen(int number, const char *mode);

FILE *__wrap_fdopen(int number, const char *mode)
{
    FILE **place = place_of(NULL);
    if (place == NULL) {
        errno = EMFILE;
        return NULL;
    }
    FILE *stream = *place = __real_fdopen(number, mode);
    if (stream != NULL && stream->get != NULL) {
        get_buffered = stream->get;
        stream->get = get_or_fail;
    }
    return stream;
}

int __real_fclose(FILE *stream);

int __wrap_fclose(FILE *stream)
{
    FILE **place = place_of(stream);
    if (place != NULL)
        *place = NULL;
    return __real_fclose(stream);
}

/* picolibc 1.8's positions overlook a byte that ungetc or fscanf has put back. */
off_t __real_ftello(FILE *stream);
int __real_fseeko(FILE *stream, off_t offset, int whence);

off_t __wrap_ftello(FILE *stream)
{
    __ungetc_t put_back = stream->unget;
    stream->unget = 0;
    off_t at = __real_ftello(stream);
    stream->unget = put_back;
    return at - (at > 0 && put_back != 0);
}

int __wrap_fseeko(FILE *stream, off_t offset, int whence)
{
    __ungetc_t put_back = stream->unget;
    stream->unget = 0;
    int result = __real_fseeko(stream, offset - (whence == SEEK_CUR && put_back != 0), whence);
    if (result != 0)
        stream->unget = put_back;
    return result;
}

long __wrap_ftell(FILE *stream) { return __wrap_ftello(stream); }
int __wrap_fseek(FILE *stream, long offset, int whence) { return __wrap_fseeko(stream, offset, whence); }
