/* Each other file here is linked with this one into a test for two ranks or more, which fits an
 * accelerator core's local store. */
#include "check.h"

int rank, size, next, previous;

void check(void);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;

    check();

    MPI_Finalize();
    return 0;
}
