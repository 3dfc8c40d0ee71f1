/* A window of each flavour that has its memory in one piece, for the tests of one-sided calls. */
#include "check.h"

typedef struct {
    MPI_Win win;
    int flavour;
    int *own;
    /* The displacement of each rank's first int, and the distance between two. */
    MPI_Aint start[32], step;
} window;

static const int FLAVOURS[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                               MPI_WIN_FLAVOR_DYNAMIC};

/* Each rank gets `count` ints, all 0. */
static inline window open_window(int flavour, int count)
{
    MPI_Aint bytes = count * sizeof(int), address;
    window it = {.flavour = flavour, .step = 1};
    if (flavour == MPI_WIN_FLAVOR_ALLOCATE)
        MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &it.own, &it.win);
    else
        it.own = malloc(bytes);
    memset(it.own, 0, bytes);
    if (flavour == MPI_WIN_FLAVOR_CREATE)
        MPI_Win_create(it.own, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &it.win);
    if (flavour == MPI_WIN_FLAVOR_DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &it.win);
        MPI_Win_attach(it.win, it.own, bytes);
        MPI_Get_address(it.own, &address);
        MPI_Allgather(&address, 1, MPI_AINT, it.start, 1, MPI_AINT, WORLD);
        it.step = sizeof(int);
    }
    MPI_Barrier(WORLD);
    return it;
}

static inline MPI_Aint at(const window *it, int target, int index)
{
    return it->start[target] + index * it->step;
}

static inline void close_window(window *it)
{
    MPI_Win_free(&it->win);
    CHECK(it->win == MPI_WIN_NULL);
    if (it->flavour != MPI_WIN_FLAVOR_ALLOCATE)
        free(it->own);
}
