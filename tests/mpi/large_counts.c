#include "check.h"

static void add(void *in, void *inout, MPI_Count *len, MPI_Datatype *type)
{
    for (MPI_Count at = 0; at < *len && *type == MPI_INT; at++)
        ((int *)inout)[at] += ((int *)in)[at];
}

static void the_large_forms_move_the_same_data(void)
{
    int out[32], in[32], sum = rank;
    MPI_Count counts[32], count;
    MPI_Aint places[32];
    MPI_Status status;
    MPI_Op op;
    for (int other = 0; other < size; other++) {
        out[other] = 100 * rank + other;
        counts[other] = 1;
        places[other] = size - 1 - other;
    }
    MPI_Sendrecv_c(out, 2, MPI_INT, next, 0, in, 32, MPI_INT, previous, 0, WORLD, &status);
    MPI_Get_count_c(&status, MPI_INT, &count);
    CHECK(count == 2 && in[1] == 100 * previous + 1);
    MPI_Allgatherv_c(out, 1, MPI_INT, in, counts, places, MPI_INT, WORLD);
    for (int other = 0; other < size; other++)
        CHECK(in[size - 1 - other] == 100 * other);
    MPI_Op_create_c(add, 1, &op);
    MPI_Allreduce_c(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD);
    CHECK(sum == size * (size - 1) / 2);
    CHECK(MPI_Send_c(out, -1, MPI_INT, next, 0, WORLD) == MPI_ERR_COUNT);
    /* Cut to 32 bits, it would be 1. */
    CHECK(MPI_Send_c(out, (1LL << 32) + 1, MPI_BYTE, next, 0, WORLD) == MPI_ERR_COUNT);
}

static void a_datatype_gives_back_its_large_counts(void)
{
    const MPI_Count sizes[] = {4, 6}, parts[] = {2, 3}, starts[] = {1, 2};
    MPI_Count envelope[4], counts[6], bytes;
    MPI_Datatype type, old;
    int combiner, integers[2], plain[3];
    MPI_Type_create_subarray_c(2, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &type);
    MPI_Type_size_c(type, &bytes);
    MPI_Type_get_envelope_c(type, envelope, envelope + 1, envelope + 2, envelope + 3, &combiner);
    CHECK(bytes == 24 && combiner == MPI_COMBINER_SUBARRAY);
    CHECK(memcmp(envelope, (MPI_Count[]){2, 0, 6, 1}, sizeof envelope) == 0);
    MPI_Type_get_contents_c(type, 2, 0, 6, 1, integers, NULL, counts, &old);
    CHECK(integers[0] == 2 && integers[1] == MPI_ORDER_C && old == MPI_INT);
    CHECK(memcmp(counts, (MPI_Count[]){4, 6, 2, 3, 1, 2}, sizeof counts) == 0);
    CHECK(MPI_Type_get_envelope(type, plain, plain + 1, plain + 2, &combiner) == MPI_ERR_TYPE);

    int code = MPI_Type_contiguous_c(3LL << 31, MPI_INT, &type);
    CHECK(code == (sizeof(void *) == 8 ? MPI_SUCCESS : MPI_ERR_COUNT));
    CHECK(code != MPI_SUCCESS || (MPI_Type_size_c(type, &bytes), bytes == 3LL << 33));
}

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    the_large_forms_move_the_same_data();
    a_datatype_gives_back_its_large_counts();
}
