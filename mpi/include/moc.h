/* What firmware needs and MPI lacks: start-up on any chip, deadlines, sending from interrupt
 * handlers, surviving a peer's restart, the services and supervision.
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
#define MOC_ERR_UNKNOWN_NAME   0x106 /* No rank offers the service. */
#define MOC_ERR_MISMATCH       0x107 /* The peer has another format, or cannot decode the request. */
#define MOC_ERR_UNANSWERED     0x108 /* The server dropped the call. */
#define MOC_ERR_IMAGE_CUT_SHORT 0x109
#define MOC_ERR_IMAGE_CORRUPT  0x10a /* Or it is no image at all. */
#define MOC_ERR_IMAGE_TOO_LARGE 0x10b
#define MOC_ERR_IMAGE_MISFIT   0x10c /* It is for another board, core or memory map. */
#define MOC_ERR_UNRESPONSIVE   0x10d /* The core has not stopped, or cannot be written. */
#define MOC_ERR_NO_PROGRAM     0x10e /* There is no such image, or a load was not finished. */
#define MOC_ERR_TOO_SLOW       0x10f /* See moc_recv. */

/* ---- Start-up ---- */

#define MOC_HAL_VERSION 1

/* What a moc_dma's `poll` says of a channel's last transfer. */
#define MOC_DMA_DONE   0 /* Every word has landed, and later loads see it. */
#define MOC_DMA_BUSY   1 /* It says so for a bounded time, whatever other cores do. */
#define MOC_DMA_FAILED 2 /* It has ended, and the channel works again at the next start. */

/* There is at most one transfer on each channel. One hardware channel may serve both in turn. */
#define MOC_DMA_CONTROL 0 /* Short transfers, which are waited for on the spot. */
#define MOC_DMA_BULK    1 /* Gets into a user's buffer. Their end must wake this core as a ring does. */

/* This core's DMA engine, which needs the setting MOC_MPI_DMA=1. Words may land in any order, and
 * the library does the cache maintenance. */
typedef struct moc_dma {
    /* The first argument of these callbacks. */
    void *context;
    /* Addresses and lengths are multiples of `align`, a power of two, and at most `longest`. */
    size_t align;
    size_t longest;
    /* Above these lengths the engine beats the CPU. */
    size_t get_above;
    size_t put_above;
    /* Not 0 if the CPU cannot reach other cores' windows and lendable memory at all. */
    int is_only_way;

    /* Memory for the library alone, which the engine reaches. It starts and ends on a multiple of 4,
     * of `align` and of the cache line, and so does `longest`. */
    void *bounce;
    size_t bounce_bytes;

    /* Optional: says 0 for local memory that the engine cannot reach. */
    int (*reaches)(void *context, const void *local, size_t bytes);
    /* Copies from `remote`, which is `peer`'s, to `local`, or for a put the other way. The transfer
     * must see this core's earlier stores. */
    void (*start)(void *context, int channel, int is_put, uint32_t peer, uintptr_t remote,
                  void *local, size_t bytes);
    int (*poll)(void *context, int channel);
    /* Ends a transfer in bounded time, and returns once its last write has landed. */
    void (*stop)(void *context, int channel);
} moc_dma;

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

    /* For the calls of handlers, and moc_wake. `mask` holds off every handler that makes one,
     * and gives what `unmask` needs to put things back. */
    uintptr_t (*mask)(void *context);
    void (*unmask)(void *context, uintptr_t before);

    /* Optional: whole words of RAM that every core can read, and names here. A large message that
     * lies in it takes one copy. A core that restarts must call moc_void_window first. If
     * every core may also write it, the setting MOC_MPI_OPEN=1 gives one-sided calls one copy too.
     * The heap must then lie in it, and there must be no cache that software has to maintain. */
    uintptr_t lendable;
    size_t lendable_bytes;

    /* For a data cache that nothing keeps coherent: its line size, and the operations that write
     * back and that drop the lines which hold a range. Each needs a barrier before and after,
     * as in CMSIS's SCB_CleanDCache_by_Addr and SCB_InvalidateDCache_by_Addr. A core with no such
     * cache saves code and time with the setting MOC_MPI_CACHE=0. */
    size_t cache_line;
    void (*clean)(void *context, uintptr_t address, size_t bytes);
    void (*invalidate)(void *context, uintptr_t address, size_t bytes);

    /* Optional: names the running task, by any number but UINTPTR_MAX. */
    uintptr_t (*task)(void *context);
    /* Optional: shows a warning, or the line that says why the library is about to call abort(). */
    void (*print)(void *context, const char *line);

    /* Optional: with these, `task`, the doorbell and `mask`, any task may call at any time. The lock
     * is a mutex with priority inheritance. The doorbell's handler calls moc_wake, and `mask` holds
     * it off. `sleep` then lasts until `wake` names the running task, or has since its last sleep.
     * `wake` is called by moc_wake, with `mask` in force. */
    void (*lock)(void *context);
    void (*unlock)(void *context);
    void (*wake)(void *context, uintptr_t task);

    /* Optional, and there if its `start` is. */
    moc_dma dma;
} moc_hal;

#define MOC_HAL_INIT .size = sizeof(moc_hal), .version = MOC_HAL_VERSION

/* The least length of a window. */
size_t moc_window_bytes(uint32_t ranks);

/* Takes the place of MPI_Init, at the level MPI_THREAD_MULTIPLE if `hal` has a lock and else at
 * MPI_THREAD_SERIALIZED. `hal` is copied; in a program that the tool builds it is NULL. It waits for
 * every peer, for at most `microseconds`. After MOC_ERR_PEER_ABSENT the library runs all the same,
 * and a late peer joins when it starts. A program that then calls nothing of MPI's links none of it. */
int moc_start(const moc_hal *hal, uint64_t microseconds);

/* Lets the library take memory for non-blocking collectives, graphs, info objects and copies of
 * messages, beyond its own MOC_MPI_WORKSPACE. Pass malloc and free, or their like. They are called
 * only from within other calls. A program that the tool builds has those two from the start. */
int moc_set_allocator(void *(*allocate)(size_t bytes), void (*release)(void *start));

/* Hears of a fatal error or MPI_Abort first. If it returns, the run ends as it would have. */
void moc_set_fatal_hook(void (*hook)(int code, const char *line));

/* ---- Deadlines ---- */

/* A tick of this core's clock. */
typedef uint64_t moc_deadline;

#define MOC_NEVER UINT64_MAX

moc_deadline moc_after(uint64_t microseconds);

/* MPI's calls of the same names, which give up at the deadline. A request that moc_wait gave up on
 * is still active. After a collective that gave up, all members must call moc_recover.
 *
 * Each moc_recv fetches a message from its first byte. If several in a row give up on the same one,
 * the last gives MOC_ERR_TOO_SLOW. The message stays: MPI_Probe gives its length, and MPI_Irecv with
 * moc_wait keeps what it has fetched. */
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

/* Waits until the message of every finished send has been received, and fails if one never will be. */
int moc_flush(moc_deadline deadline);

/* moc_flush for a core that is about to stop for good. It leaves out the messages that fit an
 * envelope, since their receivers can get those afterwards. */
int moc_flush_to_stop(moc_deadline deadline);

/* Does a bounded amount of pending work without waiting, and says whether there was any. */
int moc_progress(void);

/* ---- Interrupts ---- */

/* Call it before any handler may call moc_interrupt_send. */
int moc_enable_interrupt_send(void);

/* A handler may call this, even in the middle of another function. It sends bytes that fit
 * an envelope (64 by default) in MPI_COMM_WORLD, never waits, and returns every error: a full
 * outbox is MPI_ERR_NO_MEM, and too long a message MPI_ERR_COUNT. */
int moc_interrupt_send(const void *buf, size_t bytes, int dest, int tag);

/* For the doorbell's handler, which `mask` holds off. Call it after lowering the doorbell, on this
 * core and never from a thread that runs beside the library. If the moc_hal has a lock, it wakes
 * every task that sleeps in the library. Once a service has been used, it also answers a peer that
 * starts, for which it may call `ring`, `now`, the cache's and the DMA engine's callbacks. Before
 * moc_start, or with no `mask`, it does nothing. */
void moc_wake(void);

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

/* ---- Services ----
 *
 * These are the services of the crate moc-services, as bytes, and need the setting MOC_MPI_ANNEX.
 * A name has 1 to 24 bytes, and a message at most 1024 unless it is a frame or a long one. A Rust
 * peer sees its type's encoding: that of postcard, or for Plain<T> the bytes of T. A message that is
 * longer than either end has declared gives MPI_ERR_TRUNCATE.
 *
 * A `fingerprint` stands for the Rust type, and `moc header` writes it. Ends whose fingerprints
 * differ give MOC_ERR_MISMATCH, and 0 suits any. Declare all that this rank offers before its first
 * send or wait. A declaration that does not fit gives MPI_ERR_NO_MEM, and prints its name and how
 * many bytes are lacking.
 *
 * A pointer to a result may be NULL, unless it is the call's only one or names an event, a call or
 * a frame. A function with `interrupt` in its name is for a handler, like moc_interrupt_send: it
 * never waits, and returns every error. Any other waits for nothing with the deadline moc_after(0).
 *
 * A function that copies a message keeps 1 KiB on the stack for it, and moc_call twice that. */

/* One end of a service. Only the library looks inside. */
typedef struct moc_service { uint64_t opaque[8 + sizeof(void *)]; } moc_service;

/* Waits until one of `choices` has something to take, and gives the index of the first that has.
 * Each is a receiver of any kind, a server, a subscriber, a listener, a log's reader or a
 * supervisor of crashes. The next call that takes from it does not wait: if what was there has been
 * lost meanwhile, that gives MOC_ERR_PEER_RESTARTED. It does not wait for moc_next_event's events. */
int moc_select(moc_service *const choices[], size_t count, size_t *index, moc_deadline deadline);

/* Gives up a listener, a long receiver or a long server, so that nobody waits for it or writes its
 * buffer. It may then be declared again. */
int moc_close(moc_service *service);

/* ---- Channels ---- */

/* What a send does if the channel's room is taken, or nobody receives it yet. */
#define MOC_WHEN_FULL_WAIT   0
#define MOC_WHEN_FULL_REFUSE 1 /* A full channel gives MPI_ERR_NO_MEM. */
#define MOC_WHEN_FULL_DROP   2 /* The message is counted, and the send succeeds. */

/* A channel has room of its own for `reserve` unread messages from each sender. */
int moc_channel_sender_typed(moc_service *channel, const char *name, uint32_t fingerprint,
                             size_t longest, size_t reserve, int when_full);
int moc_channel_receiver_typed(moc_service *channel, const char *name, uint32_t fingerprint,
                               size_t longest);
int moc_channel_send(moc_service *channel, const void *buf, size_t bytes, moc_deadline deadline);
int moc_channel_receive(moc_service *channel, void *buf, size_t room, size_t *bytes, int *source,
                        moc_deadline deadline);

/* Waits until the receiver has taken all that was sent. If it was lost first, that is reported once,
 * as MOC_ERR_PEER_RESTARTED. */
int moc_channel_flush(moc_service *channel, moc_deadline deadline);

/* A full channel gives MPI_ERR_NO_MEM, and an empty one MOC_ERR_TIMED_OUT. */
int moc_channel_interrupt_send(moc_service *channel, const void *buf, size_t bytes);
int moc_channel_interrupt_receive(moc_service *channel, void *buf, size_t room, size_t *bytes,
                                  int *source);

/* The messages that were dropped, and those that a lost receiver was not seen to take. */
int moc_channel_counts(moc_service *channel, uint32_t *dropped, uint32_t *unconfirmed);

/* ---- Calls ---- */

/* A call that a server has taken, until it is answered. */
typedef struct moc_ticket { uint64_t opaque[2]; } moc_ticket;

/* A rank can have `calls` under way at once, 1 to 8. */
int moc_call_client_typed(moc_service *client, const char *name, uint32_t fingerprint,
                          size_t longest_request, size_t calls);
int moc_call_server_typed(moc_service *server, const char *name, uint32_t fingerprint,
                          size_t longest_request, size_t longest_reply, size_t calls);

/* A call that fails with *may_have_run 0 has not run, and never will. */
int moc_call(moc_service *client, const void *request, size_t bytes, void *reply, size_t room,
             size_t *reply_bytes, int *may_have_run, moc_deadline deadline);
int moc_call_next(moc_service *server, void *request, size_t room, size_t *bytes,
                  moc_ticket *ticket, moc_deadline deadline);
int moc_call_reply(moc_service *server, moc_ticket *ticket, const void *reply, size_t bytes);

/* Answers a request that cannot be decoded. Its caller gets MOC_ERR_MISMATCH, and it has not run. */
int moc_call_refuse(moc_service *server, moc_ticket *ticket);

/* ---- Latest values ---- */

int moc_value_publisher_typed(moc_service *value, const char *name, uint32_t fingerprint,
                              size_t longest);
int moc_value_subscriber_typed(moc_service *value, const char *name, uint32_t fingerprint,
                               size_t longest);

/* Replaces the value. It never waits. */
int moc_value_publish(moc_service *value, const void *buf, size_t bytes);
int moc_value_interrupt_publish(moc_service *value, const void *buf, size_t bytes);

/* Waits for a value that this subscriber has not read, and gives the newest. A failure leaves the
 * buffer alone, so with the deadline moc_after(0) the buffer always holds the latest value. */
int moc_value_read(moc_service *value, void *buf, size_t room, size_t *bytes,
                   moc_deadline deadline);

/* The age of the value last read, and whether the boot that published it is still up. The age is
 * never less than the true one, and is UINT64_MAX if nothing bounds it. */
int moc_value_age(moc_service *value, uint64_t *microseconds, int *is_live);

/* ---- The same declarations for plain bytes, with four calls at once ---- */

static inline int moc_channel_sender(moc_service *channel, const char *name, size_t longest,
                                     size_t reserve, int when_full)
{
    return moc_channel_sender_typed(channel, name, 0, longest, reserve, when_full);
}

static inline int moc_channel_receiver(moc_service *channel, const char *name, size_t longest)
{
    return moc_channel_receiver_typed(channel, name, 0, longest);
}

static inline int moc_call_client(moc_service *client, const char *name, size_t longest_request)
{
    return moc_call_client_typed(client, name, 0, longest_request, 4);
}

static inline int moc_call_server(moc_service *server, const char *name, size_t longest_request,
                                  size_t longest_reply)
{
    return moc_call_server_typed(server, name, 0, longest_request, longest_reply, 4);
}

static inline int moc_value_publisher(moc_service *value, const char *name, size_t longest)
{
    return moc_value_publisher_typed(value, name, 0, longest);
}

static inline int moc_value_subscriber(moc_service *value, const char *name, size_t longest)
{
    return moc_value_subscriber_typed(value, name, 0, longest);
}

/* ---- Frames, which are filled and read in place ---- */

/* A frame that is held. `data` starts on a multiple of MOC_MPI_LINE, and is NULL once the frame has
 * been sent, discarded or released. Its moc_service stays where it is until then. */
typedef struct moc_frame {
    void *data;
    size_t bytes; /* A sender may lower it. */
    uint32_t opaque[2];
    void *owner[2];
    int source; /* The rank that sent it, once it has been received. */
} moc_frame;

/* The sender has room, in the setting MOC_MPI_FRAMES, for `reserve` frames of `bytes`, 1 to 32. A
 * longer frame takes the room of several. */
int moc_frame_sender(moc_service *frames, const char *name, uint32_t fingerprint, size_t bytes,
                     size_t reserve);
int moc_frame_receiver(moc_service *frames, const char *name, uint32_t fingerprint);

/* Waits for a receiver, and for room. The frame holds what was there before. */
int moc_frame_reserve(moc_service *frames, size_t bytes, moc_frame *frame, moc_deadline deadline);

/* It waits only if the receiver has been lost since. After a failure the frame is still held. */
int moc_frame_send(moc_frame *frame, moc_deadline deadline);
int moc_frame_discard(moc_frame *frame);

/* Until it is released, the frame is only read, and not even a restart of its sender changes it. */
int moc_frame_receive(moc_service *frames, moc_frame *frame, moc_deadline deadline);
int moc_frame_release(moc_frame *frame);

/* As moc_channel_flush, until every frame has been released. */
int moc_frame_flush(moc_service *frames, moc_deadline deadline);

/* The frames that a lost receiver had not taken. */
int moc_frame_unconfirmed(moc_service *frames, uint32_t *unconfirmed);

/* ---- Long messages and long calls ----
 *
 * They have any length, and go in pieces of `piece` bytes, 8 to 1024, of which four are MOC's own.
 * The other end gets all of one or none. It puts each together in `buffer`, and one that does not
 * fit gives its sender MPI_ERR_TRUNCATE. A message stays there until the next call that waits for
 * one, be that moc_select. What has come by a deadline is kept. */

int moc_long_sender(moc_service *channel, const char *name, uint32_t fingerprint, size_t piece,
                    size_t reserve);
int moc_long_receiver(moc_service *channel, const char *name, uint32_t fingerprint, void *buffer,
                      size_t room);
int moc_long_send(moc_service *channel, const void *buf, size_t bytes, moc_deadline deadline);
int moc_long_receive(moc_service *channel, size_t *bytes, int *source, moc_deadline deadline);
int moc_long_flush(moc_service *channel, moc_deadline deadline);

int moc_long_client(moc_service *client, const char *name, uint32_t fingerprint,
                    size_t request_piece);
int moc_long_server(moc_service *server, const char *name, uint32_t fingerprint, size_t reply_piece,
                    void *buffer, size_t room);

/* As moc_call, but the request and the reply must not overlap. */
int moc_long_call(moc_service *client, const void *request, size_t bytes, void *reply, size_t room,
                  size_t *reply_bytes, int *may_have_run, moc_deadline deadline);

/* A server has one call at a time, and takes no other until it has answered that. */
int moc_long_next(moc_service *server, size_t *bytes, int *source, moc_deadline deadline);

/* A reply of several pieces waits until the caller has asked for the last. It may lie in `buffer`. */
int moc_long_reply(moc_service *server, const void *reply, size_t bytes, moc_deadline deadline);
int moc_long_refuse(moc_service *server);

/* ---- Streams, of which every listener gets every event in order ---- */

/* What a stream does once a listener is its whole reserve behind. */
#define MOC_WHEN_SLOW_WAIT      0
#define MOC_WHEN_SLOW_OVERWRITE 1

/* What comes with an event. */
typedef struct moc_heard {
    int source;
    uint32_t missed;   /* Exactly how many events were overwritten unread, just before it. */
    int has_restarted; /* It is the first since the publisher has restarted. */
} moc_heard;

/* The stream keeps `reserve` events, rounded up to a power of two. */
int moc_stream_publisher(moc_service *stream, const char *name, uint32_t fingerprint,
                         size_t longest, size_t reserve, int when_slow);

/* Each call gives another listener, up to eight, which starts with the oldest event that is kept. */
int moc_stream_listener(moc_service *listener, const char *name, uint32_t fingerprint,
                        size_t longest);
int moc_stream_publish(moc_service *stream, const void *buf, size_t bytes, moc_deadline deadline);
int moc_stream_interrupt_publish(moc_service *stream, const void *buf, size_t bytes);
int moc_stream_next(moc_service *listener, void *buf, size_t room, size_t *bytes, moc_heard *heard,
                    moc_deadline deadline);

/* ---- Logs ---- */

#define MOC_LONGEST_RECORD 1024

/* This rank's log keeps `bytes` of records until they are read, rounded up to a power of two. */
int moc_log_writer(moc_service *log, size_t bytes);
int moc_log_reader(moc_service *logs);

/* It never waits for the reader. A record that finds no room is dropped whole, and counted. */
int moc_log_write(moc_service *log, const void *record, size_t bytes);
int moc_log_interrupt_write(moc_service *log, const void *record, size_t bytes);

/* Takes any rank's next record into `room` of at least MOC_LONGEST_RECORD. With it comes the count
 * that its rank has dropped since the last, and if there is only that, the record is empty. */
int moc_log_read(moc_service *logs, void *record, size_t room, size_t *bytes, int *source,
                 uint32_t *dropped, moc_deadline deadline);

/* In a program that the tool builds: has the tool print a Rust core's record, which is a frame of
 * defmt, and say how many were dropped. */
int moc_print_log(int source, const void *record, size_t bytes, uint32_t dropped);

/* ---- Crash reports ---- */

typedef struct moc_crash {
    int peer;
    int is_halted; /* 0 if the core has been started again since. */
    int is_fault;  /* A fault has the registers, and a panic or a failed assertion the place. */
    uint32_t status;
    uint64_t pc;
    uint64_t address;
    uint32_t line;
    uint32_t column;
    char file[84];
    char message[224]; /* For a fault, its kind. */
} moc_crash;

/* Starts to supervise the other ranks' crashes. Under the tool, those then no longer end the run if
 * this is rank 0. moc_crash_next gives each crash once, as it happens. */
int moc_crash_supervisor(moc_service *crashes);
int moc_crash_next(moc_service *crashes, moc_crash *crash, moc_deadline deadline);

/* The last crash of `rank`, which may be this one. It outlasts resets, as long as that rank leaves
 * the last 256 bytes of its annex free. */
int moc_crash_last(int rank, moc_crash *crash, int *found);

/* The one call of a failed assertion, or of a fault handler: it leaves the report, and rings every
 * core. `hal` may be NULL for that of moc_start. Call it with interrupts masked, and call nothing of
 * MOC's afterwards until the core has been reset. It uses none of the library's state but the
 * moc_hal, and gives MPI_ERR_OTHER unless this core has started with an annex of 268 bytes or more.
 * To report the library's own fatal errors too, call moc_report_panic from moc_set_fatal_hook's hook.
 *
 * In a program that the tool builds, it masks interrupts itself and never returns, and a fault is
 * reported unasked. If rank 0 supervises crashes, so are a failed assert, a call of abort and the
 * library's fatal errors, but not MPI_Abort. */
int moc_report_panic(const moc_hal *hal, const char *file, uint32_t line, const char *message);
int moc_report_fault(const moc_hal *hal, const char *what, uint64_t pc, uint32_t status,
                     uint64_t address);

/* ---- Supervision ---- */

#define MOC_PEER_SILENT 4 /* It has missed its heartbeat, and is cut off. Only an event says so. */

/* Waits until a peer is MOC_PEER_UP, with its APP_VERSION, or RESTARTED, FAILED or SILENT. While one
 * task does, another gets an error from this and from the two moc_expect calls. */
int moc_next_event(int *state, int *peer, uint32_t *version, moc_deadline deadline);

/* Shows that this core is alive. */
int moc_beat(void);

/* Has moc_next_event report, within this time, a peer that has beaten and has stopped. Peers have
 * to beat more than twice as often. */
int moc_expect_heartbeats(uint64_t microseconds);

/* And a peer that goes about this long with no boot that beats. For a core that you stop, give
 * UINT64_MAX. */
int moc_expect_peer(int peer, uint64_t microseconds);

/* This core's control of others. Each callback gives 0 if it has done its job. */
typedef struct moc_cores {
    void *context;
    /* An image must have been made for the same board's name and the same layout. */
    const char *board;
    uint32_t layout;
    /* Gives the addresses that a program for that core may fill. */
    int (*memory)(void *context, uint32_t rank, uint32_t *start, uint32_t *bytes);
    /* Parks the core, stops its DMA, drops its cache and calls moc_void_window for it. */
    int (*stop)(void *context, uint32_t rank);
    int (*load)(void *context, uint32_t rank, uint32_t address, const void *buf, size_t bytes);
    /* Starts the program just loaded at *entry, or with NULL the one that the core had. */
    int (*start)(void *context, uint32_t rank, const uint32_t *entry);
} moc_cores;

/* Parks a core, starts its program again, or replaces that. An image that is refused leaves the
 * core as it was. In a program that the tool builds, `cores` is NULL for the board's own. */
int moc_stop(const moc_cores *cores, int peer);
int moc_reset(const moc_cores *cores, int peer);
int moc_spawn(const moc_cores *cores, int peer, const void *image, size_t bytes);

/* One of the `images` that the tool has built into this program. */
int moc_find_image(const char *name, int peer, const void **image, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
