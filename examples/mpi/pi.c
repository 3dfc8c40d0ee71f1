/* Finds pi as the area under 4 / (1 + x^2), each rank taking a share of the strips. The argument is
 * the number of strips. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size, strips;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (rank == 0)
        strips = argc > 1 ? atoi(argv[1]) : 10000;
    MPI_Bcast(&strips, 1, MPI_INT, 0, MPI_COMM_WORLD);

    double share = 0, pi;
    for (int strip = rank; strip < strips; strip += size) {
        double x = (strip + 0.5) / strips;
        share += 4 / (1 + x * x) / strips;
    }
    MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks make pi %.10f, which is out by %.1e\n", size, pi, fabs(pi - acos(-1)));

    MPI_Finalize();
    return 0;
}
