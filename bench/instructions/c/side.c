/* The work of one rank. Rank 0 sends or calls, and rank 1 receives or serves. */
#include "turns.h"

/* Counts a call, with the passing of its arguments, less its sleeps. */
#define COUNTED(call)                                                                              \
    do {                                                                                           \
        uint32_t slept = asleep[RANK], before = instructions();                                    \
        int code = call;                                                                           \
        uint32_t spent = instructions() - before - 1;                                              \
        total += spent - (asleep[RANK] - slept);                                                   \
        CHECK(code == MPI_SUCCESS);                                                                \
    } while (0)

#define NEVER MOC_NEVER

enum { FRAME = 1920, TABLE = 40000, RECORD = 12 };

static moc_service channel, calls, values, frames, tables, uploads, events, logs;
static uint32_t buffer[TABLE / 4];

static void start(moc_hal *chip)
{
    moc_start(chip, 0);
}

static void declare(uint32_t round)
{
    CHECK(moc_wait_for_peer(1 - RANK, NEVER) == 0);
    if (RANK == 0) {
        CHECK(moc_channel_sender(&channel, "channel", 8, 8, MOC_WHEN_FULL_WAIT) == 0);
        CHECK(moc_call_client(&calls, "call", 8) == 0);
        CHECK(moc_value_publisher(&values, "value", 4) == 0);
        CHECK(moc_frame_sender(&frames, "frames", 0, FRAME, 4) == 0);
        CHECK(moc_long_sender(&tables, "tables", 0, 1024, 4) == 0);
        CHECK(moc_long_client(&uploads, "upload", 0, 1024) == 0);
        CHECK(moc_stream_publisher(&events, "events", 0, 8, 8, MOC_WHEN_SLOW_WAIT) == 0);
        CHECK(moc_log_writer(&logs, 1024) == 0);
    } else {
        CHECK(moc_channel_receiver(&channel, "channel", 8) == 0);
        CHECK(moc_call_server(&calls, "call", 8, 8) == 0);
        CHECK(moc_value_subscriber(&values, "value", 4) == 0);
        CHECK(moc_frame_receiver(&frames, "frames", 0) == 0);
        CHECK(moc_long_receiver(&tables, "tables", 0, buffer, TABLE) == 0);
        CHECK(moc_long_server(&uploads, "upload", 0, 8, buffer, TABLE) == 0);
        CHECK(moc_stream_listener(&events, "events", 0, 8) == 0);
        CHECK(moc_log_reader(&logs) == 0);
    }
}

/* An operation that moves `bytes` from one buffer to the other. */
#define ONE_WAY(name, bytes, send, receive)                                                        \
    static void name(uint32_t round)                                                               \
    {                                                                                              \
        buffer[(bytes) / 4 - 1] = RANK == 0 ? round : ~round;                                      \
        COUNTED(RANK == 0 ? send : receive);                                                       \
        CHECK(buffer[(bytes) / 4 - 1] == round);                                                   \
    }

ONE_WAY(message, 8, moc_channel_send(&channel, buffer, 8, NEVER),
        moc_channel_receive(&channel, buffer, 8, NULL, NULL, NEVER))
ONE_WAY(value, 4, moc_value_publish(&values, buffer, 4),
        moc_value_read(&values, buffer, 4, NULL, NEVER))
ONE_WAY(note, 24, moc_long_send(&tables, buffer, 24, NEVER),
        moc_long_receive(&tables, NULL, NULL, NEVER))
ONE_WAY(table, TABLE, moc_long_send(&tables, buffer, TABLE, NEVER),
        moc_long_receive(&tables, NULL, NULL, NEVER))
ONE_WAY(event, 8, moc_stream_publish(&events, buffer, 8, NEVER),
        moc_stream_next(&events, buffer, 8, NULL, NULL, NEVER))
ONE_WAY(record, RECORD, moc_log_write(&logs, buffer, RECORD),
        moc_log_read(&logs, buffer, MOC_LONGEST_RECORD, NULL, NULL, NULL, NEVER))

static void call(uint32_t round)
{
    uint32_t request[2] = {round}, reply[2];
    moc_ticket ticket;
    if (RANK == 0) {
        COUNTED(moc_call(&calls, request, 8, reply, 8, NULL, NULL, NEVER));
    } else {
        COUNTED(moc_call_next(&calls, reply, 8, NULL, &ticket, NEVER));
        COUNTED(moc_call_reply(&calls, &ticket, reply, 8));
    }
    CHECK(reply[0] == round);
}

static void upload(uint32_t round)
{
    uint32_t reply = round;
    if (RANK == 0) {
        buffer[TABLE / 4 - 1] = round, reply = ~round;
        COUNTED(moc_long_call(&uploads, buffer, TABLE, &reply, 4, NULL, NULL, NEVER));
    } else {
        COUNTED(moc_long_next(&uploads, NULL, NULL, NEVER));
        COUNTED(moc_long_reply(&uploads, &buffer[TABLE / 4 - 1], 4, NEVER));
    }
    CHECK(reply == round);
}

static void frame(uint32_t round)
{
    moc_frame held;
    if (RANK == 0) {
        COUNTED(moc_frame_reserve(&frames, FRAME, &held, NEVER));
        *(uint32_t *)held.data = round;
        COUNTED(moc_frame_send(&held, NEVER));
    } else {
        COUNTED(moc_frame_receive(&frames, &held, NEVER));
        CHECK(held.bytes == FRAME && *(uint32_t *)held.data == round);
        COUNTED(moc_frame_release(&held));
    }
}

static const struct job jobs[] = {
    {"declare", declare},
    {"channel_8", message, 1000, 1},
    {"call_8", call, 1000, 0},
    {"latest_4", value, 1000, 1},
    {"frame_1920", frame, 1000, 1},
    {"long_24", note, 1000, 1},
    {"long_40000", table, 10, 1},
    {"long_call_40000", upload, 10, 0},
    {"stream_8", event, 1000, 1},
    {"log_12", record, 1000, 1},
    {0},
};

const struct side SIDE = {start, jobs};
