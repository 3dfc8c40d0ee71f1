#include "check.h"

enum { CELLS = 2048, MIDDLE = CELLS / 2, MOST = 256 };

/* A datatype of shorts, and its model: each one's place, and its bounds, counted in shorts. */
struct model {
    MPI_Datatype type;
    int count, low, extent;
    short places[MOST];
};

static unsigned draw(unsigned below)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (state >> 16) % below;
}

/* Wraps the model in a random constructor, and gives the result random bounds. */
static void nest(struct model *model)
{
    const struct model old = *model;
    int blocks = 1 + draw(3), stride = draw(7) - 3, kind = draw(3), lengths[3], starts[3];
    MPI_Aint bytes[3];
    MPI_Datatype made, olds[] = {old.type, old.type, old.type};
    model->count = 0;
    for (int block = 0; block < blocks; block++) {
        lengths[block] = kind == 0 && block > 0 ? lengths[0] : (int)draw(3);
        starts[block] = kind == 0 ? block * stride : (int)draw(9) - 4;
        int start = starts[block] * (kind == 2 ? 1 : old.extent);
        bytes[block] = start * (MPI_Aint)sizeof(short);
        for (int at = 0; at < lengths[block] * old.count; at++)
            model->places[model->count++] =
                start + at / old.count * old.extent + old.places[at % old.count];
    }
    if (kind == 0)
        MPI_Type_vector(blocks, lengths[0], stride, old.type, &made);
    else if (kind == 1)
        MPI_Type_indexed(blocks, lengths, starts, old.type, &made);
    else
        MPI_Type_create_struct(blocks, lengths, bytes, olds, &made);
    model->low = draw(5) - 2;
    model->extent = draw(2) && model->count < 12 ? model->count : (int)draw(12) - 3;
    MPI_Type_create_resized(made, 2 * model->low, 2 * model->extent, &model->type);
    MPI_Type_free(&made);
    if (old.type != MPI_SHORT)
        MPI_Type_free(&olds[0]);
}

static void random_datatypes_send_what_their_model_says(void)
{
    static short cells[CELLS], got[3 * MOST];
    for (int at = 0; at < CELLS; at++)
        cells[at] = at - MIDDLE;
    for (int round = 0; round < 300; round++) {
        struct model model = {MPI_SHORT, 1, 0, 1, {0}};
        MPI_Status status;
        int elements;
        for (int depth = 1 + draw(3); depth > 0; depth--)
            nest(&model);
        MPI_Type_commit(&model.type);
        MPI_Sendrecv(&cells[MIDDLE], 3, model.type, next, 0, got, 3 * MOST, MPI_SHORT, previous, 0,
                     WORLD, &status);
        MPI_Get_elements(&status, model.type, &elements);
        CHECK(elements == 3 * model.count);
        for (int at = 0; at < elements; at++)
            CHECK(got[at] == at / model.count * model.extent + model.places[at % model.count]);
        MPI_Type_free(&model.type);
    }
}

static void block_lists_survive_being_moved_together(void)
{
    MPI_Datatype older = MPI_DATATYPE_NULL, newer;
    int places[40], numbers[80], packed[40];
    for (int at = 0; at < 80; at++)
        numbers[at] = at;
    /* Each list is freed below a newer one, so that even the large preset's arena fills up. */
    for (int round = 0; round < 31000; round++) {
        for (int at = 0; at < 40; at++)
            places[at] = 2 * at + round % 2;
        MPI_Type_create_indexed_block(40, 1, places, MPI_INT, &newer);
        MPI_Type_commit(&newer);
        if (round > 0) {
            MPI_Pack(numbers, 1, older, packed, sizeof packed, &(int){0}, WORLD);
            CHECK(packed[0] == !(round % 2) && packed[39] == 78 + !(round % 2));
            MPI_Type_free(&older);
        }
        older = newer;
    }
    MPI_Type_free(&older);
}

/* The map x -> scale * x + shift, with a field between that is not part of the datatype. */
struct map {
    uint16_t scale;
    double unsent;
    uint32_t shift;
};

static void compose(void *in, void *inout, int *len, MPI_Datatype *type)
{
    const struct map *first = in;
    for (struct map *then = inout; then < (struct map *)inout + *len; first++, then++)
        *then = (struct map){first->scale * then->scale, -1, first->shift * then->scale + then->shift};
}

static void an_operation_sees_padded_structs_in_rank_order(void)
{
    enum { COUNT = 200 };
    static struct map maps[COUNT], results[COUNT];
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct map, shift)},
                           (MPI_Datatype[]){MPI_UINT16_T, MPI_UINT32_T}, &type);
    MPI_Datatype fields = type;
    MPI_Type_create_resized(fields, 0, sizeof(struct map), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(compose, 0, &op);
    for (int at = 0; at < COUNT; at++) {
        maps[at] = (struct map){2, 0, rank + at};
        results[at].unsent = 7;
    }
    MPI_Allreduce(maps, results, COUNT, type, op, WORLD);
    for (int at = 0; at < COUNT; at++) {
        uint32_t shift = 0;
        for (int other = 0; other < size; other++)
            shift = 2 * shift + other + at;
        CHECK(results[at].shift == shift && results[at].unsent == 7);
    }
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Type_free(&fields);
}

static void long_doubles_keep_their_precision_and_ties_take_the_lower_index(void)
{
    long double share = rank == 0 ? 1 : 0x1p-60L, sum;
    MPI_Allreduce(&share, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    CHECK(sum == 1 + (size - 1) * 0x1p-60L);

    struct { long double value; int index; } pairs[] = {{-1.5L, 100 - rank}, {-rank, rank}};
    MPI_Allreduce(MPI_IN_PLACE, pairs, 2, MPI_LONG_DOUBLE_INT, MPI_MINLOC, WORLD);
    CHECK(pairs[0].index == 101 - size && pairs[1].value == 1 - size && pairs[1].index == size - 1);
}

void check(void)
{
    random_datatypes_send_what_their_model_says();
    block_lists_survive_being_moved_together();
    an_operation_sees_padded_structs_in_rank_order();
    long_doubles_keep_their_precision_and_ties_take_the_lower_index();
}
