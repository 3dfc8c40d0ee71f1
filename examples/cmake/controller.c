/* Asks the sensor core for samples, and deals them out to two channels as they arrive. */
#include <stdio.h>

#include "port.h"

/* The sensor's protocol, from ../own-firmware/src/lib.rs. */
enum { SENSOR = 1, MEASURE = 1, SAMPLES = 2, FRAMES = 2000 };

static uint16_t channels[2][FRAMES];

int main(void)
{
    moc_hal chip = start_chip();
    if (moc_start(&chip, 10000000) != MPI_SUCCESS) {
        puts("the sensor has not started");
        return 1;
    }

    MPI_Datatype column, frame;
    MPI_Type_vector(2, 1, FRAMES, MPI_UINT16_T, &column);
    MPI_Type_create_resized(column, 0, sizeof(uint16_t), &frame);
    MPI_Type_commit(&frame);

    uint32_t count = 2 * FRAMES;
    MPI_Send(&count, 1, MPI_UINT32_T, SENSOR, MEASURE, MPI_COMM_WORLD);
    if (moc_recv(channels, FRAMES, frame, SENSOR, SAMPLES, MPI_COMM_WORLD, MPI_STATUS_IGNORE,
                 moc_after(10000000)) != MPI_SUCCESS) {
        puts("the sensor does not answer");
        return 1;
    }

    int right = 0;
    for (int at = 0; at < FRAMES; at++)
        right += channels[0][at] == 2 * at + 1 && channels[1][at] == 2 * at + 2;
    printf("%d of %d frames from the Rust core are right\n", right, FRAMES);
    return right != FRAMES;
}
