/* Calls both ends of the services that PART names. It is linked and measured, and never run. */
#include <moc.h>

static moc_service one, other;
static char buffer[MOC_LONGEST_RECORD];
static moc_deadline soon;

static inline void use_start(void) {}

/* Channels and calls, which each later part adds to. */
static inline void use_basic(void)
{
    moc_ticket ticket;
    moc_channel_sender(&one, "a", 8, 4, MOC_WHEN_FULL_WAIT);
    moc_channel_receiver(&other, "b", 8);
    moc_channel_send(&one, buffer, 8, soon);
    moc_channel_receive(&other, buffer, 8, NULL, NULL, soon);
    moc_call_client(&one, "c", 8);
    moc_call_server(&other, "d", 8, 8);
    moc_call(&one, buffer, 8, buffer, 8, NULL, NULL, soon);
    moc_call_next(&other, buffer, 8, NULL, &ticket, soon);
    moc_call_reply(&other, &ticket, buffer, 8);
}

static inline void use_select(void)
{
    size_t index;
    use_basic();
    moc_select((moc_service *[]){&one, &other}, 2, &index, soon);
}

static inline void use_values(void)
{
    use_basic();
    moc_value_publisher(&one, "e", 8);
    moc_value_subscriber(&other, "f", 8);
    moc_value_publish(&one, buffer, 8);
    moc_value_read(&other, buffer, 8, NULL, soon);
}

static inline void use_frames(void)
{
    moc_frame frame;
    use_basic();
    moc_frame_sender(&one, "e", 0, 1920, 4);
    moc_frame_receiver(&other, "f", 0);
    moc_frame_reserve(&one, 1920, &frame, soon);
    moc_frame_send(&frame, soon);
    moc_frame_receive(&other, &frame, soon);
    moc_frame_release(&frame);
}

static inline void use_long_channels(void)
{
    use_basic();
    moc_long_sender(&one, "e", 0, 256, 2);
    moc_long_receiver(&other, "f", 0, buffer, sizeof buffer);
    moc_long_send(&one, buffer, sizeof buffer, soon);
    moc_long_receive(&other, NULL, NULL, soon);
}

static inline void use_long_calls(void)
{
    use_basic();
    moc_long_client(&one, "e", 0, 256);
    moc_long_server(&other, "f", 0, 256, buffer, sizeof buffer);
    moc_long_call(&one, buffer, 512, buffer + 512, 512, NULL, NULL, soon);
    moc_long_next(&other, NULL, NULL, soon);
    moc_long_reply(&other, buffer, 512, soon);
}

static inline void use_streams(void)
{
    use_basic();
    moc_stream_publisher(&one, "e", 0, 8, 4, MOC_WHEN_SLOW_WAIT);
    moc_stream_listener(&other, "f", 0, 8);
    moc_stream_publish(&one, buffer, 8, soon);
    moc_stream_next(&other, buffer, 8, NULL, NULL, soon);
}

static inline void use_logs(void)
{
    use_basic();
    moc_log_writer(&one, 512);
    moc_log_reader(&other);
    moc_log_write(&one, buffer, 12);
    moc_log_read(&other, buffer, sizeof buffer, NULL, NULL, NULL, soon);
}

static inline void use_crashes(void)
{
    moc_crash crash;
    use_basic();
    moc_crash_supervisor(&one);
    moc_crash_next(&one, &crash, soon);
    moc_report_panic(NULL, "a", 1, "b");
    moc_report_fault(NULL, "c", 2, 3, 4);
}

static inline void use_mpi(void)
{
    use_basic();
    MPI_Send(buffer, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    static moc_hal chip;
    moc_start(&chip, 1000);
    soon = moc_after(1000);
    PART();
    return 0;
}
