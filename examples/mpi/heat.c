/* Heat spreads over a plate that is cut into a grid of tiles, one for each rank. Neighbours swap
 * their edges each step; a column is a derived datatype. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 24, STEPS = 50 };

/* With a border for the neighbours' edges. */
static double tile[SIDE + 2][SIDE + 2], next[SIDE + 2][SIDE + 2];

int main(int argc, char **argv)
{
    int rank, size, dims[2] = {0, 0}, up, down, left, right;
    MPI_Comm grid;
    MPI_Datatype column;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){0, 0}, 0, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_shift(grid, 0, 1, &up, &down);
    MPI_Cart_shift(grid, 1, 1, &left, &right);
    MPI_Type_vector(SIDE, 1, SIDE + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    tile[SIDE][SIDE] = 1000.0 * (rank + 1);
    for (int step = 0; step < STEPS; step++) {
        MPI_Request swaps[8];
        MPI_Irecv(&tile[0][1], SIDE, MPI_DOUBLE, up, 0, grid, &swaps[0]);
        MPI_Irecv(&tile[SIDE + 1][1], SIDE, MPI_DOUBLE, down, 0, grid, &swaps[1]);
        MPI_Irecv(&tile[1][0], 1, column, left, 0, grid, &swaps[2]);
        MPI_Irecv(&tile[1][SIDE + 1], 1, column, right, 0, grid, &swaps[3]);
        MPI_Isend(&tile[1][1], SIDE, MPI_DOUBLE, up, 0, grid, &swaps[4]);
        MPI_Isend(&tile[SIDE][1], SIDE, MPI_DOUBLE, down, 0, grid, &swaps[5]);
        MPI_Isend(&tile[1][1], 1, column, left, 0, grid, &swaps[6]);
        MPI_Isend(&tile[1][SIDE], 1, column, right, 0, grid, &swaps[7]);
        MPI_Waitall(8, swaps, MPI_STATUSES_IGNORE);
        for (int y = 1; y <= SIDE; y++)
            for (int x = 1; x <= SIDE; x++)
                next[y][x] = (tile[y - 1][x] + tile[y + 1][x] + tile[y][x - 1] + tile[y][x + 1]) / 4;
        memcpy(tile, next, sizeof tile);
    }

    struct { double heat; int rank; } own = {0, rank}, hottest;
    for (int y = 1; y <= SIDE; y++)
        for (int x = 1; x <= SIDE; x++)
            own.heat += tile[y][x];
    MPI_Allreduce(&own, &hottest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, grid);
    printf("tile %d of %dx%d holds %.6f; the hottest is %d\n", rank, dims[0], dims[1], own.heat,
           hottest.rank);

    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return 0;
}
