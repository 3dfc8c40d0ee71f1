/* The C core: every service of moc.h, against the Rust core of src/main.rs. */
#include "../../../../mpi/check.h"

#define NEVER MOC_NEVER

static moc_service add, negate, nobody, halve, numbers, echoes, lost, boots, setting;

#include "bulk.h"

static void expect_event(int expected)
{
    int state, peer;
    uint32_t version;
    CHECK(moc_next_event(&state, &peer, &version, NEVER) == 0 && state == expected && peer == 1);
    CHECK(state != MOC_PEER_UP || version == 3);
}

static void expect_boot(uint32_t expected)
{
    uint32_t boot;
    uint64_t age;
    int is_live;
    expect_event(MOC_PEER_UP);
    CHECK(moc_value_read(&boots, &boot, 4, NULL, NEVER) == 0 && boot == expected);
    CHECK(moc_value_read(&boots, &boot, 4, NULL, moc_after(0)) == MOC_ERR_TIMED_OUT);
    CHECK(moc_value_age(&boots, &age, &is_live) == 0 && is_live && age < 60000000);
}

static void calls_are_answered_or_say_why_not(void)
{
    uint32_t terms[] = {40, 2}, sum;
    unsigned char flag = 1, no_bool = 7;
    size_t bytes;
    int ran;
    CHECK(moc_call(&add, terms, 8, &sum, 4, &bytes, &ran, NEVER) == 0 && sum == 42 && bytes == 4);
    CHECK(moc_call(&add, terms, 8, &sum, 3, NULL, &ran, NEVER) == MPI_ERR_TRUNCATE && ran);
    CHECK(moc_call(&negate, &flag, 1, &flag, 1, NULL, NULL, NEVER) == 0 && flag == 0);
    CHECK(moc_call(&negate, &no_bool, 1, &flag, 1, NULL, &ran, NEVER) == MOC_ERR_MISMATCH && !ran);
    CHECK(moc_call(&negate, terms, 2, &flag, 1, NULL, &ran, NEVER) == MPI_ERR_TRUNCATE && !ran);
    CHECK(moc_call(&nobody, NULL, 0, NULL, 0, NULL, &ran, NEVER) == MOC_ERR_UNKNOWN_NAME && !ran);
}

static void a_message_comes_back_through_a_call_and_a_value_through_a_channel(void)
{
    uint32_t number = 100, dropped;
    unsigned char request[3], half;
    size_t bytes;
    int source;
    moc_ticket ticket;
    CHECK(moc_channel_interrupt_send(&numbers, &number, 4) == 0);
    CHECK(moc_call_next(&halve, request, 3, &bytes, &ticket, NEVER) == 0 && bytes == 1);
    half = request[0] / 2;
    CHECK(moc_call_reply(&halve, &ticket, &half, 1) == 0);
    CHECK(moc_call_reply(&halve, &ticket, &half, 1) == MPI_ERR_ARG);
    CHECK(moc_channel_receive(&echoes, &number, 3, NULL, NULL, NEVER) == MPI_ERR_COUNT);
    CHECK(moc_channel_receive(&echoes, &number, 4, NULL, &source, NEVER) == 0);
    CHECK(number == 50 && source == 1);

    CHECK(moc_value_publish(&setting, &half, 1) == 0);
    CHECK(moc_channel_receive(&echoes, &number, 4, NULL, NULL, NEVER) == 0 && number == 50);

    CHECK(moc_channel_send(&lost, &number, 4, NEVER) == 0);
    CHECK(moc_channel_counts(&lost, &dropped, NULL) == 0 && dropped == 1);
    CHECK(moc_channel_send(&echoes, &number, 4, NEVER) == MPI_ERR_ARG);
}

static void a_flush_waits_until_all_is_taken(void)
{
    uint32_t number = 8;
    unsigned char request[3], half = 4;
    moc_ticket ticket;
    CHECK(moc_channel_flush(&numbers, moc_after(0)) == 0);
    CHECK(moc_channel_send(&numbers, &number, 4, NEVER) == 0);
    CHECK(moc_channel_flush(&numbers, NEVER) == 0);

    /* The peer takes no other message until its call has been answered. */
    CHECK(moc_channel_send(&numbers, &number, 4, moc_after(0)) == 0);
    CHECK(moc_channel_flush(&numbers, moc_after(1000)) == MOC_ERR_TIMED_OUT);
    for (int calls = 0; calls < 2; calls++) {
        CHECK(moc_call_next(&halve, request, 3, NULL, &ticket, NEVER) == 0);
        CHECK(moc_call_reply(&halve, &ticket, &half, 1) == 0);
        CHECK(moc_channel_flush(&numbers, NEVER) == 0);
        CHECK(moc_channel_receive(&echoes, &number, 4, NULL, NULL, NEVER) == 0 && number == 4);
    }
    CHECK(moc_channel_flush(&echoes, NEVER) == MPI_ERR_ARG);
}

static void a_flush_tells_once_of_a_message_that_a_reset_has_lost(void)
{
    uint32_t hang = 0, unconfirmed;
    CHECK(moc_channel_send(&numbers, &hang, 4, NEVER) == 0);
    CHECK(moc_channel_flush(&numbers, NEVER) == 0);
    CHECK(moc_channel_send(&numbers, &hang, 4, NEVER) == 0);
    CHECK(moc_reset(NULL, 1) == 0);
    CHECK(moc_channel_flush(&numbers, NEVER) == MOC_ERR_PEER_RESTARTED);
    CHECK(moc_channel_flush(&numbers, NEVER) == 0);
    CHECK(moc_channel_counts(&numbers, NULL, &unconfirmed) == 0 && unconfirmed == 1);
    expect_event(MOC_PEER_RESTARTED);
    expect_boot(3);
}

static void a_hung_core_is_reset_and_a_running_one_is_replaced(void)
{
    uint32_t hang = 0;
    const void *image;
    size_t bytes;
    CHECK(moc_channel_send(&numbers, &hang, 4, NEVER) == 0);
    CHECK(moc_channel_flush(&numbers, NEVER) == 0);
    CHECK(moc_expect_heartbeats(1000000) == 0 && moc_expect_peer(1, 60000000) == 0);
    expect_event(MOC_PEER_SILENT);
    CHECK(moc_reset(NULL, 1) == 0);
    expect_event(MOC_PEER_RESTARTED);
    expect_boot(1);

    CHECK(moc_find_image("other", 1, &image, &bytes) == MOC_ERR_NO_PROGRAM);
    CHECK(moc_find_image("mixed", 1, &image, &bytes) == 0);
    CHECK(moc_spawn(NULL, 1, image, bytes - 1) == MOC_ERR_IMAGE_CUT_SHORT);
    CHECK(moc_spawn(NULL, 1, "not an image", 12) == MOC_ERR_IMAGE_CORRUPT);
    CHECK(moc_spawn(NULL, 1, image, bytes) == 0);
    expect_event(MOC_PEER_RESTARTED);
    expect_boot(2);
    CHECK(moc_stop(NULL, 0) == MPI_ERR_RANK);
}

static int stops;

static int refuse_to_stop(void *context, uint32_t peer)
{
    stops += context == &stops && peer == 1;
    return 1;
}

static int small_memory(void *context, uint32_t peer, uint32_t *start, uint32_t *bytes)
{
    *start = 0, *bytes = 16;
    return context != &stops || peer != 1;
}

static void cores_described_in_c_are_asked(void)
{
    const void *image;
    size_t bytes;
    moc_cores cores = {.context = &stops, .board = "mine", .memory = small_memory};
    cores.stop = refuse_to_stop;
    CHECK(moc_find_image("mixed", 1, &image, &bytes) == 0);
    CHECK(moc_spawn(&cores, 1, image, bytes) == MOC_ERR_IMAGE_MISFIT && stops == 0);
    CHECK(moc_reset(&cores, 1) == MOC_ERR_UNRESPONSIVE && stops == 1);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(moc_call_client(&add, "Add", 8) == 0 && moc_call_client(&negate, "Not", 8) == 0);
    CHECK(moc_call_client(&nobody, "Nobody", 0) == 0 && moc_call_server(&halve, "Halve", 3, 1) == 0);
    CHECK(moc_channel_sender(&numbers, "numbers", 4, 1, MOC_WHEN_FULL_WAIT) == 0);
    CHECK(moc_channel_sender(&lost, "lost", 4, 1, MOC_WHEN_FULL_DROP) == 0);
    CHECK(moc_channel_sender(&lost, "huge", 1024, 100, MOC_WHEN_FULL_DROP) == MPI_ERR_NO_MEM);
    CHECK(moc_channel_receiver(&echoes, "echoes", 4) == 0);
    CHECK(moc_value_subscriber(&boots, "boots", 4) == 0);
    CHECK(moc_value_publisher(&setting, "setting", 1) == 0 && moc_beat() == 0);
    declare_bulk();

    expect_boot(0);
    calls_are_answered_or_say_why_not();
    a_message_comes_back_through_a_call_and_a_value_through_a_channel();
    a_flush_waits_until_all_is_taken();
    a_hung_core_is_reset_and_a_running_one_is_replaced();
    a_flush_tells_once_of_a_message_that_a_reset_has_lost();
    cores_described_in_c_are_asked();
    check_bulk();
    CHECK(moc_stop(NULL, 1) == 0);
    return MPI_Finalize();
}
