/* The sections that only a C program fills. */

/* The pattern for its thread-local variables, such as errno. */
.tdata : ALIGN(16) { _moc_tls_start = .; *(.tdata .tdata.*) _moc_tls_data_end = .; } :code :tls
.tbss : { *(.tbss .tbss.*) _moc_tls_end = .; } :code :tls

/* `exit` refers to this weakly, and 64-bit code cannot reach address 0. Only `atexit` defines it. */
PROVIDE(__call_exitprocs = moc_rt_no_exit_functions);

/* Its constructors and destructors. */
.init_array : ALIGN(8)
{
  __preinit_array_start = .;
  KEEP(*(.preinit_array))
  __preinit_array_end = .;
  __init_array_start = .;
  KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
  __init_array_end = .;
} :code
.fini_array : ALIGN(8)
{
  __fini_array_start = .;
  KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))
  __fini_array_end = .;
} :code
