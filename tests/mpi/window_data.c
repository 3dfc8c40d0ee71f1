#include "window.h"

/* More than fits one order of the preset. */
#ifdef LOCAL_STORE
enum { LONG = 420 };
#else
enum { LONG = 1200 };
#endif

static int out[LONG], in[LONG];

static int value(int source, int index)
{
    return source * LONG + index + 1;
}

static void a_put_and_a_get_of_any_length_touch_only_their_bytes(window *it)
{
    const int lengths[] = {0, 1, 2, 3, 5, 8, 255, 257, LONG > 1024 ? 4097 : 1025, sizeof out - 7};
    for (size_t round = 0; round < sizeof lengths / sizeof *lengths; round++) {
        int len = lengths[round];
        unsigned char *own = (unsigned char *)it->own + 4, *sent = (unsigned char *)out + 1;
        memset(it->own, 0xee, sizeof out);
        memset(in, 0, sizeof in);
        for (int index = 0; index < len; index++)
            sent[index] = rank + index;
        MPI_Win_fence(MPI_MODE_NOPRECEDE, it->win);
        MPI_Put(sent, len, MPI_BYTE, next, at(it, next, 1), len, MPI_BYTE, it->win);
        MPI_Win_fence(0, it->win);
        MPI_Get((char *)in + 3, len, MPI_BYTE, next, at(it, next, 1), len, MPI_BYTE, it->win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, it->win);
        for (int index = 0; index < len; index++)
            CHECK(own[index] == (unsigned char)(previous + index));
        CHECK(own[-1] == 0xee && own[len] == 0xee);
        CHECK(memcmp((char *)in + 3, sent, len) == 0 && ((char *)in)[3 + len] == 0);
    }
}

static void both_sides_may_have_gaps(window *it, MPI_Group from, MPI_Group to)
{
    MPI_Datatype thirds, pairs;
    int done = 0;
    MPI_Type_vector(LONG / 3, 1, 3, MPI_INT, &thirds);
    MPI_Type_vector(LONG / 6, 2, -5, MPI_INT, &pairs);
    MPI_Type_commit(&thirds);
    MPI_Type_commit(&pairs);
    for (int index = 0; index < LONG; index++) {
        out[index] = value(rank, index);
        it->own[index] = in[index] = 0;
    }
    MPI_Win_post(from, 0, it->win);
    MPI_Win_start(to, 0, it->win);
    MPI_Put(out, 1, thirds, next, at(it, next, LONG - 2), 1, pairs, it->win);
    MPI_Win_complete(it->win);
    while (!done)
        MPI_Win_test(it->win, &done);
    for (int item = 0; item < LONG / 3; item++)
        CHECK(it->own[LONG - 2 - item / 2 * 5 + item % 2] == value(previous, 3 * item));
    CHECK(it->own[LONG - 3] == 0);

    MPI_Win_post(from, 0, it->win);
    MPI_Win_start(to, 0, it->win);
    MPI_Get_accumulate(out, 1, thirds, in, LONG / 3, MPI_INT, next, at(it, next, LONG - 2), 1, pairs,
                       MPI_SUM, it->win);
    MPI_Win_complete(it->win);
    MPI_Win_wait(it->win);
    for (int item = 0; item < LONG / 3; item++) {
        CHECK(in[item] == value(rank, 3 * item));
        CHECK(it->own[LONG - 2 - item / 2 * 5 + item % 2] == 2 * value(previous, 3 * item));
    }
    MPI_Type_free(&thirds);
    MPI_Type_free(&pairs);
}

static void accumulates_of_all_ranks_add_up(window *it)
{
    for (int index = 0; index < LONG; index++) {
        out[index] = index;
        it->own[index] = 0;
    }
    MPI_Win_fence(0, it->win);
    for (int round = 0; round < 3 * size; round++)
        MPI_Accumulate(out, LONG, MPI_INT, round % size, at(it, round % size, 0), LONG, MPI_INT,
                       MPI_SUM, it->win);
    MPI_Win_fence(0, it->win);
    for (int index = 0; index < LONG; index++)
        CHECK(it->own[index] == 3 * size * index);
}

/* A pair has padding or a size that divides no order. This rank is among its own targets. */
static void pairs_stay_whole_in_any_order(window *it, MPI_Group all)
{
    typedef struct { short value; int index; } pair;
    enum { PAIRS = LONG * sizeof(int) / sizeof(pair) };
    pair *own = (pair *)it->own, *sent = (pair *)out;
    MPI_Datatype row, backwards, nothing;
    MPI_Type_contiguous(PAIRS, MPI_SHORT_INT, &row);
    MPI_Type_create_resized(MPI_SHORT_INT, 0, -(MPI_Aint)sizeof(pair), &backwards);
    MPI_Type_contiguous(0, MPI_SHORT_INT, &nothing);
    MPI_Type_commit(&row);
    MPI_Type_commit(&backwards);
    MPI_Type_commit(&nothing);
    memset(own, 0, sizeof out);
    for (int index = 0; index < PAIRS; index++)
        sent[index] = (pair){index % size == rank ? index + 1 : 0, rank};
    MPI_Win_post(all, 0, it->win);
    MPI_Win_start(all, 0, it->win);
    for (int target = 0; target < size; target++) {
        MPI_Aint last = at(it, target, LONG - 2);
        MPI_Accumulate(sent, 1, row, target, last, PAIRS, backwards, MPI_MAXLOC, it->win);
        MPI_Accumulate(sent, 9, nothing, target, last, 9, nothing, MPI_MAXLOC, it->win);
    }
    MPI_Win_complete(it->win);
    MPI_Win_wait(it->win);
    for (int index = 0; index < PAIRS; index++) {
        pair found = own[PAIRS - 1 - index];
        CHECK(found.value == index + 1 && found.index == index % size);
    }
    MPI_Type_free(&row);
    MPI_Type_free(&backwards);
    MPI_Type_free(&nothing);
}

void check(void)
{
    MPI_Group all, from, to;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &previous, &from);
    MPI_Group_incl(all, 1, &next, &to);
    for (int flavour = 0; flavour < 3; flavour++) {
        window it = open_window(FLAVOURS[flavour], LONG);
        a_put_and_a_get_of_any_length_touch_only_their_bytes(&it);
        both_sides_may_have_gaps(&it, from, to);
        accumulates_of_all_ranks_add_up(&it);
        pairs_stay_whole_in_any_order(&it, all);
        close_window(&it);
    }
}
