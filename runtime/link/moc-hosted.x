/* Added to the system's own script. defmt names a string by its symbol's address, in 16 bits, so
   the symbols go at the bottom of the address space, and the program may be moved only by a
   multiple of 64 KiB. */
SECTIONS
{
  /* A pointer, which a loader would try to relocate. Only its symbol's name is of any use. */
  /DISCARD/ : { *(.defmt.end.timestamp) }
  .defmt 1 (INFO) :
  {
    . = 1;
    *(.defmt.prim.*)
    *(.defmt.*)
    KEEP(*(.defmt.end .defmt.end.*))
  }
}
INSERT AFTER .comment;
