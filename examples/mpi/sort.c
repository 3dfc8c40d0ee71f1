/* Sorts numbers that are spread over the ranks: each rank takes one range of values. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { EACH = 2000, LIMIT = 1 << 20 };

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    static int numbers[EACH];
    int *giving = calloc(4 * size, sizeof(int));
    int *getting = giving + size, *from = getting + size, *to = from + size;
    uint32_t state = rank + 1;
    for (int at = 0; at < EACH; at++) {
        state = state * 1664525 + 1013904223;
        numbers[at] = state >> 12;
        giving[numbers[at] * size / LIMIT]++;
    }
    qsort(numbers, EACH, sizeof(int), ascending);

    MPI_Alltoall(giving, 1, MPI_INT, getting, 1, MPI_INT, MPI_COMM_WORLD);
    for (int other = 1; other < size; other++) {
        from[other] = from[other - 1] + giving[other - 1];
        to[other] = to[other - 1] + getting[other - 1];
    }
    int count = to[size - 1] + getting[size - 1], end, *own = malloc(count * sizeof(int));
    MPI_Alltoallv(numbers, giving, from, MPI_INT, own, getting, to, MPI_INT, MPI_COMM_WORLD);
    qsort(own, count, sizeof(int), ascending);

    MPI_Scan(&count, &end, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d has places %d to %d: %d, ..., %d, ..., %d\n", rank, end - count, end - 1, own[0],
           own[count / 2], own[count - 1]);

    free(own);
    free(giving);
    MPI_Finalize();
    return 0;
}
