/* What a C program learns of its launch, and how it ends. With an argument, the last rank aborts
 * with that code. */
#include <mpi.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* How many sockets of this process listen anywhere but on the loopback. */
static int count_exposed(void)
{
    int count = 0;
    for (int file = 0; file < 1024; file++) {
        struct sockaddr_in6 six;
        struct sockaddr_in *four = (struct sockaddr_in *)&six;
        int listens = 0;
        getsockopt(file, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (!listens || getsockname(file, (struct sockaddr *)&six, &(socklen_t){sizeof six}))
            continue;
        count += six.sin6_family == AF_INET && four->sin_addr.s_addr != htonl(INADDR_LOOPBACK);
        count += six.sin6_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&six.sin6_addr);
    }
    return count;
}

int main(int argc, char **argv)
{
    static char name[MPI_MAX_PROCESSOR_NAME], large[1 << 20];
    /* MPICH's launcher leaves one of its own open. */
    int inherited = count_exposed();
    int rank, size, first, len, flag, *program;
    MPI_Comm shared;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1) {
        if (rank == size - 1) {
            printf("last words");
            MPI_Abort(MPI_COMM_WORLD, atoi(argv[1]));
        }
        for (;;)
            pause();
    }
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &flag);
    MPI_Get_processor_name(name, &len);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, shared);
    /* It fills TCP's segments. */
    large[sizeof large - 1] = rank == 0;
    MPI_Bcast(large, sizeof large, MPI_CHAR, 0, MPI_COMM_WORLD);
    int number = *program, exposed = count_exposed() > inherited;
    MPI_Finalize();

    /* The others outlast rank 0, which runs no exit handlers. */
    usleep(rank ? 200000 : 0);
    printf("%d: program %d on %s with %d%s\n", rank, number, name, first, exposed ? ", exposed" : "");
    if (rank == 0)
        _exit(0);
    return !large[sizeof large - 1];
}
