#include "check.h"

#include <float.h>

#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define EXTERNAL "external32"

/* Checks how a datatype of ints was made, and frees it. */
static void expect(MPI_Datatype type, int combiner, int integers, const int *numbers, int addresses,
                   const MPI_Aint *places)
{
    int counts[4], found[12];
    MPI_Aint found_places[2];
    MPI_Datatype old;
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &counts[3]);
    CHECK(memcmp(counts, INTS(integers, addresses, 1, combiner), sizeof counts) == 0);
    CHECK(MPI_Type_get_contents(type, 12, 2, 1, found, found_places, &old) == MPI_SUCCESS);
    CHECK(old == MPI_INT);
    while (integers--)
        CHECK(found[integers] == numbers[integers]);
    while (addresses--)
        CHECK(found_places[addresses] == places[addresses]);
    MPI_Type_free(&type);
}

static void each_constructor_gives_its_arguments_back(void)
{
    enum { CYCLIC = MPI_DISTRIBUTE_CYCLIC, C = MPI_ORDER_C };
    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);
    expect(type, MPI_COMBINER_DUP, 0, NULL, 0, NULL);
    MPI_Type_contiguous(3, MPI_INT, &type);
    expect(type, MPI_COMBINER_CONTIGUOUS, 1, INTS(3), 0, NULL);
    MPI_Type_vector(2, 3, -4, MPI_INT, &type);
    expect(type, MPI_COMBINER_VECTOR, 3, INTS(2, 3, -4), 0, NULL);
    MPI_Type_create_hvector(2, 3, 40, MPI_INT, &type);
    expect(type, MPI_COMBINER_HVECTOR, 2, INTS(2, 3), 1, AINTS(40));
    MPI_Type_indexed(2, INTS(0, 1), INTS(7, 5), MPI_INT, &type);
    expect(type, MPI_COMBINER_INDEXED, 5, INTS(2, 0, 1, 7, 5), 0, NULL);
    MPI_Type_create_hindexed(2, INTS(3, 1), AINTS(8, -4), MPI_INT, &type);
    expect(type, MPI_COMBINER_HINDEXED, 3, INTS(2, 3, 1), 2, AINTS(8, -4));
    MPI_Type_create_indexed_block(2, 1, INTS(7, 5), MPI_INT, &type);
    expect(type, MPI_COMBINER_INDEXED_BLOCK, 4, INTS(2, 1, 7, 5), 0, NULL);
    MPI_Type_create_hindexed_block(2, 1, AINTS(8, 0), MPI_INT, &type);
    expect(type, MPI_COMBINER_HINDEXED_BLOCK, 2, INTS(2, 1), 2, AINTS(8, 0));
    MPI_Type_create_struct(1, INTS(5), AINTS(8), (MPI_Datatype[]){MPI_INT}, &type);
    expect(type, MPI_COMBINER_STRUCT, 2, INTS(1, 5), 1, AINTS(8));
    MPI_Type_create_subarray(2, INTS(9, 8), INTS(3, 4), INTS(1, 0), C, MPI_INT, &type);
    expect(type, MPI_COMBINER_SUBARRAY, 8, INTS(2, 9, 8, 3, 4, 1, 0, C), 0, NULL);
    MPI_Type_create_darray(3, 2, 1, INTS(9), INTS(CYCLIC), INTS(4), INTS(3), C, MPI_INT, &type);
    expect(type, MPI_COMBINER_DARRAY, 8, INTS(3, 2, 1, 9, CYCLIC, 4, 3, C), 0, NULL);
    MPI_Type_create_resized(MPI_INT, -4, 12, &type);
    expect(type, MPI_COMBINER_RESIZED, 0, NULL, 2, AINTS(-4, 12));
}

static void a_freed_part_is_decoded_and_nothing_is_left(void)
{
    /* There are more rounds than any preset has datatypes. */
    for (int round = 0; round < 8200; round++) {
        MPI_Datatype part, whole;
        int numbers[3];
        MPI_Type_contiguous(round, MPI_INT, &part);
        MPI_Type_indexed(1, INTS(0), INTS(0), part, &whole);
        MPI_Type_free(&part);
        CHECK(MPI_Type_get_contents(whole, 2, 0, 1, numbers, NULL, &part) == MPI_ERR_ARG);
        CHECK(MPI_Type_get_contents(whole, 3, 0, 1, numbers, NULL, &part) == MPI_SUCCESS);
        MPI_Type_free(&whole);
        expect(part, MPI_COMBINER_CONTIGUOUS, 1, &round, 0, NULL);
    }
}

static void a_full_heap_costs_only_the_contents(void)
{
    MPI_Datatype type, old;
    int counts[3], combiner;
    moc_set_allocator(refuse, free);
    CHECK(MPI_Type_vector(2, 1, 2, MPI_INT, &type) == MPI_SUCCESS);
    moc_set_allocator(malloc, free);
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK(combiner == MPI_COMBINER_VECTOR && counts[0] == 3);
    CHECK(MPI_Type_get_contents(type, 3, 0, 1, counts, NULL, &old) == MPI_ERR_NO_MEM);
    CHECK(MPI_Type_get_contents(MPI_INT, 3, 0, 1, counts, NULL, &old) == MPI_ERR_TYPE);
    MPI_Type_free(&type);
}

static void each_process_gets_its_part_of_a_distributed_array(void)
{
    int array[35], packed[35], *lengths = INTS(5, 7), *grid = INTS(2, 3);
    int *ways = INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC);
    int *hands = INTS(MPI_DISTRIBUTE_DFLT_DARG, 2);
    MPI_Datatype type;
    for (int at = 0; at < 35; at++)
        array[at] = at;
    for (int turn = 0; turn < 12; turn++) {
        int process = turn % 6, in_c = turn < 6, end = 0, count = 0;
        MPI_Count lower, extent;
        MPI_Type_create_darray(6, process, 2, lengths, ways, hands, grid,
                               in_c ? MPI_ORDER_C : MPI_ORDER_FORTRAN, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Pack(array, 1, type, packed, sizeof packed, &end, WORLD);
        for (int at = 0; at < 35; at++) {
            int row = in_c ? at / 7 : at % 5, column = in_c ? at % 7 : at / 5;
            if (row / 3 * 3 + column / 2 % 3 == process)
                CHECK(packed[count++] == at);
        }
        MPI_Type_get_extent_x(type, &lower, &extent);
        CHECK(end == count * (int)sizeof(int) && lower == 0 && extent == sizeof array);
        MPI_Type_free(&type);
    }
#define DARRAY(size, process, hands)                                                               \
    MPI_Type_create_darray(size, process, 2, lengths, ways, hands, grid, MPI_ORDER_C, MPI_INT, &type)
    CHECK(DARRAY(5, 0, hands) == MPI_ERR_ARG && DARRAY(6, 6, hands) == MPI_ERR_RANK);
    CHECK(DARRAY(6, 0, INTS(2, 2)) == MPI_ERR_ARG && DARRAY(6, 0, INTS(3, 0)) == MPI_ERR_ARG);
}

static void external32_is_the_same_on_every_target(void)
{
    struct record {
        long number;
        MPI_Aint address;
        struct { short value; int index; } pair;
        float complex[2];
        long double real;
    } out = {-2, -3, {0x102, 4}, {1, -2}, -1.5}, in = {0};
    static const char expected[] = "\xff\xff\xff\xfe" "\xff\xff\xff\xff\xff\xff\xff\xfd"
                                   "\1\2\0\0\0\4" "\x3f\x80\0\0\xc0\0\0\0"
                                   "\xbf\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0";
    char packed[42];
    MPI_Aint len, at = 0;
    MPI_Datatype type, parts[] = {MPI_LONG, MPI_AINT, MPI_SHORT_INT, MPI_COMPLEX, MPI_LONG_DOUBLE};
#define AT(field) offsetof(struct record, field)
    MPI_Type_create_struct(5, INTS(1, 1, 1, 1, 1),
                           AINTS(AT(number), AT(address), AT(pair), AT(complex), AT(real)), parts,
                           &type);
    MPI_Type_commit(&type);
    MPI_Pack_external_size(EXTERNAL, 2, type, &len);
    CHECK(len == 84 && MPI_Pack_external_size("native", 1, type, &len) == MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK(MPI_Pack_external(EXTERNAL, &out, 1, type, packed, 41, &at) == MPI_ERR_TRUNCATE);
    MPI_Pack_external(EXTERNAL, &out, 1, type, packed, 42, &at);
    CHECK(at == 42 && memcmp(packed, expected, 42) == 0);
    MPI_Unpack_external(EXTERNAL, packed, 42, &(MPI_Aint){0}, &in, 1, type);
    CHECK(in.number == -2 && in.address == -3 && in.pair.value == 0x102 && in.pair.index == 4);
    CHECK(in.complex[1] == -2 && in.real == -1.5);
    MPI_Type_free(&type);

    long double edges[] = {0, 1.0L / 3, LDBL_MAX, -LDBL_TRUE_MIN, __builtin_infl()}, back;
    for (int index = 0; index < 5; index++) {
        MPI_Pack_external(EXTERNAL, &edges[index], 1, MPI_LONG_DOUBLE, packed, 16, &(MPI_Aint){0});
        MPI_Unpack_external(EXTERNAL, packed, 16, &(MPI_Aint){0}, &back, 1, MPI_LONG_DOUBLE);
        CHECK(back == edges[index]);
    }
}

static void a_status_gives_back_the_elements_that_were_set(void)
{
    MPI_Datatype type, parts[] = {MPI_CHAR, MPI_DOUBLE_INT};
    MPI_Status status;
    MPI_Count wide, most = sizeof(void *) == 8 ? (MPI_Count)5 << 32 : 5 << 20;
    int count;
    MPI_Type_create_struct(2, INTS(1, 2), AINTS(0, 8), parts, &type);
    MPI_Status_set_cancelled(&status, 7);
    for (int elements = 0; elements <= 10; elements++) {
        MPI_Status_set_elements(&status, type, elements);
        MPI_Get_elements(&status, type, &count);
        CHECK(count == elements);
        MPI_Get_count(&status, type, &count);
        CHECK(count == (elements % 5 == 0 ? elements / 5 : MPI_UNDEFINED));
    }
    MPI_Status_set_elements_x(&status, type, most);
    MPI_Get_elements_x(&status, type, &wide);
    MPI_Test_cancelled(&status, &count);
    CHECK(wide == most && count == 1);
    CHECK(MPI_Status_set_elements(&status, type, -1) == MPI_ERR_COUNT);
    MPI_Type_free(&type);
}

static int count_deletion(MPI_Datatype type, int key, void *value, void *deletions)
{
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

static void an_attribute_follows_a_duplicate_and_keeps_to_its_kind(void)
{
    MPI_Datatype copy;
    int key, flag, deletions = 0;
    void *value;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, &deletions);
    MPI_Type_set_attr(MPI_INT, key, &key);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_delete_attr(MPI_INT, key);
    MPI_Type_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == &key && deletions == 1);
    CHECK(MPI_Comm_set_attr(WORLD, key, NULL) == MPI_ERR_KEYVAL);
    CHECK(MPI_Type_get_attr(copy, MPI_TAG_UB, &value, &flag) == MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&copy);
    CHECK(deletions == 2 && key == MPI_KEYVAL_INVALID);
}

static void fortran_datatypes_are_reduced(void)
{
    double largest[2] = {rank > 0, -rank};
    float least[2] = {-rank, rank};
    int all = rank + 256, sum = 1;
    MPI_Datatype type;
    MPI_Allreduce(MPI_IN_PLACE, largest, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, least, 1, MPI_2REAL, MPI_MINLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_LOGICAL, MPI_LAND, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INTEGER, MPI_SUM, WORLD);
    CHECK(largest[0] == 1 && largest[1] == 1 - size && least[1] == size - 1);
    CHECK(all == 1 && sum == size);
    CHECK(MPI_Reduce_local(&sum, &all, 1, MPI_LOGICAL, MPI_SUM) == MPI_ERR_OP);
    CHECK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type) == 0 && type == MPI_COMPLEX16);
    CHECK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type) == MPI_ERR_ARG);
}

void check(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    each_constructor_gives_its_arguments_back();
    a_freed_part_is_decoded_and_nothing_is_left();
    a_full_heap_costs_only_the_contents();
    each_process_gets_its_part_of_a_distributed_array();
    external32_is_the_same_on_every_target();
    a_status_gives_back_the_elements_that_were_set();
    an_attribute_follows_a_duplicate_and_keeps_to_its_kind();
    fortran_datatypes_are_reduced();
    CHECK(MPI_Aint_diff(MPI_Aint_add(40, -8), 2) == 30);
}
