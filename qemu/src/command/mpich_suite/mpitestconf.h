/* Takes the place of what the suite's configure script would write. */
#ifndef MPITESTCONF_H
#define MPITESTCONF_H

#define THREAD_PACKAGE_NAME THREAD_PACKAGE_NONE
#define STDC_HEADERS 1
#define HAVE_STDARG_H 1
#define HAVE_STDINT_H 1
#define HAVE_STDIO_H 1
#define HAVE_STDLIB_H 1
#define HAVE_STRING_H 1
#define HAVE_UNISTD_H 1
#define HAVE_LONG_LONG 1
#define HAVE_LONG_DOUBLE 1
#define HAVE__BOOL 1
#define HAVE_MPI_INIT_THREAD 1
#define HAVE_MPI_INTEGER16 1
#define USE_STRICT_MPI 1
#define ENABLE_STRICTMPI 1

/* The suite's helper files name these in functions that no listed test calls. The linker drops
 * those functions, so nothing here is defined. */
typedef struct unused_window *MPI_Win;
typedef struct unused_info *MPI_Info;
#define MPI_INFO_NULL ((MPI_Info)0)
#define MPI_COMBINER_NAMED 101

#endif
