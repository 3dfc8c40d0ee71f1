/* The part of supervisor.c that checks types, select, handlers, frames, long messages, streams, logs
 * and crashes, against src/bulk.rs. */

enum { FINGERPRINT, CALL_HALVE, CALL_MIRROR, PUBLISH, LISTEN, LOG, PANIC, FAULT };
enum { TABLE = 3000, SAMPLES = 128 };

static moc_service orders, frames_out, frames_back, tables_out, tables_back, tail, mirror, keys,
    counts, logs, crashes;
static unsigned char table[TABLE + 3], came[TABLE + 2], request[256];

static void declare_bulk(void)
{
    CHECK(moc_crash_supervisor(&crashes) == 0 && moc_log_reader(&logs) == 0);
    CHECK(moc_channel_sender(&orders, "orders", 1, 1, MOC_WHEN_FULL_WAIT) == 0);
    CHECK(moc_frame_sender(&frames_out, "out", 0, 2 * SAMPLES, 2) == 0);
    CHECK(moc_frame_receiver(&frames_back, "back", 0) == 0);
    CHECK(moc_long_sender(&tables_out, "out", 0, 64, 2) == 0);
    CHECK(moc_long_receiver(&tables_back, "back", 0, came, sizeof came) == 0);
    CHECK(moc_long_client(&tail, "Tail", 0, 64) == 0);
    CHECK(moc_long_server(&mirror, "Mirror", 0, 64, request, sizeof request) == 0);
    CHECK(moc_stream_publisher(&keys, "keys", 0, 1, 2, MOC_WHEN_SLOW_WAIT) == 0);
    CHECK(moc_stream_listener(&counts, "counts", 0, 1) == 0);

    /* Postcard puts a slice's length first, in seven bits to a byte. */
    for (int at = 0; at < TABLE + 2; at++)
        table[at] = at % 251;
    table[0] = TABLE % 128 + 128, table[1] = TABLE / 128;
}

static void order(unsigned char what)
{
    CHECK(moc_channel_send(&orders, &what, 1, NEVER) == 0);
}

static uint32_t answer(void)
{
    uint32_t number;
    CHECK(moc_channel_receive(&echoes, &number, 4, NULL, NULL, NEVER) == 0);
    return number;
}

/* Whether a select finds `service` behind one that has nothing. */
static int is_selected(moc_service *service, moc_deadline deadline)
{
    size_t index = 0;
    int code = moc_select((moc_service *[]){&halve, service}, 2, &index, deadline);
    CHECK(code == 0 ? index == 1 : code == MOC_ERR_TIMED_OUT);
    return code == 0;
}

static void bad_declarations_are_refused(void)
{
    moc_service spare = {0};
    size_t index;
    CHECK(moc_channel_receiver(&spare, "long", 1025) == MPI_ERR_COUNT);
    CHECK(moc_call_server(&spare, "long", 1, 1025) == MPI_ERR_COUNT);
    CHECK(moc_stream_listener(&spare, "long", 0, 1025) == MPI_ERR_COUNT);
    CHECK(moc_call_client_typed(&spare, "many", 0, 1, 9) == MPI_ERR_COUNT);
    CHECK(moc_long_sender(&spare, "crumbs", 0, 7, 1) == MPI_ERR_COUNT);
    CHECK(moc_stream_publisher(&spare, "odd", 0, 1, 1, 2) == MPI_ERR_ARG);
    CHECK(moc_frame_sender(&spare, "wide", 0, 4096, 1) == MPI_ERR_NO_MEM);
    CHECK(moc_long_receiver(&spare, "back", 0, came, 1) == MPI_ERR_ARG);
    CHECK(moc_frame_receiver(NULL, "none", 0) == MPI_ERR_ARG);
    CHECK(moc_frame_receiver(&spare, NULL, 0) == MPI_ERR_ARG);
    CHECK(moc_select((moc_service *[]){&spare}, 1, &index, NEVER) == MPI_ERR_ARG);
    CHECK(moc_select((moc_service *[]){&orders}, 1, &index, NEVER) == MPI_ERR_ARG);
    CHECK(moc_close(&orders) == MPI_ERR_ARG);
}

static void only_the_right_fingerprint_gets_through(void)
{
    moc_service right, wrong;
    order(FINGERPRINT);
    uint32_t type = answer(), number = 1;
    CHECK(moc_channel_sender_typed(&right, "typed", type, 4, 1, MOC_WHEN_FULL_WAIT) == 0);
    CHECK(moc_channel_send(&right, &number, 4, NEVER) == 0);
    CHECK(moc_channel_sender_typed(&wrong, "typed", ~type, 4, 1, MOC_WHEN_FULL_WAIT) == MPI_ERR_ARG);
    CHECK(moc_channel_sender_typed(&wrong, "mistyped", ~type, 4, 1, MOC_WHEN_FULL_WAIT) == 0);
    CHECK(moc_channel_send(&wrong, &number, 4, NEVER) == MOC_ERR_MISMATCH);
}

static void a_handler_publishes_and_receives_and_a_server_refuses(void)
{
    unsigned char value = 77, half[3];
    uint32_t number;
    int source;
    size_t index;
    moc_ticket ticket;
    CHECK(moc_channel_interrupt_receive(&echoes, &number, 4, NULL, NULL) == MOC_ERR_TIMED_OUT);
    CHECK(!is_selected(&echoes, moc_after(1000)) && !is_selected(&boots, moc_after(0)));
    CHECK(moc_value_interrupt_publish(&setting, &value, 1) == 0 && is_selected(&echoes, NEVER));
    CHECK(moc_channel_interrupt_receive(&echoes, &number, 4, NULL, &source) == 0);
    CHECK(number == 77 && source == 1);

    order(CALL_HALVE);
    CHECK(moc_select((moc_service *[]){&echoes, &halve}, 2, &index, NEVER) == 0 && index == 1);
    CHECK(moc_call_next(&halve, half, 3, NULL, &ticket, NEVER) == 0);
    CHECK(moc_call_refuse(&halve, &ticket) == 0 && answer() == 1);
    CHECK(moc_call_refuse(&halve, &ticket) == MPI_ERR_ARG);
}

static void send_frame(size_t samples, uint16_t first)
{
    moc_frame frame;
    CHECK(moc_frame_reserve(&frames_out, 2 * SAMPLES, &frame, NEVER) == 0);
    CHECK((uintptr_t)frame.data % 64 == 0);
    for (size_t at = 0; at < samples; at++)
        ((uint16_t *)frame.data)[at] = first + at;
    frame.bytes = 2 * SAMPLES + 1;
    CHECK(moc_frame_send(&frame, NEVER) == MPI_ERR_ARG);
    frame.bytes = 2 * samples;
    CHECK(moc_frame_send(&frame, NEVER) == 0 && moc_frame_send(&frame, NEVER) == MPI_ERR_ARG);
}

static int is_echo(const moc_frame *frame, size_t samples, uint16_t first)
{
    size_t right = 0;
    for (size_t at = 0; at < frame->bytes / 2; at++)
        right += ((const uint16_t *)frame->data)[at] == first + at + 1;
    return right == samples && frame->bytes == 2 * samples && frame->source == 1;
}

static void frames_are_held_two_at_a_time(void)
{
    moc_frame one, other;
    CHECK(moc_frame_reserve(&frames_out, 4 * SAMPLES + 1, &one, NEVER) == MPI_ERR_TRUNCATE);
    CHECK(moc_frame_reserve(&frames_out, 4 * SAMPLES, &one, NEVER) == 0);
    CHECK(moc_frame_reserve(&frames_out, 2, &other, moc_after(0)) == MOC_ERR_TIMED_OUT);
    CHECK(moc_frame_release(&one) == MPI_ERR_ARG && moc_frame_discard(&one) == 0);

    send_frame(SAMPLES, 100);
    send_frame(5, 900);
    CHECK(moc_frame_flush(&frames_out, NEVER) == 0 && is_selected(&frames_back, NEVER));
    CHECK(moc_frame_receive(&frames_back, &one, NEVER) == 0);
    CHECK(moc_frame_receive(&frames_back, &other, NEVER) == 0);
    CHECK(is_echo(&one, SAMPLES, 100) && is_echo(&other, 5, 900));
    CHECK(moc_frame_release(&other) == 0 && moc_frame_release(&one) == 0);
    CHECK(moc_frame_release(&one) == MPI_ERR_ARG);
}

static void a_long_message_comes_back_whole(void)
{
    size_t bytes;
    int source;
    memset(came, 0, sizeof came);
    CHECK(moc_long_send(&tables_out, table, TABLE + 3, NEVER) == MPI_ERR_TRUNCATE);
    CHECK(moc_long_send(&tables_out, table, TABLE + 2, NEVER) == 0);
    CHECK(moc_long_flush(&tables_out, NEVER) == 0 && is_selected(&tables_back, NEVER));
    CHECK(moc_long_receive(&tables_back, &bytes, &source, moc_after(0)) == 0);
    CHECK(bytes == TABLE + 2 && source == 1 && memcmp(came, table, bytes) == 0);
    CHECK(moc_long_receive(&tables_back, NULL, NULL, moc_after(0)) == MOC_ERR_TIMED_OUT);
}

static void long_calls_go_both_ways(void)
{
    size_t bytes;
    int ran, source;
    CHECK(moc_long_call(&tail, table, TABLE + 2, came, TABLE + 2, &bytes, &ran, NEVER) == 0);
    CHECK(ran && bytes == TABLE + 1 && memcmp(came + 2, table + 3, TABLE - 1) == 0);
    CHECK(moc_long_call(&tail, table, TABLE + 2, came, 99, NULL, &ran, NEVER) == MPI_ERR_TRUNCATE && ran);
    CHECK(moc_long_call(&tail, table, 99, came, 99, NULL, &ran, NEVER) == MOC_ERR_MISMATCH && !ran);
    CHECK(moc_long_call(&tail, table, 99, table + 98, 9, NULL, NULL, NEVER) == MPI_ERR_BUFFER);

    CHECK(moc_long_reply(&mirror, NULL, 0, NEVER) == MPI_ERR_ARG);
    order(CALL_MIRROR);
    CHECK(is_selected(&mirror, NEVER) && moc_long_next(&mirror, &bytes, &source, NEVER) == 0);
    CHECK(bytes == 202 && source == 1 && !is_selected(&mirror, moc_after(0)));
    CHECK(moc_long_reply(&mirror, request, bytes, NEVER) == 0 && answer() == 9 * 200);
    order(CALL_MIRROR);
    CHECK(moc_long_next(&mirror, NULL, NULL, NEVER) == 0);
    CHECK(moc_long_refuse(&mirror) == 0 && answer() == 1);
}

static void closed_ends_can_be_declared_again(void)
{
    CHECK(moc_close(&mirror) == 0 && moc_close(&tables_back) == 0);
    CHECK(moc_long_receive(&tables_back, NULL, NULL, NEVER) == MPI_ERR_ARG);
    CHECK(moc_long_server(&mirror, "Mirror", 0, 64, request, sizeof request) == 0);
    CHECK(moc_long_receiver(&tables_back, "back", 0, came, sizeof came) == 0);
}

/* The peer keeps four of its ten events. */
static void listeners_hear_what_they_missed(int has_restarted)
{
    moc_service second;
    moc_heard heard;
    unsigned char event;
    CHECK(!is_selected(&counts, moc_after(0)));
    order(PUBLISH);
    CHECK(answer() == 10 && is_selected(&counts, NEVER));
    CHECK(moc_stream_listener(&second, "counts", 0, 1) == 0);
    for (int expected = 6; expected < 10; expected++) {
        CHECK(moc_stream_next(&counts, &event, 1, NULL, &heard, NEVER) == 0 && event == expected);
        CHECK(heard.source == 1 && heard.has_restarted == (expected == 6 && has_restarted));
        CHECK(heard.missed == (expected == 6 ? 6 : 0));
        CHECK(moc_stream_next(&second, &event, 1, NULL, NULL, NEVER) == 0 && event == expected);
    }
    CHECK(moc_close(&second) == 0 && moc_close(&second) == MPI_ERR_ARG);
}

static void a_stream_waits_for_its_listener(void)
{
    CHECK(moc_stream_publish(&keys, "a", 1, NEVER) == 0);
    order(LISTEN);
    CHECK(answer() == 'a');
    CHECK(moc_stream_publish(&keys, "b", 1, NEVER) == 0);
    CHECK(moc_stream_interrupt_publish(&keys, "c", 1) == 0);
    CHECK(moc_stream_interrupt_publish(&keys, "x", 1) == MPI_ERR_NO_MEM);
    CHECK(moc_stream_publish(&keys, "x", 1, moc_after(1000)) == MOC_ERR_TIMED_OUT);
    for (int expected = 'b'; expected <= 'c'; expected++) {
        order(LISTEN);
        CHECK(answer() == expected);
    }
}

static void each_log_frame_is_read_or_counted(void)
{
    size_t bytes;
    uint32_t dropped, read = 0, lost = 0;
    int source;
    order(LOG);
    CHECK(answer() == 20 && is_selected(&logs, NEVER));
    CHECK(moc_log_read(&logs, came, 1023, NULL, NULL, NULL, NEVER) == MPI_ERR_COUNT);
    while (moc_log_read(&logs, came, sizeof came, &bytes, &source, &dropped, moc_after(0)) == 0) {
        CHECK(source == 1 && moc_print_log(source, came, bytes, dropped) == 0);
        read += bytes != 0, lost += dropped;
    }
    CHECK(read > 0 && lost > 0 && read + lost == 20);
}

/* A frame of each end is held meanwhile, and a third is never taken. */
static moc_crash crash_and_reset(unsigned char how)
{
    moc_frame held, filling;
    moc_crash crash, last;
    uint32_t boot, before, after;
    int found;
    send_frame(SAMPLES, 7);
    CHECK(moc_frame_receive(&frames_back, &held, NEVER) == 0 && moc_frame_flush(&frames_out, NEVER) == 0);
    CHECK(moc_frame_reserve(&frames_out, 2, &filling, NEVER) == 0);
    CHECK(moc_frame_unconfirmed(&frames_out, &before) == 0 && !is_selected(&crashes, moc_after(0)));
    order(how);
    CHECK(is_selected(&crashes, NEVER) && moc_crash_next(&crashes, &crash, NEVER) == 0);
    CHECK(crash.peer == 1 && crash.is_halted);
    CHECK(moc_crash_next(&crashes, &last, moc_after(0)) == MOC_ERR_TIMED_OUT);
    send_frame(1, 0);

    CHECK(moc_reset(NULL, 1) == 0 && is_selected(&boots, NEVER));
    CHECK(moc_value_read(&boots, &boot, 4, NULL, NEVER) == 0 && boot == 4u + (how == FAULT));
    CHECK(answer() == 77);
    CHECK(moc_crash_last(1, &last, &found) == 0 && found && !last.is_halted);
    CHECK(strcmp(last.message, crash.message) == 0);
    CHECK(moc_frame_flush(&frames_out, NEVER) == MOC_ERR_PEER_RESTARTED);
    CHECK(moc_frame_unconfirmed(&frames_out, &after) == 0 && after == before + 1);

    *(uint16_t *)filling.data = 40;
    CHECK(moc_frame_send(&filling, NEVER) == 0);
    CHECK(is_echo(&held, SAMPLES, 7) && moc_frame_release(&held) == 0);
    CHECK(moc_frame_receive(&frames_back, &held, NEVER) == 0 && is_echo(&held, 1, 40));
    CHECK(moc_frame_release(&held) == 0 && moc_frame_flush(&frames_out, NEVER) == 0);
    return crash;
}

static void check_a_boot(int has_restarted)
{
    frames_are_held_two_at_a_time();
    a_long_message_comes_back_whole();
    long_calls_go_both_ways();
    listeners_hear_what_they_missed(has_restarted);
    each_log_frame_is_read_or_counted();
}

static void check_bulk(void)
{
    int found;
    CHECK(answer() == 50); /* Each boot sends the latest setting back. */
    bad_declarations_are_refused();
    only_the_right_fingerprint_gets_through();
    a_handler_publishes_and_receives_and_a_server_refuses();
    a_stream_waits_for_its_listener();
    check_a_boot(0);
    closed_ends_can_be_declared_again();

    CHECK(moc_crash_last(1, NULL, &found) == 0 && !found);
    CHECK(moc_crash_last(2, NULL, &found) == MPI_ERR_RANK);
    moc_crash panic = crash_and_reset(PANIC);
    CHECK(!panic.is_fault && strcmp(panic.message, "it was told to") == 0);
    CHECK(strstr(panic.file, "mixed/bulk.rs") && panic.line > 0 && panic.column > 0);
    check_a_boot(1);
    moc_crash fault = crash_and_reset(FAULT);
    CHECK(fault.is_fault && fault.pc != 0 && fault.status != 0 && fault.address == 0xfffffff0);
    check_a_boot(1);
}
