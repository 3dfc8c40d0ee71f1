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
#define HAVE_MPI_WIN_CREATE 1
#define HAVE_MPI_INTEGER16 1
#define USE_STRICT_MPI 1
#define ENABLE_STRICTMPI 1

/* Strict mode would leave these tests with nothing to do. */
#define TEST_NEIGHB_COLL 1
#define TEST_HINDEXED_BLOCK 1

#endif
