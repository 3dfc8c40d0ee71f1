/* What firmware needs and MPI lacks: start-up on any chip, deadlines, sending from interrupt
 * handlers, and surviving a peer's restart.
 *
 * A function that gives an int gives MPI_SUCCESS or an error code. A missed deadline, a full table
 * or a lost peer is simply returned; the caller's own mistakes go to MPI's error handler. */
#ifndef MOC_H
#define MOC_H

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Error codes, which MPI_Error_class and MPI_Error_string know. MPI's calls give them too. */
#define MOC_ERR_TIMED_OUT      0x100 /* Nothing was sent, and no message was consumed. */
#define MOC_ERR_UNCONFIRMED    0x101 /* Timed out, but the message may have arrived, whole. */
#define MOC_ERR_PEER_ABSENT    0x102 /* Timed out, and the peer has not started. */
#define MOC_ERR_PEER_RESTARTED 0x103 /* See moc_acknowledge_restart. */
#define MOC_ERR_PEER_FAILED    0x104 /* It is cut off until it, or this core, restarts. */
#define MOC_ERR_NEEDS_RECOVERY 0x105 /* See moc_recover. */

/* ---- Start-up ---- */

#define MOC_HAL_VERSION 1

/* A chip, as this core sees it. Start from MOC_HAL_INIT, and leave unused fields zero. No callback
 * may call MPI or MOC. */
typedef struct moc_hal {
    uint32_t size;
    uint32_t version;
    /* The first argument of every callback. */
    void *context;
    uint32_t rank;
    uint32_t ranks;

    /* One window for each rank, end to end, aligned to MOC_MPI_LINE (64 by default). Only MOC may
     * write there: keep it out of what start-up code clears. It may hold anything at first. */
    uintptr_t shared;
    /* At least moc_window_bytes(ranks), a multiple of that alignment, and the same on all cores. */
    size_t window_bytes;

    /* A steady count that wraps only at 2^64. */
    uint32_t ticks_per_second;
    uint64_t (*now)(void *context);

    /* Optional, as a pair; without them a waiting core polls. `ring` wakes a core, perhaps this
     * one, and never blocks. `sleep` lasts until a ring that came since the last sleep, or for at
     * most `ticks`, where MOC_NEVER is no limit. It may return early. */
    void (*ring)(void *context, uint32_t rank);
    void (*sleep)(void *context, uint64_t ticks);

    /* For moc_interrupt_send. `mask` holds off every handler that sends, and gives what `unmask`
     * needs to put things back. */
    uintptr_t (*mask)(void *context);
    void (*unmask)(void *context, uintptr_t before);

    /* Optional: whole words of RAM that every core can read, and names here. A large message that
     * lies in it takes one copy. A core that restarts must call moc_void_window first. */
    uintptr_t lendable;
    size_t lendable_bytes;

    /* For a data cache that nothing keeps coherent: its line size, and the operations that write
     * back and that drop the lines which hold a range. Each needs a barrier before and after,
     * as in CMSIS's SCB_CleanDCache_by_Addr and SCB_InvalidateDCache_by_Addr. */
    size_t cache_line;
    void (*clean)(void *context, uintptr_t address, size_t bytes);
    void (*invalidate)(void *context, uintptr_t address, size_t bytes);

    /* Optional: names the running task, for MPI_Is_thread_main. */
    uintptr_t (*task)(void *context);
    /* Optional: shows the one line that says why the library is about to call abort(). */
    void (*print)(void *context, const char *line);
} moc_hal;

#define MOC_HAL_INIT .size = sizeof(moc_hal), .version = MOC_HAL_VERSION

/* The least length of a window. */
size_t moc_window_bytes(uint32_t ranks);

/* Takes the place of MPI_Init, at the level MPI_THREAD_SERIALIZED. `hal` is copied; in a program
 * that the tool builds it is NULL. It waits for every peer, for at most `microseconds`. After
 * MOC_ERR_PEER_ABSENT the library runs all the same, and a late peer joins when it starts. */
int moc_start(const moc_hal *hal, uint64_t microseconds);

/* Hears of a fatal error or MPI_Abort first. If it returns, the run ends as it would have. */
void moc_set_fatal_hook(void (*hook)(int code, const char *line));

/* ---- Deadlines ---- */

/* A tick of this core's clock. */
typedef uint64_t moc_deadline;

#define MOC_NEVER UINT64_MAX

moc_deadline moc_after(uint64_t microseconds);

/* MPI's calls of the same names, which give up at the deadline. A request that moc_wait gave up on
 * is still active. After a collective that gave up, all members must call moc_recover. */
int moc_send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
             moc_deadline deadline);
int moc_recv(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status, moc_deadline deadline);
int moc_wait(MPI_Request *request, MPI_Status *status, moc_deadline deadline);
int moc_barrier(MPI_Comm comm, moc_deadline deadline);
int moc_bcast(void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm,
              moc_deadline deadline);
int moc_allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm, moc_deadline deadline);

/* Waits until the messages of finished sends have left this core's memory, as before a reset. */
int moc_flush(moc_deadline deadline);

/* Does a bounded amount of pending work without waiting, and says whether there was any. */
int moc_progress(void);

/* ---- Interrupts ---- */

/* Call it before any handler may call moc_interrupt_send. */
int moc_enable_interrupt_send(void);

/* The one function that a handler may call, even in the middle of another. It sends bytes that fit
 * an envelope (64 by default) in MPI_COMM_WORLD, never waits, and returns every error: a full
 * outbox is MPI_ERR_NO_MEM, and too long a message MPI_ERR_COUNT. */
int moc_interrupt_send(const void *buf, size_t bytes, int dest, int tag);

/* ---- Peers, by their ranks in MPI_COMM_WORLD ---- */

#define MOC_PEER_ABSENT    0
#define MOC_PEER_UP        1 /* So is one that has halted: only a missed deadline shows that. */
#define MOC_PEER_RESTARTED 2
#define MOC_PEER_FAILED    3

/* `incarnation` may be NULL. It changes at each of the peer's starts, and is 0 if unknown. */
int moc_peer_state(int peer, int *state, uint32_t *incarnation);

/* Gives a peer up: every operation that names it fails. */
int moc_declare_failed(int peer);

/* Waits until a peer is up, or has come back from a restart. */
int moc_wait_for_peer(int peer, moc_deadline deadline);

/* Lets traffic with a restarted peer resume. Nothing from before is delivered. */
int moc_acknowledge_restart(int peer);

/* Gets a communicator's collectives going again. All its members call it. */
int moc_recover(MPI_Comm comm, moc_deadline deadline);

/* Tells peers that the core whose window is here is gone. Call it before that core's RAM is
 * cleared or reloaded, and then write the window's first word back if it is cached. */
void moc_void_window(uintptr_t window);

#ifdef __cplusplus
}
#endif

#endif
