/* Rank 0 receives nothing until its input ends. Rank 1 meanwhile frees more sends than there are
 * IDs, and than the request table holds, so it has to warn of both and go on waiting. */
#include "../check.h"

enum { MANY = 20000 };

void check(void)
{
    MPI_Request request;
    lend_the_heap(0);
    if (rank == 0)
        CHECK(getchar() == EOF);
    for (int tag = 0; tag < MANY; tag++) {
        if (rank == 0) {
            MPI_Recv(NULL, 0, MPI_INT, 1, tag, WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Issend(NULL, 0, MPI_INT, 0, tag, WORLD, &request);
            MPI_Request_free(&request);
        }
    }
}
