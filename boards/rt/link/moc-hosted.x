/* Added to the system's own script. defmt names a string by its symbol's address, in 16 bits, so
   the symbols go at the bottom of the address space and the program must not be relocated. */
SECTIONS
{
  .defmt 1 (INFO) :
  {
    . = 1;
    *(.defmt.prim.*)
    *(.defmt.*)
    KEEP(*(.defmt.end .defmt.end.*))
  }
}
INSERT AFTER .comment;
