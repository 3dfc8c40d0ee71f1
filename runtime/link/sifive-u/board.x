/* The local stores of harts 4 to 1, and above them the control core's memory. `Layout::BOARD`
   says the same to the kernel. */
_moc_memory_start = 0x80100000 - MOC_RANK * 256K;
_moc_memory_end = _moc_memory_start + (MOC_RANK == 0 ? 256M : 256K);
_moc_stack_size = MOC_RANK == 0 ? 8M : 0;
