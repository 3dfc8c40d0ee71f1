/* One rank's image, for the reset code of cortex-m-rt. The board's `board.x` says where its
   memories are, from MOC_RANK.

     flash:  boot stage | vectors | boot block | code, constants | initial data
     RAM:    window | data, bss | heap | stack */

INCLUDE board.x

/* The least room for the window. In a run of several programs, another's may be the longest. */
PROVIDE(MOC_WINDOW = 0);

ENTRY(Reset)

PROVIDE(NonMaskableInt = DefaultHandler);
PROVIDE(MemoryManagement = DefaultHandler);
PROVIDE(BusFault = DefaultHandler);
PROVIDE(UsageFault = DefaultHandler);
PROVIDE(SecureFault = DefaultHandler);
PROVIDE(SVCall = DefaultHandler);
PROVIDE(DebugMonitor = DefaultHandler);
PROVIDE(PendSV = DefaultHandler);
PROVIDE(SysTick = DefaultHandler);

/* A board gives the stack a size and the heap the rest, or with a size of 0 the other way round. */
PROVIDE(_moc_heap_size = 0);

PHDRS { code PT_LOAD; data PT_LOAD; tls PT_TLS; }

SECTIONS
{
  .vector_table _moc_flash_start :
  {
    KEEP(*(.boot2))
    __vector_table = .;
    LONG(_stack_start)
    KEEP(*(.vector_table.reset_vector))
    KEEP(*(.vector_table.exceptions))
    KEEP(*(.vector_table.interrupts))
    KEEP(*(.start_block))
  } :code

  .text : ALIGN(4)
  {
    __stext = .;
    *(.Reset .text .text.*)
    . = ALIGN(4);
    __etext = .;
  }

  /* Linux writes to it, perhaps before the core starts, so the reset code must not. */
  .resource_table : { KEEP(*(.resource_table)) }

  INCLUDE c.x

  .rodata : ALIGN(8)
  {
    INCLUDE launch.x
    *(.rodata .rodata.* .got .got.*)
    . = ALIGN(8);
    __sidata = .;
  } :code

  .moc.window _moc_memory_start (NOLOAD) : AT(_moc_memory_start)
  {
    KEEP(*(.moc.window))
    . = MAX(., _moc_memory_start + MOC_WINDOW);
    . = ALIGN(8);
    _moc_lasting = .;
    . += 16;
  } :NONE

  .data : AT(__sidata) ALIGN(8)
  {
    __sdata = .;
    *(.data .data.*)
    . = ALIGN(8);
    __edata = .;
  } :data

  .bss (NOLOAD) : AT(ADDR(.bss)) ALIGN(8)
  {
    __sbss = .;
    *(.bss .bss.* COMMON)
    . = ALIGN(8);
    __ebss = .;
    *(.uninit .uninit.*)
    . = ALIGN(8);
    _moc_heap_start = .;
  } :NONE

  /* defmt numbers its strings by their addresses here. */
  .defmt 1 (INFO) : { *(.defmt.prim.*) *(.defmt.*) KEEP(*(.defmt.end .defmt.end.*)) }

  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}

/* How far thread-local variables are from the thread pointer. */
_moc_tls_offset = MAX(8, MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)));

/* What goes into a loadable image, and where that starts. */
_moc_image_start = _moc_flash_start;
_moc_image_entry = __vector_table;

_stack_start = _moc_memory_end;
_stack_end = _moc_stack_size ? _stack_start - _moc_stack_size : ALIGN(_moc_heap_start + _moc_heap_size, 8) + 8;
_moc_stack_mark = _stack_end - 4;
_moc_heap_end = _stack_end - 8;

/* The tool refuses an image for which this lies beyond _moc_memory_end. */
_moc_memory_needed = _moc_heap_start + _moc_heap_size + 8 + MAX(_moc_stack_size, 8K);

_moc_flash_needed = __sidata + SIZEOF(.data);

ASSERT(_moc_flash_needed <= _moc_flash_end, "the image will not fit in its share of the flash, which is too small for its code and constants")
ASSERT(SIZEOF(.defmt) < 65534, "there are more log strings than defmt can number")
