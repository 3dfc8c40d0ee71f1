/* A lock among the ranks of a run, for the host's files. The emulator has one errno for all cores,
 * and neither exclusive creation nor appending. The ranks may share no memory, so this is Lamport's
 * bakery in a file of the run's own folder. None of its calls fails, so none changes that errno. */
#include <semihost.h>
#include <stdbool.h>

#include "core.h"
#include "runtime.h"

#define NAME "turns"

/* A rank's word in the file is one of these, or else its ticket. */
enum { IDLE, CHOOSING };

enum { MOST_RANKS = 32 };

static int handle, depth;
static bool is_made;
static uintptr_t status_before;

static void show(uint32_t word)
{
    sys_semihost_seek(handle, OWN_RANK * sizeof word);
    sys_semihost_write(handle, &word, sizeof word);
}

/* The emulator makes one call at a time, so these are the words of one moment. */
static void look(uint32_t words[MOST_RANKS])
{
    sys_semihost_seek(handle, 0);
    sys_semihost_read(handle, words, MOST_RANKS * sizeof *words);
}

int moc_take_turn(void)
{
    /* The first use of the clock starts the kernel, which must not happen under the mask. */
    if (!is_made)
        moc_rt_microseconds();

    /* A handler must not come between, nor a supervisor's stop, which would leave the lock taken. */
    uintptr_t status = mask_interrupts();
    if (depth++ != 0)
        return 0;
    status_before = status;
    if (!is_made)
        is_made = sys_semihost_close(sys_semihost_open(NAME, SH_OPEN_A)) == 0;
    handle = sys_semihost_open(NAME, SH_OPEN_R_PLUS);

    uint32_t words[MOST_RANKS] = {IDLE}, ticket = CHOOSING + 1;
    show(CHOOSING);
    look(words);
    for (unsigned rank = 0; rank < MOST_RANKS; rank++)
        if (words[rank] >= ticket)
            ticket = words[rank] + 1;
    show(ticket);
    look(words);
    for (unsigned rank = 0; rank < MOST_RANKS; rank++)
        while (words[rank] != IDLE && words[rank] < ticket + (rank < OWN_RANK)) {
            /* Spinning would keep the rank whose turn it is from the host's processors. */
            moc_rt_pause(100);
            look(words);
        }
    return 0;
}

void moc_end_turn(const int *turn)
{
    if (--depth != 0)
        return;
    show(IDLE);
    sys_semihost_close(handle);
    restore_interrupts(status_before);
}
