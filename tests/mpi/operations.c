/* Each predefined operation gives what C's own operators do, on each kind of value. */
#include <complex.h>

#include "check.h"

enum { COUNT = 3 };

/* The values `a` and `b` are combined, with their places exchanged in the middle element. */
#define GIVES(type, datatype, op, first, second, result)                                           \
    do {                                                                                           \
        type in[COUNT] = {first, second, first}, out[COUNT] = {second, first, second};             \
        type a = first, b = second, wanted = result;                                               \
        MPI_Reduce_local(in, out, COUNT, datatype, op);                                            \
        CHECK(out[0] == wanted && out[1] == wanted && out[2] == wanted);                           \
    } while (0)

#define SUMS(type, datatype, first, second)                                                        \
    GIVES(type, datatype, MPI_SUM, first, second, a + b);                                          \
    GIVES(type, datatype, MPI_PROD, first, second, a * b)

#define NUMBER(type, datatype, first, second)                                                      \
    SUMS(type, datatype, first, second);                                                           \
    GIVES(type, datatype, MPI_MIN, first, second, a < b ? a : b);                                  \
    GIVES(type, datatype, MPI_MAX, first, second, a > b ? a : b)

#define BITS(type, datatype)                                                                       \
    GIVES(type, datatype, MPI_BAND, -3, 6, a & b);                                                 \
    GIVES(type, datatype, MPI_BOR, -4, 6, a | b);                                                  \
    GIVES(type, datatype, MPI_BXOR, -3, 6, a ^ b)

#define TRUTHS(type, datatype)                                                                     \
    for (int left = 0; left <= 2; left += 2) {                                                     \
        GIVES(type, datatype, MPI_LAND, left, 1, a && b);                                          \
        GIVES(type, datatype, MPI_LOR, left, 1, a || b);                                           \
        GIVES(type, datatype, MPI_LXOR, left, 1, !a != !b);                                        \
    }

#define INTEGER(type, datatype)                                                                    \
    NUMBER(type, datatype, -3, 6);                                                                 \
    BITS(type, datatype);                                                                          \
    TRUTHS(type, datatype)

/* The values fall with the rank, rise with it, and are equal. */
#define PAIR(type, index, datatype)                                                                \
    do {                                                                                           \
        struct {                                                                                   \
            type value;                                                                            \
            index at;                                                                              \
        } in[COUNT] = {{-rank, rank}, {rank, rank}, {7, -rank}}, out[COUNT];                       \
        int last = size - 1;                                                                       \
        MPI_Allreduce(in, out, COUNT, datatype, MPI_MINLOC, WORLD);                                \
        CHECK(out[0].value == -last && out[0].at == last && out[1].at == 0 && out[2].at == -last); \
        MPI_Allreduce(in, out, COUNT, datatype, MPI_MAXLOC, WORLD);                                \
        CHECK(out[1].value == last && out[1].at == last && out[0].at == 0 && out[2].at == -last);  \
    } while (0)

static void is_refused(MPI_Datatype datatype, MPI_Op op)
{
    long double in[4] = {0}, out[4] = {0};
    CHECK(MPI_Reduce_local(in, out, 1, datatype, op) == MPI_ERR_OP);
}

void check(void)
{
    INTEGER(int8_t, MPI_INT8_T);
    INTEGER(int16_t, MPI_INT16_T);
    INTEGER(int32_t, MPI_INT32_T);
    INTEGER(int64_t, MPI_INT64_T);
    INTEGER(uint8_t, MPI_UINT8_T);
    INTEGER(uint16_t, MPI_UINT16_T);
    INTEGER(uint32_t, MPI_UINT32_T);
    INTEGER(uint64_t, MPI_UINT64_T);
    BITS(uint8_t, MPI_BYTE);
    TRUTHS(_Bool, MPI_C_BOOL);
    TRUTHS(int, MPI_LOGICAL);
    NUMBER(float, MPI_FLOAT, -1.5, 4);
    NUMBER(double, MPI_DOUBLE, -1.5, 4);
    NUMBER(long double, MPI_LONG_DOUBLE, -1.5, 4);
    SUMS(float complex, MPI_C_COMPLEX, 1 + 2 * I, 3 - 5 * I);
    SUMS(double complex, MPI_C_DOUBLE_COMPLEX, 1 + 2 * I, 3 + 5 * I);
    SUMS(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, 1 + 2 * I, 3 - 5 * I);
    PAIR(short, int, MPI_SHORT_INT);
    PAIR(int, int, MPI_2INT);
    PAIR(long, int, MPI_LONG_INT);
    PAIR(float, int, MPI_FLOAT_INT);
    PAIR(double, int, MPI_DOUBLE_INT);
    PAIR(long double, int, MPI_LONG_DOUBLE_INT);
    PAIR(float, float, MPI_2REAL);
    PAIR(double, double, MPI_2DOUBLE_PRECISION);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    is_refused(MPI_FLOAT, MPI_BAND);
    is_refused(MPI_DOUBLE, MPI_LOR);
    is_refused(MPI_BYTE, MPI_SUM);
    is_refused(MPI_C_BOOL, MPI_BXOR);
    is_refused(MPI_C_COMPLEX, MPI_MAX);
    is_refused(MPI_2INT, MPI_SUM);
    is_refused(MPI_INT, MPI_MINLOC);
    is_refused(MPI_INT, MPI_REPLACE);
    is_refused(MPI_PACKED, MPI_BOR);
}
