/* The C core, with the header that `moc header` writes from src/types.rs. */
#include "../../../../mpi/check.h"
#include "header.h"

#define NEVER MOC_NEVER

/* As in src/types.rs. */
static const All all = {
    .small = {UINT8_MAX, INT8_MIN, UINT16_MAX, INT16_MIN},
    .large = {UINT32_MAX, INT32_MIN, UINT64_MAX, INT64_MIN},
    .float_ = 1.5f,
    .double_ = -0.1,
    .letters = {'a', 0xe9, 0x20ac, 0x1f600},
    .name = MOC_TEXT("naïve\0€"),
    .blob = {3, {0, 128, 255}},
    .events = {5, {
        {.tag = Event_Idle},
        {Event_Fault, {.Fault = {7, -300}}},
        {Event_Moved, {.Moved = {.x = -2, .struct_ = true}}},
        {Event_Both, {.Both = {Mode_Auto, 0xdf}}},
        {Event_Row, {.Row = {127, 128}}},
    }},
    .grid = {{1, 2}, {3, 4}},
    .end = {{.is_some = false}, {true, 900}},
    .outcome = {All_outcome_Err, {.Err = Mode_Auto}},
    .sample = {UINT64_C(1) << 40, {-1, 0, 1}, 300},
    .pairs = {{1, 2}, {-70000, INT32_MAX}},
    .gru00f6u00dfe = {3, 4},
    .ticks = {2},
};

static Swap_end swap;
static Greet_end greet;
static Add_end add;
static Upload_end upload;
static Decodes_end decodes;
static Halve_end halve;
static Measure_end measure;
static OldTune_end tune;
static OldGain_end gain;
static Event_end events;
static Tick_end done;
static Sample_end samples, echo;
static Level_end level;
static Mode_end modes;
static Table_end table;
static Sound_end sound;

static uint8_t buffer[6000];

static void declare(void)
{
    static char text[16];
    CHECK(!Swap_client(&swap) && !Greet_client(&greet) && !Add_client(&add) && !OldTune_client(&tune));
    CHECK(!Upload_client(&upload) && !Decodes_client(&decodes));
    CHECK(!Halve_server(&halve) && !Measure_server(&measure, text, sizeof text));
    CHECK(!OldGain_sender(&gain, "gain", 1, MOC_WHEN_FULL_WAIT));
    CHECK(!Event_sender(&events, "events", 1, MOC_WHEN_FULL_WAIT));
    CHECK(!Tick_sender(&done, "done", 1, MOC_WHEN_FULL_WAIT));
    CHECK(!Sample_receiver(&samples, "samples") && !Sample_frame_receiver(&echo, "echo"));
    CHECK(!Level_publisher(&level, "level") && !Mode_listener(&modes, "modes"));
    CHECK(!Table_long_sender(&table, "table", 8, 2) && !Sound_frame_sender(&sound, "sound", 3, 1));
}

static void a_changed_type_is_a_mismatch(void)
{
    OldGain old = {900};
    int ran = 1;
    CHECK(OldTune_call(&tune, &old, NULL, &ran, NEVER) == MOC_ERR_MISMATCH && !ran);
    CHECK(OldGain_send(&gain, &old, NEVER) == MOC_ERR_MISMATCH);
}

static void every_shape_goes_to_rust_and_comes_back(void)
{
    /* Statics have zeros for padding. */
    static All reply;
    CHECK(Swap_call(&swap, &all, &reply, NULL, NEVER) == 0 && reply.outcome.tag == All_outcome_Ok);
    reply.outcome = all.outcome;
    CHECK(memcmp(&reply, &all, sizeof all) == 0);

    Greet_reply greeting;
    CHECK(Greet_call(&greet, NULL, &greeting, NULL, NEVER) == 0 && !strcmp(greeting.text, "grüß"));
    CHECK(sizeof greeting.text == 201);

    Add_request terms = {{40, 2}};
    Add_reply sum;
    CHECK(Add_call(&add, &terms, &sum, NULL, NEVER) == 0 && sum.is_some && sum.value == 42);

    static uint8_t ramp[4000];
    for (size_t at = 0; at < sizeof ramp; at++)
        ramp[at] = (uint8_t)at;
    Table whole = {MOC_TEXT("ramp"), {sizeof ramp, ramp}}, rest;
    CHECK(Upload_call(&upload, &whole, &rest, buffer, 4000, NULL, NEVER) == MPI_ERR_TRUNCATE);
    CHECK(Upload_call(&upload, &whole, &rest, buffer, sizeof buffer, NULL, NEVER) == 0);
    CHECK(rest.name.len == 4 && !memcmp(rest.name.text, "rest", 4));
    CHECK(rest.bytes.len == 1000 && !memcmp(rest.bytes.items, ramp + 3000, 1000));
}

static void c_serves_calls(void)
{
    Halve_request number;
    moc_ticket ticket;
    CHECK(Halve_next(&halve, &number, &ticket, NEVER) == 0 && number == 900);
    CHECK(Halve_answer(&halve, &ticket, &(Mode){2}) == MPI_ERR_ARG);
    CHECK(Halve_answer(&halve, &ticket, &(Mode){Mode_Auto}) == 0);

    moc_str word;
    CHECK(Measure_next(&measure, &word, NULL, NEVER) == 0 && !memcmp(word.text, "zwölf", 6));
    CHECK(Measure_answer(&measure, &(uint32_t){word.len}, buffer, sizeof buffer, NEVER) == 0);
}

static void each_service_carries_its_type(void)
{
    Sample sample;
    Mode mode;
    CHECK(Event_send(&events, &(Event){Event_Fault, {.Fault = {1, INT64_MAX}}}, NEVER) == 0);
    CHECK(Sample_receive(&samples, &sample, NULL, NEVER) == 0);
    CHECK(!memcmp(&sample, &all.sample, sizeof sample));
    CHECK(Level_publish(&level, &(Level){40000}) == 0);
    CHECK(Mode_stream_next(&modes, &mode, NULL, NEVER) == 0 && mode == Mode_Auto);
    Table tiny = {{0, NULL}, {1, (const uint8_t[]){9}}};
    CHECK(Table_long_send(&table, &tiny, buffer, sizeof buffer, NEVER) == 0);

    moc_frame frame;
    Sound *filled;
    const Sample *heard;
    size_t len;
    CHECK(Sound_frame_reserve(&sound, 3, &frame, &filled, NEVER) == 0);
    filled[0] = -1, filled[1] = 2, filled[2] = -3;
    CHECK(moc_frame_send(&frame, NEVER) == 0);
    CHECK(Sample_frame_receive(&echo, &frame, &heard, &len, NEVER) == 0 && len == 2);
    CHECK(heard[1].class_ == 300 && moc_frame_release(&frame) == 0);
}

static void a_value_that_rust_cannot_hold_is_not_encoded(void)
{
    All bad[] = {all, all, all, all, all};
    bad[0].name.len = 13;
    bad[1].name.text[2] = (char)0xff;
    bad[2].events.len = SIZE_MAX;
    bad[3].events.items[4].tag = 5;
    bad[4].letters[0] = 0xd800;
    for (size_t at = 0; at < sizeof bad / sizeof *bad; at++)
        CHECK(All_encode(&bad[at], buffer, sizeof buffer, NULL) == MPI_ERR_ARG);
}

/* The copy is of the exact length, for a sanitizer to see any read beyond it. */
static bool both_decode(const uint8_t *bytes, size_t len)
{
    static uint8_t room[All_LONGEST + 16];
    uint8_t *copy = memcpy(malloc(len + (len == 0)), bytes, len);
    bool in_rust;
    All value;
    CHECK(Decodes_call(&decodes, &(moc_bytes){len, copy}, &in_rust, room, sizeof room, NULL, NEVER) == 0);
    CHECK(in_rust == (All_decode(&value, copy, len) == 0));
    free(copy);
    return in_rust;
}

static void c_refuses_exactly_the_bytes_that_rust_does(void)
{
    static const uint8_t changes[] = {0, 1, 2, 4, 6, 0x10, 0x7f, 0x80, 0xc0, 0xed, 0xf5, 0xff};
    size_t len, accepted = 0;
    CHECK(All_encode(&all, buffer, sizeof buffer, &len) == 0 && both_decode(buffer, len));
    CHECK(!both_decode(buffer, len + 1));
    for (size_t at = 0; at < len; at++) {
        uint8_t before = buffer[at];
        CHECK(!both_decode(buffer, at));
        CHECK(All_encode(&all, buffer + len, at, NULL) == MPI_ERR_TRUNCATE);
        for (size_t change = 0; change < sizeof changes; change++) {
            buffer[at] = changes[change];
            accepted += both_decode(buffer, len);
        }
        buffer[at] = before;
    }
    CHECK(accepted > len && accepted < len * sizeof changes / 2);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    declare();
    a_changed_type_is_a_mismatch();
    every_shape_goes_to_rust_and_comes_back();
    c_serves_calls();
    each_service_carries_its_type();
    a_value_that_rust_cannot_hold_is_not_encoded();
    c_refuses_exactly_the_bytes_that_rust_does();
    CHECK(Tick_send(&done, NULL, NEVER) == 0 && moc_channel_flush(&done.service, NEVER) != MOC_ERR_MISMATCH);
    return MPI_Finalize();
}
