/* What the C tests share. */
#include <moc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

#define CHECK(claim)                                                                               \
    do {                                                                                           \
        if (!(claim)) {                                                                            \
            fprintf(stderr, "%s:%d: %s: not so: %s\n", __FILE__, __LINE__, __func__, #claim);      \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* This rank, how many there are, and its neighbours in a ring. */
extern int rank, size, next, previous;

static inline void *refuse(size_t len)
{
    (void)len;
    return NULL;
}

/* Without a heap the tables cannot grow, and so can be filled. */
static inline void lend_the_heap(int is_lent)
{
    moc_set_allocator(is_lent ? malloc : refuse, free);
}
