/* One rank's image. The board's `board.x` says where its memory is, from MOC_RANK and MOC_RANKS.

     window | data, bss | code, constants | stack | heap

   The code is read-only and the stack grows towards it, so an overflow traps. It has whole pages
   to itself, since QEMU is slow to store into a page that it has translated. */

INCLUDE board.x

/* The least room for the window. In a run of several programs, another's may be the longest. */
PROVIDE(MOC_WINDOW = 0);

ENTRY(_start)
hal_main = _moc_boot;
_pre_init_trap = _default_abort;

PHDRS { lasting PT_LOAD; data PT_LOAD; code PT_LOAD; tls PT_TLS; }

SECTIONS
{
  .moc.window _moc_memory_start (NOLOAD) :
  {
    KEEP(*(.moc.window))
    . = MAX(., _moc_memory_start + MOC_WINDOW);
    . = ALIGN(64);
  } :NONE

  /* Loaded once, and left alone by a reboot. */
  .moc.lasting : { *(.moc.lasting) LONG(0) } :lasting

  .data : AT(__sidata) ALIGN(8)
  {
    __sdata = .;
    __global_pointer$ = . + 0x800;
    *(.sdata .sdata.* .data .data.*)
    . = ALIGN(8);
    __edata = .;
  } :data

  .bss (NOLOAD) : AT(ADDR(.bss)) ALIGN(8)
  {
    __sbss = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    __ebss = .;
    *(.uninit .uninit.*)
  } :NONE

  .text ALIGN(4096) : AT(ADDR(.text))
  {
    _moc_code_start = .;
    KEEP(*(.init))
    *(.init.rust .trap .trap.* .text .text.*)
  } :code

  INCLUDE c.x

  .rodata : ALIGN(8)
  {
    INCLUDE launch.x
    *(.srodata .srodata.* .rodata .rodata.* .got .got.*)
    . = ALIGN(8);
    __sidata = .;
  } :code

  _moc_code_end = ALIGN(__sidata + SIZEOF(.data), 4096);

  /* defmt names a string by the low 16 bits of its symbol's address. Its own script puts them at
     0, which 64-bit code up here cannot reach. Nothing is loaded at this address. */
  .defmt 0x7fff0000 : AT(0x7fff0000)
  {
    . += 1;
    *(.defmt.prim.*)
    *(.defmt.*)
    KEEP(*(.defmt.end .defmt.end.*))
  } :NONE

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

/* What goes into a loadable image, and where that starts. */
_moc_image_start = _moc_code_start;
_moc_image_entry = _start;

/* A board gives the stack a size and the heap the rest, or with a size of 0 the other way round.
   A C program there gives its stack a third of what is left, if anything is. */
PROVIDE(MOC_WANTS_HEAP = 0);
PROVIDE(_moc_heap_size = MOC_WANTS_HEAP && !_moc_stack_size ? (MAX(_moc_memory_end, _moc_code_end) - _moc_code_end) / 48 * 32 : 0);
_stack_start = _moc_stack_size ? _moc_code_end + _moc_stack_size : _moc_memory_end - _moc_heap_size;
_moc_heap_start = _stack_start;
_moc_heap_end = _moc_memory_end;

/* The tool refuses an image for which this lies beyond _moc_memory_end. */
_moc_memory_needed = _moc_code_end + MAX(_moc_stack_size, 8K) + _moc_heap_size;

ASSERT(SIZEOF(.defmt) < 65534, "there are more log strings than defmt can number")
