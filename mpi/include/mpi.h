/* MPI for the cores of one chip.
 *
 * It uses the types and values of the MPI 5.0 standard ABI, and declares only the functions that MOC
 * has. The standard says what each function does; docs/mpi.md lists what is left out, and the
 * comment above each group of functions says what is particular to MOC. */
#ifndef MOC_MPI_H
#define MOC_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPI_VERSION                    5
#define MPI_SUBVERSION                 0

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;
typedef int MPI_Fint;

typedef struct MPI_ABI_Comm *MPI_Comm;
typedef struct MPI_ABI_Datatype *MPI_Datatype;
typedef struct MPI_ABI_Errhandler *MPI_Errhandler;
typedef struct MPI_ABI_Group *MPI_Group;
typedef struct MPI_ABI_Info *MPI_Info;
typedef struct MPI_ABI_Message *MPI_Message;
typedef struct MPI_ABI_Op *MPI_Op;
typedef struct MPI_ABI_Request *MPI_Request;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

typedef void MPI_User_function(void *in, void *inout, int *len, MPI_Datatype *type);
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *len, MPI_Datatype *type);
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int key, void *state, void *in, void *out,
                                        int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int key, void *value, void *state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;
typedef int MPI_Type_copy_attr_function(MPI_Datatype type, int key, void *state, void *in, void *out,
                                        int *flag);
typedef int MPI_Type_delete_attr_function(MPI_Datatype type, int key, void *value, void *state);
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef int MPI_Grequest_query_function(void *state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *state);
typedef int MPI_Grequest_cancel_function(void *state, int complete);

/* Handles */
#define MPI_COMM_NULL                  ((MPI_Comm)0x100)
#define MPI_COMM_WORLD                 ((MPI_Comm)0x101)
#define MPI_COMM_SELF                  ((MPI_Comm)0x102)
#define MPI_GROUP_NULL                 ((MPI_Group)0x108)
#define MPI_GROUP_EMPTY                ((MPI_Group)0x109)
#define MPI_REQUEST_NULL               ((MPI_Request)0x180)
#define MPI_MESSAGE_NULL               ((MPI_Message)0x128)
#define MPI_MESSAGE_NO_PROC            ((MPI_Message)0x129)
#define MPI_INFO_NULL                  ((MPI_Info)0x130)
#define MPI_INFO_ENV                   ((MPI_Info)0x131)
#define MPI_ERRHANDLER_NULL            ((MPI_Errhandler)0x140)
#define MPI_ERRORS_ARE_FATAL           ((MPI_Errhandler)0x141)
#define MPI_ERRORS_ABORT               ((MPI_Errhandler)0x142)
#define MPI_ERRORS_RETURN              ((MPI_Errhandler)0x143)

/* Operations. No reduction takes the last two. */
#define MPI_OP_NULL                    ((MPI_Op)0x20)
#define MPI_SUM                        ((MPI_Op)0x21)
#define MPI_MIN                        ((MPI_Op)0x22)
#define MPI_MAX                        ((MPI_Op)0x23)
#define MPI_PROD                       ((MPI_Op)0x24)
#define MPI_BAND                       ((MPI_Op)0x28)
#define MPI_BOR                        ((MPI_Op)0x29)
#define MPI_BXOR                       ((MPI_Op)0x2a)
#define MPI_LAND                       ((MPI_Op)0x30)
#define MPI_LOR                        ((MPI_Op)0x31)
#define MPI_LXOR                       ((MPI_Op)0x32)
#define MPI_MINLOC                     ((MPI_Op)0x38)
#define MPI_MAXLOC                     ((MPI_Op)0x39)
#define MPI_REPLACE                    ((MPI_Op)0x3c)
#define MPI_NO_OP                      ((MPI_Op)0x3d)

/* Datatypes */
#define MPI_DATATYPE_NULL              ((MPI_Datatype)0x200)
#define MPI_AINT                       ((MPI_Datatype)0x201)
#define MPI_COUNT                      ((MPI_Datatype)0x202)
#define MPI_OFFSET                     ((MPI_Datatype)0x203)
#define MPI_PACKED                     ((MPI_Datatype)0x207)
#define MPI_SHORT                      ((MPI_Datatype)0x208)
#define MPI_INT                        ((MPI_Datatype)0x209)
#define MPI_LONG                       ((MPI_Datatype)0x20a)
#define MPI_LONG_LONG_INT              ((MPI_Datatype)0x20b)
#define MPI_UNSIGNED_SHORT             ((MPI_Datatype)0x20c)
#define MPI_UNSIGNED                   ((MPI_Datatype)0x20d)
#define MPI_UNSIGNED_LONG              ((MPI_Datatype)0x20e)
#define MPI_UNSIGNED_LONG_LONG         ((MPI_Datatype)0x20f)
#define MPI_FLOAT                      ((MPI_Datatype)0x210)
#define MPI_C_COMPLEX                  ((MPI_Datatype)0x212)
#define MPI_CXX_FLOAT_COMPLEX          ((MPI_Datatype)0x213)
#define MPI_DOUBLE                     ((MPI_Datatype)0x214)
#define MPI_C_DOUBLE_COMPLEX           ((MPI_Datatype)0x216)
#define MPI_CXX_DOUBLE_COMPLEX         ((MPI_Datatype)0x217)
#define MPI_LONG_DOUBLE                ((MPI_Datatype)0x220)
#define MPI_C_LONG_DOUBLE_COMPLEX      ((MPI_Datatype)0x224)
#define MPI_CXX_LONG_DOUBLE_COMPLEX    ((MPI_Datatype)0x225)
#define MPI_FLOAT_INT                  ((MPI_Datatype)0x228)
#define MPI_DOUBLE_INT                 ((MPI_Datatype)0x229)
#define MPI_LONG_INT                   ((MPI_Datatype)0x22a)
#define MPI_2INT                       ((MPI_Datatype)0x22b)
#define MPI_SHORT_INT                  ((MPI_Datatype)0x22c)
#define MPI_LONG_DOUBLE_INT            ((MPI_Datatype)0x22d)
#define MPI_C_BOOL                     ((MPI_Datatype)0x238)
#define MPI_CXX_BOOL                   ((MPI_Datatype)0x239)
#define MPI_WCHAR                      ((MPI_Datatype)0x23c)
#define MPI_INT8_T                     ((MPI_Datatype)0x240)
#define MPI_UINT8_T                    ((MPI_Datatype)0x241)
#define MPI_CHAR                       ((MPI_Datatype)0x243)
#define MPI_SIGNED_CHAR                ((MPI_Datatype)0x244)
#define MPI_UNSIGNED_CHAR              ((MPI_Datatype)0x245)
#define MPI_BYTE                       ((MPI_Datatype)0x247)
#define MPI_INT16_T                    ((MPI_Datatype)0x248)
#define MPI_UINT16_T                   ((MPI_Datatype)0x249)
#define MPI_INT32_T                    ((MPI_Datatype)0x250)
#define MPI_UINT32_T                   ((MPI_Datatype)0x251)
#define MPI_INT64_T                    ((MPI_Datatype)0x258)
#define MPI_UINT64_T                   ((MPI_Datatype)0x259)
#define MPI_INTEGER1                   ((MPI_Datatype)0x2c1)
#define MPI_INTEGER2                   ((MPI_Datatype)0x2c9)
#define MPI_INTEGER4                   ((MPI_Datatype)0x2d1)
#define MPI_REAL4                      ((MPI_Datatype)0x2d2)
#define MPI_INTEGER8                   ((MPI_Datatype)0x2d9)
#define MPI_REAL8                      ((MPI_Datatype)0x2da)
#define MPI_COMPLEX8                   ((MPI_Datatype)0x2db)
#define MPI_INTEGER16                  ((MPI_Datatype)0x2e1)
#define MPI_REAL16                     ((MPI_Datatype)0x2e2)
#define MPI_COMPLEX16                  ((MPI_Datatype)0x2e3)
#define MPI_COMPLEX32                  ((MPI_Datatype)0x2eb)
#define MPI_LONG_LONG                  ((MPI_Datatype)0x20b)
#define MPI_C_FLOAT_COMPLEX            ((MPI_Datatype)0x212)
#define MPI_LOGICAL                    ((MPI_Datatype)0x218)
#define MPI_INTEGER                    ((MPI_Datatype)0x219)
#define MPI_REAL                       ((MPI_Datatype)0x21a)
#define MPI_COMPLEX                    ((MPI_Datatype)0x21b)
#define MPI_DOUBLE_PRECISION           ((MPI_Datatype)0x21c)
#define MPI_DOUBLE_COMPLEX             ((MPI_Datatype)0x21d)
#define MPI_CHARACTER                  ((MPI_Datatype)0x21e)
#define MPI_2REAL                      ((MPI_Datatype)0x230)
#define MPI_2DOUBLE_PRECISION          ((MPI_Datatype)0x231)
#define MPI_2INTEGER                   ((MPI_Datatype)0x232)

/* Error classes */
#define MPI_SUCCESS                    0
#define MPI_ERR_BUFFER                 1
#define MPI_ERR_COUNT                  2
#define MPI_ERR_TYPE                   3
#define MPI_ERR_TAG                    4
#define MPI_ERR_COMM                   5
#define MPI_ERR_RANK                   6
#define MPI_ERR_REQUEST                7
#define MPI_ERR_ROOT                   8
#define MPI_ERR_GROUP                  9
#define MPI_ERR_OP                     10
#define MPI_ERR_TOPOLOGY               11
#define MPI_ERR_DIMS                   12
#define MPI_ERR_ARG                    13
#define MPI_ERR_UNKNOWN                14
#define MPI_ERR_TRUNCATE               15
#define MPI_ERR_OTHER                  16
#define MPI_ERR_INTERN                 17
#define MPI_ERR_PENDING                18
#define MPI_ERR_IN_STATUS              19
#define MPI_ERR_ACCESS                 20
#define MPI_ERR_AMODE                  21
#define MPI_ERR_ASSERT                 22
#define MPI_ERR_BAD_FILE               23
#define MPI_ERR_BASE                   24
#define MPI_ERR_CONVERSION             25
#define MPI_ERR_DISP                   26
#define MPI_ERR_DUP_DATAREP            27
#define MPI_ERR_FILE_EXISTS            28
#define MPI_ERR_FILE_IN_USE            29
#define MPI_ERR_FILE                   30
#define MPI_ERR_INFO_KEY               31
#define MPI_ERR_INFO_NOKEY             32
#define MPI_ERR_INFO_VALUE             33
#define MPI_ERR_INFO                   34
#define MPI_ERR_IO                     35
#define MPI_ERR_KEYVAL                 36
#define MPI_ERR_LOCKTYPE               37
#define MPI_ERR_NAME                   38
#define MPI_ERR_NO_MEM                 39
#define MPI_ERR_NOT_SAME               40
#define MPI_ERR_NO_SPACE               41
#define MPI_ERR_NO_SUCH_FILE           42
#define MPI_ERR_PORT                   43
#define MPI_ERR_QUOTA                  44
#define MPI_ERR_READ_ONLY              45
#define MPI_ERR_RMA_ATTACH             46
#define MPI_ERR_RMA_CONFLICT           47
#define MPI_ERR_RMA_RANGE              48
#define MPI_ERR_RMA_SHARED             49
#define MPI_ERR_RMA_SYNC               50
#define MPI_ERR_SERVICE                51
#define MPI_ERR_SIZE                   52
#define MPI_ERR_SPAWN                  53
#define MPI_ERR_UNSUPPORTED_DATAREP    54
#define MPI_ERR_UNSUPPORTED_OPERATION  55
#define MPI_ERR_WIN                    56
#define MPI_ERR_RMA_FLAVOR             57
#define MPI_ERR_PROC_ABORTED           58
#define MPI_ERR_VALUE_TOO_LARGE        59
#define MPI_ERR_SESSION                60
#define MPI_ERR_ERRHANDLER             61
#define MPI_ERR_ABI                    62
#define MPI_ERR_LASTCODE               16383

/* Special arguments */
#define MPI_BOTTOM                     ((void *)0)
#define MPI_IN_PLACE                   ((void *)1)
#define MPI_BUFFER_AUTOMATIC           ((void *)2)
#define MPI_STATUS_IGNORE              ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE            ((MPI_Status *)0)
#define MPI_UNWEIGHTED                 ((int *)10)
#define MPI_WEIGHTS_EMPTY              ((int *)11)
#define MPI_ARGV_NULL                  ((char **)0)
#define MPI_ARGVS_NULL                 ((char ***)0)
#define MPI_ERRCODES_IGNORE            ((int *)0)
#define MPI_ANY_SOURCE                 (-1)
#define MPI_ANY_TAG                    (-2)
#define MPI_PROC_NULL                  (-3)
#define MPI_ROOT                       (-4)
#define MPI_UNDEFINED                  (-32766)
#define MPI_ORDER_C                    12
#define MPI_ORDER_FORTRAN              15
#define MPI_DISTRIBUTE_NONE            16
#define MPI_DISTRIBUTE_BLOCK           17
#define MPI_DISTRIBUTE_CYCLIC          18
#define MPI_DISTRIBUTE_DFLT_DARG       19
#define MPI_COMM_TYPE_SHARED           221
#define MPI_COMM_TYPE_HW_UNGUIDED      222
#define MPI_COMM_TYPE_HW_GUIDED        223
#define MPI_COMM_TYPE_RESOURCE_GUIDED  224
#define MPI_TYPECLASS_INTEGER          192
#define MPI_TYPECLASS_REAL             193
#define MPI_TYPECLASS_COMPLEX          194

/* Sizes */
#define MPI_MAX_ERROR_STRING           512
#define MPI_MAX_INFO_KEY               256
#define MPI_MAX_INFO_VAL               1024
#define MPI_MAX_DATAREP_STRING         128
#define MPI_MAX_PORT_NAME              1024
#define MPI_MAX_LIBRARY_VERSION_STRING 8192
#define MPI_MAX_OBJECT_NAME            128
#define MPI_MAX_PROCESSOR_NAME         256
#define MPI_MAX_STRINGTAG_LEN          1024
#define MPI_BSEND_OVERHEAD             512

/* Answers */
#define MPI_THREAD_SINGLE              0
#define MPI_THREAD_FUNNELED            1024
#define MPI_THREAD_SERIALIZED          2048
#define MPI_THREAD_MULTIPLE            4096
#define MPI_IDENT                      201
#define MPI_CONGRUENT                  202
#define MPI_SIMILAR                    203
#define MPI_UNEQUAL                    204
#define MPI_CART                       211
#define MPI_GRAPH                      212
#define MPI_DIST_GRAPH                 213
#define MPI_COMBINER_NAMED             101
#define MPI_COMBINER_DUP               102
#define MPI_COMBINER_CONTIGUOUS        103
#define MPI_COMBINER_VECTOR            104
#define MPI_COMBINER_HVECTOR           105
#define MPI_COMBINER_INDEXED           106
#define MPI_COMBINER_HINDEXED          107
#define MPI_COMBINER_INDEXED_BLOCK     108
#define MPI_COMBINER_HINDEXED_BLOCK    109
#define MPI_COMBINER_STRUCT            110
#define MPI_COMBINER_SUBARRAY          111
#define MPI_COMBINER_DARRAY            112
#define MPI_COMBINER_F90_REAL          113
#define MPI_COMBINER_F90_COMPLEX       114
#define MPI_COMBINER_F90_INTEGER       115
#define MPI_COMBINER_RESIZED           116
#define MPI_COMBINER_VALUE_INDEX       117

/* Attributes. The callbacks here are marks, which cannot be called. */
#define MPI_KEYVAL_INVALID             0
#define MPI_TAG_UB                     501
#define MPI_IO                         502
#define MPI_HOST                       503
#define MPI_WTIME_IS_GLOBAL            504
#define MPI_APPNUM                     505
#define MPI_LASTUSEDCODE               506
#define MPI_UNIVERSE_SIZE              507
#define MPI_COMM_NULL_COPY_FN          ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_DUP_FN                ((MPI_Comm_copy_attr_function *)1)
#define MPI_COMM_NULL_DELETE_FN        ((MPI_Comm_delete_attr_function *)0)
#define MPI_NULL_COPY_FN               ((MPI_Copy_function *)0)
#define MPI_DUP_FN                     ((MPI_Copy_function *)1)
#define MPI_NULL_DELETE_FN             ((MPI_Delete_function *)0)
#define MPI_TYPE_NULL_COPY_FN          ((MPI_Type_copy_attr_function *)0)
#define MPI_TYPE_DUP_FN                ((MPI_Type_copy_attr_function *)1)
#define MPI_TYPE_NULL_DELETE_FN        ((MPI_Type_delete_attr_function *)0)

/* Windows and files. MOC has no file I/O, but shared headers name its types and constants. */
typedef struct MPI_ABI_File *MPI_File;
typedef struct MPI_ABI_Win *MPI_Win;
typedef int MPI_Win_copy_attr_function(MPI_Win win, int key, void *state, void *in, void *out,
                                       int *flag);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int key, void *value, void *state);
typedef void MPI_Win_errhandler_function(MPI_Win *win, int *code, ...);
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
#define MPI_FILE_NULL                  ((MPI_File)0x118)
#define MPI_WIN_NULL                   ((MPI_Win)0x110)
#define MPI_WIN_FLAVOR_CREATE          311
#define MPI_WIN_FLAVOR_ALLOCATE        312
#define MPI_WIN_FLAVOR_DYNAMIC         313
#define MPI_WIN_FLAVOR_SHARED          314
#define MPI_WIN_UNIFIED                321
#define MPI_WIN_SEPARATE               322
#define MPI_WIN_BASE                   601
#define MPI_WIN_DISP_UNIT              602
#define MPI_WIN_SIZE                   603
#define MPI_WIN_CREATE_FLAVOR          604
#define MPI_WIN_MODEL                  605
#define MPI_WIN_NULL_COPY_FN           ((MPI_Win_copy_attr_function *)0)
#define MPI_WIN_DUP_FN                 ((MPI_Win_copy_attr_function *)1)
#define MPI_WIN_NULL_DELETE_FN         ((MPI_Win_delete_attr_function *)0)
#define MPI_LOCK_EXCLUSIVE             301
#define MPI_LOCK_SHARED                302
#define MPI_MODE_APPEND                1
#define MPI_MODE_CREATE                2
#define MPI_MODE_DELETE_ON_CLOSE       4
#define MPI_MODE_EXCL                  8
#define MPI_MODE_RDONLY                16
#define MPI_MODE_RDWR                  32
#define MPI_MODE_SEQUENTIAL            64
#define MPI_MODE_UNIQUE_OPEN           128
#define MPI_MODE_WRONLY                256
#define MPI_MODE_NOCHECK               1024
#define MPI_MODE_NOPRECEDE             2048
#define MPI_MODE_NOPUT                 4096
#define MPI_MODE_NOSTORE               8192
#define MPI_MODE_NOSUCCEED             16384
#define MPI_SEEK_CUR                   401
#define MPI_SEEK_END                   402
#define MPI_SEEK_SET                   403
#define MPI_DISPLACEMENT_CURRENT       ((MPI_Offset)-1)

/* Each function has a twin whose name starts with PMPI_, so a profiler can define the MPI_ one. */
#define MOC_TWICE(result, name, arguments) result name arguments; result P##name arguments;

/* Starting, ending and the environment
 *
 * MPI_Get_processor_name gives "core-N", or on the board ucx the machine's name. MPI_APPNUM numbers
 * the programs of `a : b` from 0.
 *
 * MPI_Finalize waits for the rank's freed requests, and cancels a freed receive for which its world
 * has sent nothing. It exchanges a message with every rank, so firmware that talks to a Rust core
 * calls moc_flush_to_stop instead. When the tool runs the program beside a Rust one, MPI_Finalize
 * waits only for the rank's own messages and freed requests. A send to a rank that has ended cannot
 * be cancelled then. */
MOC_TWICE(int, MPI_Init, (int *argc, char ***argv))
MOC_TWICE(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided))
MOC_TWICE(int, MPI_Initialized, (int *flag))
MOC_TWICE(int, MPI_Finalized, (int *flag))
MOC_TWICE(int, MPI_Is_thread_main, (int *flag))
MOC_TWICE(int, MPI_Finalize, (void))
MOC_TWICE(int, MPI_Abort, (MPI_Comm comm, int code))
MOC_TWICE(int, MPI_Query_thread, (int *provided))
MOC_TWICE(int, MPI_Get_version, (int *version, int *subversion))
MOC_TWICE(int, MPI_Get_library_version, (char *text, int *len))
MOC_TWICE(int, MPI_Get_processor_name, (char *text, int *len))
MOC_TWICE(int, MPI_Get_hw_resource_info, (MPI_Info *info))
MOC_TWICE(double, MPI_Wtime, (void))
MOC_TWICE(double, MPI_Wtick, (void))
MOC_TWICE(int, MPI_Pcontrol, (int level, ...))
MOC_TWICE(int, MPI_Alloc_mem, (MPI_Aint size, MPI_Info info, void *address))
MOC_TWICE(int, MPI_Free_mem, (void *base))

/* Errors
 *
 * A call that has no communicator returns its error if MPI_COMM_WORLD or MPI_COMM_SELF has the
 * handler MPI_ERRORS_RETURN. */
MOC_TWICE(int, MPI_Comm_create_errhandler, (MPI_Comm_errhandler_function *function,
    MPI_Errhandler *handler))
MOC_TWICE(int, MPI_Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler *handler))
MOC_TWICE(int, MPI_Comm_call_errhandler, (MPI_Comm comm, int code))
MOC_TWICE(int, MPI_Errhandler_free, (MPI_Errhandler *handler))
MOC_TWICE(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler))
MOC_TWICE(int, MPI_Error_class, (int code, int *errorclass))
MOC_TWICE(int, MPI_Error_string, (int code, char *text, int *len))
MOC_TWICE(int, MPI_Add_error_class, (int *errorclass))
MOC_TWICE(int, MPI_Add_error_code, (int errorclass, int *code))
MOC_TWICE(int, MPI_Add_error_string, (int code, const char *text))
MOC_TWICE(int, MPI_Remove_error_class, (int errorclass))
MOC_TWICE(int, MPI_Remove_error_code, (int code))
MOC_TWICE(int, MPI_Remove_error_string, (int code))

/* Info objects
 *
 * A key has at most 255 bytes, and a value 1,024. MPI_INFO_ENV holds only "maxprocs". Hints are
 * ignored, except for those of a spawn and "mpi_shared_memory" in a guided split, so
 * MPI_Comm_get_info gives an empty object. These calls never wait for memory. */
MOC_TWICE(int, MPI_Info_create, (MPI_Info *info))
MOC_TWICE(int, MPI_Info_create_env, (int argc, char *argv[], MPI_Info *info))
MOC_TWICE(int, MPI_Info_dup, (MPI_Info info, MPI_Info *newinfo))
MOC_TWICE(int, MPI_Info_free, (MPI_Info *info))
MOC_TWICE(int, MPI_Info_set, (MPI_Info info, const char *key, const char *value))
MOC_TWICE(int, MPI_Info_delete, (MPI_Info info, const char *key))
MOC_TWICE(int, MPI_Info_get, (MPI_Info info, const char *key, int valuelen, char *value, int *flag))
MOC_TWICE(int, MPI_Info_get_string, (MPI_Info info, const char *key, int *buflen, char *value,
    int *flag))
MOC_TWICE(int, MPI_Info_get_valuelen, (MPI_Info info, const char *key, int *valuelen, int *flag))
MOC_TWICE(int, MPI_Info_get_nkeys, (MPI_Info info, int *nkeys))
MOC_TWICE(int, MPI_Info_get_nthkey, (MPI_Info info, int n, char *key))
MOC_TWICE(int, MPI_Comm_set_info, (MPI_Comm comm, MPI_Info info))
MOC_TWICE(int, MPI_Comm_get_info, (MPI_Comm comm, MPI_Info *info))

/* Sending and receiving
 *
 * Starting a send is local: what the kernel cannot take yet waits in the library, in order.
 * MPI_Sendrecv_replace and MPI_Isendrecv_replace take memory for a copy of the message, since the
 * peer may receive all of it before it sends anything.
 *
 * A sender waits once it has used up its MOC_MPI_IDS for a peer, or when a short MPI_Send finds the
 * arena full. If the receiver then waits or tests for 30 ms without receiving anything from that
 * sender, it "spills" the sender's messages: it moves them to its heap, until it receives one of
 * them.
 *
 * - The 30 ms grow to 3 s if the sender has long been ahead. A receiver that only tests needs
 *   several hundred tests.
 * - Spilled messages keep their order, and take at most half of the free heap. They are lost with
 *   the other messages if their sender restarts.
 * - A spilled send counts as received for moc_flush. A synchronous one still ends only when it is
 *   received. MPI_Cancel ends that wait, but does not take the message back.
 * - A receive searches the spilled messages from the oldest, and MPI_Bsend looks at every buffered
 *   send that is under way, so both are slow when there are very many. Each spilled synchronous
 *   send waits among its rank's posted receives, which every arriving message may search. Two ranks
 *   that each start tens of thousands of MPI_Issends to the other, before either receives,
 *   therefore take seconds.
 * - Nothing is spilled without an allocator or free memory, or if the sender is a Rust core. After
 *   10 s in which no send has moved, a C sender with requests prints the name of the setting. */
MOC_TWICE(int, MPI_Send, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Ssend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Bsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Rsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Recv, (void *buf, int count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Sendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
    int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
    MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Sendrecv_replace, (void *buf, int count, MPI_Datatype type, int dest,
    int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status))
MOC_TWICE(int, MPI_Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message,
    MPI_Status *status))
MOC_TWICE(int, MPI_Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
    MPI_Status *status))
MOC_TWICE(int, MPI_Mrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message,
    MPI_Status *status))
MOC_TWICE(int, MPI_Get_count, (const MPI_Status *status, MPI_Datatype type, int *count))
MOC_TWICE(int, MPI_Get_elements, (const MPI_Status *status, MPI_Datatype type, int *count))
MOC_TWICE(int, MPI_Get_elements_x, (const MPI_Status *status, MPI_Datatype type, MPI_Count *count))
MOC_TWICE(int, MPI_Status_set_elements, (MPI_Status *status, MPI_Datatype type, int count))
MOC_TWICE(int, MPI_Status_set_elements_x, (MPI_Status *status, MPI_Datatype type, MPI_Count count))
MOC_TWICE(int, MPI_Status_set_cancelled, (MPI_Status *status, int flag))
MOC_TWICE(int, MPI_Status_get_source, (const MPI_Status *status, int *source))
MOC_TWICE(int, MPI_Status_set_source, (MPI_Status *status, int source))
MOC_TWICE(int, MPI_Status_get_tag, (const MPI_Status *status, int *tag))
MOC_TWICE(int, MPI_Status_set_tag, (MPI_Status *status, int tag))
MOC_TWICE(int, MPI_Status_get_error, (const MPI_Status *status, int *error))
MOC_TWICE(int, MPI_Status_set_error, (MPI_Status *status, int error))
MOC_TWICE(int, MPI_Buffer_attach, (void *buffer, int size))
MOC_TWICE(int, MPI_Buffer_detach, (void *buffer_address, int *size))
MOC_TWICE(int, MPI_Buffer_flush, (void))
MOC_TWICE(int, MPI_Buffer_iflush, (MPI_Request *request))
MOC_TWICE(int, MPI_Comm_attach_buffer, (MPI_Comm comm, void *buffer, int size))
MOC_TWICE(int, MPI_Comm_detach_buffer, (MPI_Comm comm, void *address, int *size))
MOC_TWICE(int, MPI_Comm_flush_buffer, (MPI_Comm comm))
MOC_TWICE(int, MPI_Comm_iflush_buffer, (MPI_Comm comm, MPI_Request *request))

/* Requests
 *
 * With an allocator, the table of requests doubles when it is full, and never shrinks.
 *
 * A request that is freed while under way, or a buffered send, keeps its entry until it ends. So do
 * its communicator and datatype, even if the program has freed them. A call that finds such a table
 * or the heap full waits for the requests that could make room, or for another thread to make it:
 *
 * - If they include a send to another rank, it waits for as long as that rank lives. When none has
 *   ended for 10 s, it prints one line that names what is full.
 * - If they are others that a rank or a thread could end, such as receives, it fails with
 *   MPI_ERR_NO_MEM when none has ended for 10 s.
 * - If there are none, or nobody else could end them, it fails with MPI_ERR_NO_MEM at once. */
MOC_TWICE(int, MPI_Isend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Issend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Ibsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Irsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Send_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Ssend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Bsend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Rsend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Irecv, (void *buf, int count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Recv_init, (void *buf, int count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Imrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message,
    MPI_Request *request))
MOC_TWICE(int, MPI_Isendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
    int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Isendrecv_replace, (void *buf, int count, MPI_Datatype type, int dest,
    int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Grequest_start, (MPI_Grequest_query_function *query_fn,
    MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn, void *state,
    MPI_Request *request))
MOC_TWICE(int, MPI_Grequest_complete, (MPI_Request request))
MOC_TWICE(int, MPI_Start, (MPI_Request *request))
MOC_TWICE(int, MPI_Cancel, (MPI_Request *request))
MOC_TWICE(int, MPI_Request_free, (MPI_Request *request))
MOC_TWICE(int, MPI_Startall, (int count, MPI_Request requests[]))
MOC_TWICE(int, MPI_Wait, (MPI_Request *request, MPI_Status *status))
MOC_TWICE(int, MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *statuses))
MOC_TWICE(int, MPI_Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status))
MOC_TWICE(int, MPI_Waitsome, (int count, MPI_Request requests[], int *outcount, int indices[],
    MPI_Status *statuses))
MOC_TWICE(int, MPI_Testsome, (int count, MPI_Request requests[], int *outcount, int indices[],
    MPI_Status *statuses))
MOC_TWICE(int, MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status))
MOC_TWICE(int, MPI_Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses))
MOC_TWICE(int, MPI_Testany, (int count, MPI_Request requests[], int *index, int *flag,
    MPI_Status *status))
MOC_TWICE(int, MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status))
MOC_TWICE(int, MPI_Request_get_status_all, (int count, const MPI_Request requests[], int *flag,
    MPI_Status *statuses))
MOC_TWICE(int, MPI_Request_get_status_any, (int count, const MPI_Request requests[], int *index, int
    *flag, MPI_Status *status))
MOC_TWICE(int, MPI_Request_get_status_some, (int count, const MPI_Request requests[], int *outcount,
    int indices[], MPI_Status *statuses))
MOC_TWICE(int, MPI_Test_cancelled, (const MPI_Status *status, int *flag))

/* Collectives: blocking, non-blocking and persistent
 *
 * All three forms run the same schedules, so each can meet a Rust core's collective. Several
 * non-blocking ones may be under way on one communicator, and they advance inside any call.
 *
 * A non-blocking or persistent collective takes memory for its schedule, and a reduction
 * MOC_MPI_SCRATCH_BYTES more. A reduction across an intercommunicator takes memory for the whole
 * vector on each group's first rank.
 *
 * Counts that differ between ranks give MPI_ERR_TRUNCATE on the ranks that notice, and on those
 * that wait for them. The communicator stays usable, but a persistent collective that has failed in
 * this way cannot be started again. moc_recover is needed only if one rank could not tell another,
 * because its unreceived messages to that rank held all MOC_MPI_IDS. */
MOC_TWICE(int, MPI_Barrier, (MPI_Comm comm))
MOC_TWICE(int, MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Barrier_init, (MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Bcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Ibcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm,
    MPI_Request *request))
MOC_TWICE(int, MPI_Bcast_init, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Gather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Igather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
    MPI_Request *request))
MOC_TWICE(int, MPI_Gather_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Scatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Iscatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
    MPI_Request *request))
MOC_TWICE(int, MPI_Scatter_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Gatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, int root,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Igatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, int root,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Gatherv_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, int root,
    MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Scatterv, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Iscatterv, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Scatterv_init, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], MPI_Datatype sendtype, void *recvbuf, int recvcount,
    MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Iallgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allgather_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoall_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Iallgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allgatherv_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[],
    MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[],
    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallv_init, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
    const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallw, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int recvdispls[],
    const MPI_Datatype recvtypes[], MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoallw, (const void *sendbuf, const int sendcounts[], const int senddispls[],
    const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int recvdispls[],
    const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallw_init, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
    const int recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Reduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, int root, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Allreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iallreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allreduce_init, (const void *sendbuf, void *recvbuf, int count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Scan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Scan_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Exscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iexscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Exscan_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_block, (const void *sendbuf, void *recvbuf, int count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce_scatter_block, (const void *sendbuf, void *recvbuf, int count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_block_init, (const void *sendbuf, void *recvbuf, int count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter, (const void *sendbuf, void *recvbuf, const int recvcounts[],
    MPI_Datatype type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce_scatter, (const void *sendbuf, void *recvbuf, const int recvcounts[],
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_init, (const void *sendbuf, void *recvbuf, const int recvcounts[],
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgather_init, (const void *sendbuf, int sendcount,
    MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgatherv_init, (const void *sendbuf, int sendcount,
    MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[],
    MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
    void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoall_init, (const void *sendbuf, int sendcount,
    MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallv, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
    const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoallv, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
    const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallv_init, (const void *sendbuf, const int sendcounts[],
    const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
    const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
    MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallw, (const void *sendbuf, const int sendcounts[],
    const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf,
    const int recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[],
    MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoallw, (const void *sendbuf, const int sendcounts[],
    const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf,
    const int recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[],
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallw_init, (const void *sendbuf, const int sendcounts[],
    const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf,
    const int recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[],
    MPI_Comm comm, MPI_Info info, MPI_Request *request))

/* Operations
 *
 * A predefined operation also takes a derived datatype whose data is all of one type. There are no
 * predefined operations on MPI_INTEGER16, MPI_REAL16 and MPI_COMPLEX32. An operation of the
 * program's own takes memory for two packed elements, and for two extents more if the datatype has
 * gaps.
 *
 * A handle is only a number, so the linker cannot tell which ones a program uses. Any reduction
 * therefore links every predefined operation on every type, and making an intercommunicator links
 * the blocking reductions across it. */
MOC_TWICE(int, MPI_Reduce_local, (const void *in, void *inout, int count, MPI_Datatype type,
    MPI_Op op))
MOC_TWICE(int, MPI_Op_create, (MPI_User_function *function, int commute, MPI_Op *op))
MOC_TWICE(int, MPI_Op_commutative, (MPI_Op op, int *commute))
MOC_TWICE(int, MPI_Op_free, (MPI_Op *op))

/* Communicators
 *
 * MPI_COMM_TYPE_SHARED groups the ranks that can share a window: all ranks on the boards host,
 * virt-rv32 and an521, and those of one machine on ucx. On an accelerator core of sifive-u, and on
 * a port without MOC_MPI_OPEN, each rank is alone. */
MOC_TWICE(int, MPI_Comm_rank, (MPI_Comm comm, int *rank))
MOC_TWICE(int, MPI_Comm_size, (MPI_Comm comm, int *size))
MOC_TWICE(int, MPI_Comm_compare, (MPI_Comm comm1, MPI_Comm comm2, int *result))
MOC_TWICE(int, MPI_Comm_test_inter, (MPI_Comm comm, int *flag))
MOC_TWICE(int, MPI_Comm_remote_size, (MPI_Comm comm, int *size))
MOC_TWICE(int, MPI_Comm_remote_group, (MPI_Comm comm, MPI_Group *group))
MOC_TWICE(int, MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_idup, (MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request))
MOC_TWICE(int, MPI_Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
    MPI_Request *request))
MOC_TWICE(int, MPI_Comm_split_type, (MPI_Comm comm, int split_type, int key, MPI_Info info,
    MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_create_from_group, (MPI_Group group, const char *tag, MPI_Info info,
    MPI_Errhandler handler, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_free, (MPI_Comm *comm))
MOC_TWICE(int, MPI_Intercomm_create, (MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
    int remote_leader, int tag, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Intercomm_create_from_groups, (MPI_Group local, int local_leader, MPI_Group
    remote, int remote_leader, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm
    *newcomm))
MOC_TWICE(int, MPI_Intercomm_merge, (MPI_Comm intercomm, int high, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Comm_set_name, (MPI_Comm comm, const char *name))
MOC_TWICE(int, MPI_Comm_get_name, (MPI_Comm comm, char *name, int *len))

/* Starting further ranks
 *
 * On the boards host and ucx, a command without a slash is looked for in the hint "path", in the
 * current folder and then on PATH. The hint "wdir" sets the working folder. On host, each program
 * starts with the run's environment.
 *
 * A spawn starts all its ranks or none. If other children hold the cores that it needs, it waits up
 * to 5 s for them, and then gives MPI_ERR_SPAWN. It never waits for memory for its command line. A
 * core can be spawned again once its program has ended, and every other rank has freed or
 * disconnected the communicators that contain it, or has ended too.
 *
 * Core 0 starts the others. So a spawn, a child's MPI_Init and an MPI_Intercomm_create with spawned
 * ranks advance only while core 0 is in a call, and its MPI_Finalize lasts until all children have
 * ended. A child that fails ends the run, and so does one that exits without having called
 * MPI_Init.
 *
 * MPI_Finalize waits for a freed receive on a communicator that has ranks of other worlds. It
 * cancels the receive once all those ranks have ended, or have sent their last message in
 * MPI_Finalize. It learns that from core 0, and on ucx allows 1 s more for a message that is still
 * on its way. */
MOC_TWICE(int, MPI_Comm_spawn, (const char *command, char *argv[], int maxprocs, MPI_Info info,
    int root, MPI_Comm comm, MPI_Comm *intercomm, int errcodes[]))
MOC_TWICE(int, MPI_Comm_spawn_multiple, (int count, char *commands[], char **argvs[],
    const int maxprocs[], const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *intercomm,
    int errcodes[]))
MOC_TWICE(int, MPI_Comm_get_parent, (MPI_Comm *parent))
MOC_TWICE(int, MPI_Comm_disconnect, (MPI_Comm *comm))

/* Groups */
MOC_TWICE(int, MPI_Comm_group, (MPI_Comm comm, MPI_Group *group))
MOC_TWICE(int, MPI_Group_size, (MPI_Group group, int *size))
MOC_TWICE(int, MPI_Group_rank, (MPI_Group group, int *rank))
MOC_TWICE(int, MPI_Group_compare, (MPI_Group group1, MPI_Group group2, int *result))
MOC_TWICE(int, MPI_Group_translate_ranks, (MPI_Group group1, int n, const int ranks1[],
    MPI_Group group2, int ranks2[]))
MOC_TWICE(int, MPI_Group_union, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_intersection, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_difference, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_incl, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_excl, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_range_incl, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_range_excl, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup))
MOC_TWICE(int, MPI_Group_free, (MPI_Group *group))

/* Cartesian topologies */
MOC_TWICE(int, MPI_Dims_create, (int nodes, int ndims, int dims[]))
MOC_TWICE(int, MPI_Cart_create, (MPI_Comm comm, int ndims, const int dims[], const int periods[],
    int reorder, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Cart_map, (MPI_Comm comm, int ndims, const int dims[], const int periods[],
    int *newrank))
MOC_TWICE(int, MPI_Cart_sub, (MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Cart_get, (MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]))
MOC_TWICE(int, MPI_Cartdim_get, (MPI_Comm comm, int *ndims))
MOC_TWICE(int, MPI_Cart_coords, (MPI_Comm comm, int rank, int maxdims, int coords[]))
MOC_TWICE(int, MPI_Cart_rank, (MPI_Comm comm, const int coords[], int *rank))
MOC_TWICE(int, MPI_Cart_shift, (MPI_Comm comm, int direction, int disp, int *source, int *dest))
MOC_TWICE(int, MPI_Topo_test, (MPI_Comm comm, int *kind))

/* Graph topologies */
MOC_TWICE(int, MPI_Graph_create, (MPI_Comm comm, int nnodes, const int index[], const int edges[],
    int reorder, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Graph_map, (MPI_Comm comm, int nnodes, const int index[], const int edges[],
    int *newrank))
MOC_TWICE(int, MPI_Graphdims_get, (MPI_Comm comm, int *nnodes, int *nedges))
MOC_TWICE(int, MPI_Graph_get, (MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[]))
MOC_TWICE(int, MPI_Graph_neighbors_count, (MPI_Comm comm, int rank, int *nneighbors))
MOC_TWICE(int, MPI_Graph_neighbors, (MPI_Comm comm, int rank, int maxneighbors, int neighbors[]))
MOC_TWICE(int, MPI_Dist_graph_create, (MPI_Comm comm, int n, const int sources[],
    const int degrees[], const int destinations[], const int *weights, MPI_Info info, int reorder,
    MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Dist_graph_create_adjacent, (MPI_Comm comm, int indegree, const int sources[],
    const int *sourceweights, int outdegree, const int destinations[], const int *destweights,
    MPI_Info info, int reorder, MPI_Comm *newcomm))
MOC_TWICE(int, MPI_Dist_graph_neighbors_count, (MPI_Comm comm, int *indegree, int *outdegree,
    int *weighted))
MOC_TWICE(int, MPI_Dist_graph_neighbors, (MPI_Comm comm, int maxindegree, int sources[],
    int *sourceweights, int maxoutdegree, int destinations[], int *destweights))

/* Attributes, under the names of MPI 2 and of MPI 1 */
MOC_TWICE(int, MPI_Comm_create_keyval, (MPI_Comm_copy_attr_function *copy_fn,
    MPI_Comm_delete_attr_function *delete_fn, int *key, void *state))
MOC_TWICE(int, MPI_Keyval_create, (MPI_Comm_copy_attr_function *copy_fn,
    MPI_Comm_delete_attr_function *delete_fn, int *key, void *state))
MOC_TWICE(int, MPI_Comm_free_keyval, (int *key))
MOC_TWICE(int, MPI_Keyval_free, (int *key))
MOC_TWICE(int, MPI_Comm_set_attr, (MPI_Comm comm, int key, void *value))
MOC_TWICE(int, MPI_Attr_put, (MPI_Comm comm, int key, void *value))
MOC_TWICE(int, MPI_Comm_get_attr, (MPI_Comm comm, int key, void *value, int *flag))
MOC_TWICE(int, MPI_Attr_get, (MPI_Comm comm, int key, void *value, int *flag))
MOC_TWICE(int, MPI_Comm_delete_attr, (MPI_Comm comm, int key))
MOC_TWICE(int, MPI_Attr_delete, (MPI_Comm comm, int key))
MOC_TWICE(int, MPI_Type_create_keyval, (MPI_Type_copy_attr_function *copy_fn,
    MPI_Type_delete_attr_function *delete_fn, int *key, void *state))
MOC_TWICE(int, MPI_Type_free_keyval, (int *key))
MOC_TWICE(int, MPI_Type_set_attr, (MPI_Datatype type, int key, void *value))
MOC_TWICE(int, MPI_Type_get_attr, (MPI_Datatype type, int key, void *value, int *flag))
MOC_TWICE(int, MPI_Type_delete_attr, (MPI_Datatype type, int key))

/* Datatypes
 *
 * A derived datatype keeps its constructor's arguments in memory from the allocator. Without that
 * memory it still works, but MPI_Type_get_contents fails. MPI_Type_get_value_index finds only the
 * predefined pairs.
 *
 * "external32" cuts a long to 4 bytes and a wchar_t to 2. Fortran's INTEGER, REAL and LOGICAL have
 * 4. */
MOC_TWICE(int, MPI_Type_contiguous, (int count, MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_vector, (int count, int blocklength, int stride, MPI_Datatype oldtype,
    MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hvector, (int count, int blocklength, MPI_Aint stride,
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_indexed, (int count, const int blocklengths[], const int displs[],
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hindexed, (int count, const int blocklengths[],
    const MPI_Aint displs[], MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_indexed_block, (int count, int blocklength, const int displs[],
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hindexed_block, (int count, int blocklength, const MPI_Aint displs[],
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_struct, (int count, const int blocklengths[],
    const MPI_Aint displs[], const MPI_Datatype types[], MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_subarray, (int ndims, const int sizes[], const int subsizes[],
    const int starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_darray, (int size, int rank, int ndims, const int gsizes[],
    const int distribs[], const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
    MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_resized, (MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
    MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_dup, (MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_commit, (MPI_Datatype *type))
MOC_TWICE(int, MPI_Type_free, (MPI_Datatype *type))
MOC_TWICE(int, MPI_Type_size, (MPI_Datatype type, int *size))
MOC_TWICE(int, MPI_Type_get_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent))
MOC_TWICE(int, MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent))
MOC_TWICE(int, MPI_Type_size_x, (MPI_Datatype type, MPI_Count *size))
MOC_TWICE(int, MPI_Type_get_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent))
MOC_TWICE(int, MPI_Type_get_true_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent))
MOC_TWICE(int, MPI_Type_match_size, (int typeclass, int size, MPI_Datatype *type))
MOC_TWICE(int, MPI_Type_get_value_index, (MPI_Datatype value, MPI_Datatype index, MPI_Datatype
    *pair))
MOC_TWICE(int, MPI_Type_get_envelope, (MPI_Datatype type, int *integers, int *addresses, int *types,
    int *combiner))
MOC_TWICE(int, MPI_Type_get_contents, (MPI_Datatype type, int max_integers, int max_addresses,
    int max_types, int integers[], MPI_Aint addresses[], MPI_Datatype types[]))
MOC_TWICE(int, MPI_Type_set_name, (MPI_Datatype type, const char *name))
MOC_TWICE(int, MPI_Type_get_name, (MPI_Datatype type, char *name, int *len))
MOC_TWICE(int, MPI_Get_address, (const void *location, MPI_Aint *address))
MOC_TWICE(MPI_Aint, MPI_Aint_add, (MPI_Aint base, MPI_Aint displacement))
MOC_TWICE(MPI_Aint, MPI_Aint_diff, (MPI_Aint address1, MPI_Aint address2))
MOC_TWICE(int, MPI_Pack, (const void *in, int count, MPI_Datatype type, void *out, int outsize,
    int *position, MPI_Comm comm))
MOC_TWICE(int, MPI_Unpack, (const void *in, int insize, int *position, void *out, int count,
    MPI_Datatype type, MPI_Comm comm))
MOC_TWICE(int, MPI_Pack_size, (int count, MPI_Datatype type, MPI_Comm comm, int *size))
MOC_TWICE(int, MPI_Pack_external, (const char *datarep, const void *in, int count,
    MPI_Datatype type, void *out, MPI_Aint outsize, MPI_Aint *position))
MOC_TWICE(int, MPI_Unpack_external, (const char *datarep, const void *in, MPI_Aint insize,
    MPI_Aint *position, void *out, int count, MPI_Datatype type))
MOC_TWICE(int, MPI_Pack_external_size, (const char *datarep, int count, MPI_Datatype type,
    MPI_Aint *size))

/* One-sided calls
 *
 * Every call has finished with the program's buffers when it returns, so its request is complete at
 * once. A call that needs an answer from its target waits for it. MPI_Win_lock waits for the lock,
 * and MPI_Win_start for the posts.
 *
 * Locks are granted in the order in which they were asked for, so a shared one waits behind an
 * exclusive one that is waiting. A queue that is never empty has to drain after about 1,000 locks,
 * and those asked for meanwhile are granted in any order. Accumulates keep their order, and each
 * value is updated atomically whatever the operations are. Hints are kept, and change nothing.
 *
 * An access outside the target's window gives MPI_ERR_RMA_RANGE, and one outside an epoch gives
 * MPI_ERR_RMA_SYNC. In a dynamic window, the origin first asks the target about each attached range
 * other than the one that it used last. So an access to that one range goes unnoticed after it has
 * been detached.
 *
 * A window takes one of MOC_MPI_WINDOWS and one communicator. If the target may have to carry out
 * accesses for others, it also takes a request and 1 KiB of memory, or 12 KiB with the large
 * preset. If one rank has no room for a window, every rank's call fails.
 *
 * A window does not survive a member's restart. Once the origin has noticed it, calls that need
 * that rank fail with MOC_ERR_PEER_RESTARTED, and so does a lock or an accumulate that waits behind
 * that rank. A call that names several ranks still does its part with the others. MPI_Win_free
 * waits for every rank that lives, frees the window, and then gives the error. A transfer that is
 * under way cannot be stopped, so do not reset a core while others have access to its window. */
MOC_TWICE(int, MPI_Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
    MPI_Win *win))
MOC_TWICE(int, MPI_Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void
    *address, MPI_Win *win))
MOC_TWICE(int, MPI_Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void
    *address, MPI_Win *win))
MOC_TWICE(int, MPI_Win_shared_query, (MPI_Win win, int rank, MPI_Aint *size, int *unit, void
    *address))
MOC_TWICE(int, MPI_Put, (const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint
    displacement, int target_count, MPI_Datatype target_type, MPI_Win win))
MOC_TWICE(int, MPI_Get, (void *origin, int count, MPI_Datatype type, int rank, MPI_Aint
    displacement, int target_count, MPI_Datatype target_type, MPI_Win win))
MOC_TWICE(int, MPI_Accumulate, (const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint
    displacement, int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win))
MOC_TWICE(int, MPI_Get_accumulate, (const void *origin, int count, MPI_Datatype type, void *result,
    int result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement, int target_count,
    MPI_Datatype target_type, MPI_Op op, MPI_Win win))
MOC_TWICE(int, MPI_Rput, (const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint
    displacement, int target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
MOC_TWICE(int, MPI_Rget, (void *origin, int count, MPI_Datatype type, int rank, MPI_Aint
    displacement, int target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
MOC_TWICE(int, MPI_Raccumulate, (const void *origin, int count, MPI_Datatype type, int rank,
    MPI_Aint displacement, int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
    MPI_Request *request))
MOC_TWICE(int, MPI_Rget_accumulate, (const void *origin, int count, MPI_Datatype type, void *result,
    int result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement, int target_count,
    MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request *request))
MOC_TWICE(int, MPI_Fetch_and_op, (const void *origin, void *result, MPI_Datatype type, int rank,
    MPI_Aint displacement, MPI_Op op, MPI_Win win))
MOC_TWICE(int, MPI_Compare_and_swap, (const void *origin, const void *compare, void *result,
    MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win win))
MOC_TWICE(int, MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win))
MOC_TWICE(int, MPI_Win_attach, (MPI_Win win, void *base, MPI_Aint size))
MOC_TWICE(int, MPI_Win_detach, (MPI_Win win, const void *base))
MOC_TWICE(int, MPI_Win_free, (MPI_Win *win))
MOC_TWICE(int, MPI_Win_fence, (int assertion, MPI_Win win))
MOC_TWICE(int, MPI_Win_post, (MPI_Group group, int assertion, MPI_Win win))
MOC_TWICE(int, MPI_Win_start, (MPI_Group group, int assertion, MPI_Win win))
MOC_TWICE(int, MPI_Win_complete, (MPI_Win win))
MOC_TWICE(int, MPI_Win_wait, (MPI_Win win))
MOC_TWICE(int, MPI_Win_test, (MPI_Win win, int *flag))
MOC_TWICE(int, MPI_Win_lock, (int type, int rank, int assertion, MPI_Win win))
MOC_TWICE(int, MPI_Win_unlock, (int rank, MPI_Win win))
MOC_TWICE(int, MPI_Win_lock_all, (int assertion, MPI_Win win))
MOC_TWICE(int, MPI_Win_unlock_all, (MPI_Win win))
MOC_TWICE(int, MPI_Win_flush, (int rank, MPI_Win win))
MOC_TWICE(int, MPI_Win_flush_local, (int rank, MPI_Win win))
MOC_TWICE(int, MPI_Win_flush_all, (MPI_Win win))
MOC_TWICE(int, MPI_Win_flush_local_all, (MPI_Win win))
MOC_TWICE(int, MPI_Win_sync, (MPI_Win win))
MOC_TWICE(int, MPI_Win_get_group, (MPI_Win win, MPI_Group *group))
MOC_TWICE(int, MPI_Win_set_info, (MPI_Win win, MPI_Info info))
MOC_TWICE(int, MPI_Win_get_info, (MPI_Win win, MPI_Info *info))
MOC_TWICE(int, MPI_Win_set_name, (MPI_Win win, const char *name))
MOC_TWICE(int, MPI_Win_get_name, (MPI_Win win, char *name, int *len))
MOC_TWICE(int, MPI_Win_create_keyval, (MPI_Win_copy_attr_function *copy,
    MPI_Win_delete_attr_function *discard, int *key, void *state))
MOC_TWICE(int, MPI_Win_free_keyval, (int *key))
MOC_TWICE(int, MPI_Win_set_attr, (MPI_Win win, int key, void *value))
MOC_TWICE(int, MPI_Win_get_attr, (MPI_Win win, int key, void *value, int *flag))
MOC_TWICE(int, MPI_Win_delete_attr, (MPI_Win win, int key))
MOC_TWICE(int, MPI_Win_create_errhandler, (MPI_Win_errhandler_function *function, MPI_Errhandler
    *handler))
MOC_TWICE(int, MPI_Win_set_errhandler, (MPI_Win win, MPI_Errhandler handler))
MOC_TWICE(int, MPI_Win_get_errhandler, (MPI_Win win, MPI_Errhandler *handler))
MOC_TWICE(int, MPI_Win_call_errhandler, (MPI_Win win, int code))

/* The forms with large counts */
MOC_TWICE(int, MPI_Send_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Ssend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Bsend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Rsend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Recv_c, (void *buf, MPI_Count count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Sendrecv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int
    dest, int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int
    recvtag, MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Sendrecv_replace_c, (void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status))
MOC_TWICE(int, MPI_Isendrecv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    int dest, int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
    int recvtag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Isendrecv_replace_c, (void *buf, MPI_Count count, MPI_Datatype type, int dest,
    int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Mrecv_c, (void *buf, MPI_Count count, MPI_Datatype type, MPI_Message *message,
    MPI_Status *status))
MOC_TWICE(int, MPI_Imrecv_c, (void *buf, MPI_Count count, MPI_Datatype type, MPI_Message *message,
    MPI_Request *request))
MOC_TWICE(int, MPI_Isend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Irsend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Issend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Ibsend_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Irecv_c, (void *buf, MPI_Count count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Send_init_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Rsend_init_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Ssend_init_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Bsend_init_c, (const void *buf, MPI_Count count, MPI_Datatype type, int dest, int
    tag, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Recv_init_c, (void *buf, MPI_Count count, MPI_Datatype type, int source, int tag,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Buffer_attach_c, (void *buffer, MPI_Count size))
MOC_TWICE(int, MPI_Buffer_detach_c, (void *buffer_address, MPI_Count *size))
MOC_TWICE(int, MPI_Comm_attach_buffer_c, (MPI_Comm comm, void *buffer, MPI_Count size))
MOC_TWICE(int, MPI_Comm_detach_buffer_c, (MPI_Comm comm, void *address, MPI_Count *size))
MOC_TWICE(int, MPI_Get_count_c, (const MPI_Status *status, MPI_Datatype type, MPI_Count *count))
MOC_TWICE(int, MPI_Get_elements_c, (const MPI_Status *status, MPI_Datatype type, MPI_Count *count))
MOC_TWICE(int, MPI_Status_set_elements_c, (MPI_Status *status, MPI_Datatype type, MPI_Count count))
MOC_TWICE(int, MPI_Reduce_local_c, (const void *in, void *inout, MPI_Count count, MPI_Datatype type,
    MPI_Op op))
MOC_TWICE(int, MPI_Op_create_c, (MPI_User_function_c *function, int commute, MPI_Op *op))
MOC_TWICE(int, MPI_Pack_c, (const void *in, MPI_Count count, MPI_Datatype type, void *out, MPI_Count
    outsize, MPI_Count *position, MPI_Comm comm))
MOC_TWICE(int, MPI_Unpack_c, (const void *in, MPI_Count insize, MPI_Count *position, void *out,
    MPI_Count count, MPI_Datatype type, MPI_Comm comm))
MOC_TWICE(int, MPI_Pack_size_c, (MPI_Count count, MPI_Datatype type, MPI_Comm comm, MPI_Count
    *size))
MOC_TWICE(int, MPI_Pack_external_c, (const char *datarep, const void *in, MPI_Count count,
    MPI_Datatype type, void *out, MPI_Count outsize, MPI_Count *position))
MOC_TWICE(int, MPI_Unpack_external_c, (const char *datarep, const void *in, MPI_Count insize,
    MPI_Count *position, void *out, MPI_Count count, MPI_Datatype type))
MOC_TWICE(int, MPI_Pack_external_size_c, (const char *datarep, MPI_Count count, MPI_Datatype type,
    MPI_Count *size))
MOC_TWICE(int, MPI_Type_size_c, (MPI_Datatype type, MPI_Count *size))
MOC_TWICE(int, MPI_Type_get_extent_c, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent))
MOC_TWICE(int, MPI_Type_get_true_extent_c, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent))
MOC_TWICE(int, MPI_Type_contiguous_c, (MPI_Count count, MPI_Datatype oldtype, MPI_Datatype
    *newtype))
MOC_TWICE(int, MPI_Type_vector_c, (MPI_Count count, MPI_Count blocklength, MPI_Count stride,
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_indexed_c, (MPI_Count count, const MPI_Count blocklengths[], const MPI_Count
    displs[], MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hvector_c, (MPI_Count count, MPI_Count blocklength, MPI_Count stride,
    MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hindexed_c, (MPI_Count count, const MPI_Count blocklengths[], const
    MPI_Count displs[], MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_indexed_block_c, (MPI_Count count, MPI_Count blocklength, const
    MPI_Count displs[], MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_hindexed_block_c, (MPI_Count count, MPI_Count blocklength, const
    MPI_Count displs[], MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_struct_c, (MPI_Count count, const MPI_Count blocklengths[], const
    MPI_Count displs[], const MPI_Datatype types[], MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_subarray_c, (int ndims, const MPI_Count sizes[], const MPI_Count
    subsizes[], const MPI_Count starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_darray_c, (int size, int rank, int ndims, const MPI_Count gsizes[],
    const int distribs[], const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
    MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Type_create_resized_c, (MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
    MPI_Datatype *newtype))
MOC_TWICE(int, MPI_Bcast_c, (void *buf, MPI_Count count, MPI_Datatype type, int root, MPI_Comm
    comm))
MOC_TWICE(int, MPI_Ibcast_c, (void *buf, MPI_Count count, MPI_Datatype type, int root, MPI_Comm
    comm, MPI_Request *request))
MOC_TWICE(int, MPI_Bcast_init_c, (void *buf, MPI_Count count, MPI_Datatype type, int root, MPI_Comm
    comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Gather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void
    *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Igather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void
    *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request
    *request))
MOC_TWICE(int, MPI_Gather_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info
    info, MPI_Request *request))
MOC_TWICE(int, MPI_Gatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void
    *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype recvtype, int
    root, MPI_Comm comm))
MOC_TWICE(int, MPI_Igatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype recvtype,
    int root, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Gatherv_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype recvtype,
    int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Scatter_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void
    *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Iscatter_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request
    *request))
MOC_TWICE(int, MPI_Scatter_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info
    info, MPI_Request *request))
MOC_TWICE(int, MPI_Scatterv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
    int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Iscatterv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
    int root, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Scatterv_init_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype
    recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Iallgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allgather_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info
    info, MPI_Request *request))
MOC_TWICE(int, MPI_Allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm))
MOC_TWICE(int, MPI_Iallgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype recvtype,
    MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allgatherv_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype
    recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoall_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info
    info, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint
    recvdispls[], MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint
    recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallv_init_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const
    MPI_Aint recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request
    *request))
MOC_TWICE(int, MPI_Alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[], const
    MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm))
MOC_TWICE(int, MPI_Ialltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint
    senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[], const
    MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Alltoallw_init_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count
    recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, int root, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, int root, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Allreduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iallreduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Allreduce_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_c, (const void *sendbuf, void *recvbuf, const MPI_Count
    recvcounts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce_scatter_c, (const void *sendbuf, void *recvbuf, const MPI_Count
    recvcounts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_init_c, (const void *sendbuf, void *recvbuf, const MPI_Count
    recvcounts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_block_c, (const void *sendbuf, void *recvbuf, MPI_Count count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Ireduce_scatter_block_c, (const void *sendbuf, void *recvbuf, MPI_Count count,
    MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Reduce_scatter_block_init_c, (const void *sendbuf, void *recvbuf, MPI_Count
    count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Scan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type,
    MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Scan_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Exscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm))
MOC_TWICE(int, MPI_Iexscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Exscan_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype
    type, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request
    *request))
MOC_TWICE(int, MPI_Neighbor_allgather_init_c, (const void *sendbuf, MPI_Count sendcount,
    MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype
    recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[], MPI_Datatype
    recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_allgatherv_init_c, (const void *sendbuf, MPI_Count sendcount,
    MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint recvdispls[],
    MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request
    *request))
MOC_TWICE(int, MPI_Neighbor_alltoall_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype
    sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info
    info, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const
    MPI_Aint recvdispls[], MPI_Datatype recvtype, MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const
    MPI_Aint recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallv_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
    const MPI_Aint senddispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
    const MPI_Aint recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request
    *request))
MOC_TWICE(int, MPI_Neighbor_alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count
    recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm))
MOC_TWICE(int, MPI_Ineighbor_alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const
    MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count
    recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
    MPI_Request *request))
MOC_TWICE(int, MPI_Neighbor_alltoallw_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
    const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count
    recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
    MPI_Info info, MPI_Request *request))
MOC_TWICE(int, MPI_Type_get_envelope_c, (MPI_Datatype type, MPI_Count *integers, MPI_Count
    *addresses, MPI_Count *counts, MPI_Count *types, int *combiner))
MOC_TWICE(int, MPI_Type_get_contents_c, (MPI_Datatype type, MPI_Count max_integers, MPI_Count
    max_addresses, MPI_Count max_counts, MPI_Count max_types, int integers[], MPI_Aint addresses[],
    MPI_Count counts[], MPI_Datatype types[]))
MOC_TWICE(int, MPI_Win_create_c, (void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm
    comm, MPI_Win *win))
MOC_TWICE(int, MPI_Win_allocate_c, (MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void
    *address, MPI_Win *win))
MOC_TWICE(int, MPI_Win_allocate_shared_c, (MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm
    comm, void *address, MPI_Win *win))
MOC_TWICE(int, MPI_Win_shared_query_c, (MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *unit, void
    *address))
MOC_TWICE(int, MPI_Put_c, (const void *origin, MPI_Count count, MPI_Datatype type, int rank,
    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win))
MOC_TWICE(int, MPI_Get_c, (void *origin, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint
    displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win))
MOC_TWICE(int, MPI_Accumulate_c, (const void *origin, MPI_Count count, MPI_Datatype type, int rank,
    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win
    win))
MOC_TWICE(int, MPI_Get_accumulate_c, (const void *origin, MPI_Count count, MPI_Datatype type, void
    *result, MPI_Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
    MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win))
MOC_TWICE(int, MPI_Rput_c, (const void *origin, MPI_Count count, MPI_Datatype type, int rank,
    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win,
    MPI_Request *request))
MOC_TWICE(int, MPI_Rget_c, (void *origin, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint
    displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request
    *request))
MOC_TWICE(int, MPI_Raccumulate_c, (const void *origin, MPI_Count count, MPI_Datatype type, int rank,
    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
    MPI_Request *request))
MOC_TWICE(int, MPI_Rget_accumulate_c, (const void *origin, MPI_Count count, MPI_Datatype type, void
    *result, MPI_Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
    MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request *request))

/* Handles as integers, Fortran's or C's. Every handle fits one. */
#define MOC_CONVERSION(to, from, type) \
    static __inline int to(type handle) { return (int)(intptr_t)handle; } \
    static __inline type from(int number) { return (type)(intptr_t)number; }
#define MOC_CONVERSIONS(name, type) \
    MOC_CONVERSION(name##_c2f, name##_f2c, type) \
    MOC_CONVERSION(P##name##_c2f, P##name##_f2c, type) \
    MOC_CONVERSION(name##_toint, name##_fromint, type) \
    MOC_CONVERSION(P##name##_toint, P##name##_fromint, type)
MOC_CONVERSIONS(MPI_Comm, MPI_Comm)
MOC_CONVERSIONS(MPI_Type, MPI_Datatype)
MOC_CONVERSIONS(MPI_Errhandler, MPI_Errhandler)
MOC_CONVERSIONS(MPI_Group, MPI_Group)
MOC_CONVERSIONS(MPI_Info, MPI_Info)
MOC_CONVERSIONS(MPI_Message, MPI_Message)
MOC_CONVERSIONS(MPI_Op, MPI_Op)
MOC_CONVERSIONS(MPI_Request, MPI_Request)
MOC_CONVERSIONS(MPI_Win, MPI_Win)

#undef MOC_CONVERSION
#undef MOC_CONVERSIONS
#undef MOC_TWICE

#ifdef __cplusplus
}
#endif

#endif
