/* Linux loads rank 0 into the memory that it shares, and reads its trace buffer there. Rank 1's
   code is where it is on `an521`. */
_moc_flash_start = MOC_RANK ? 0x10200000 : 0x80000000;
_moc_flash_end = _moc_flash_start + 2M;
_moc_memory_start = 0x80200000 + MOC_RANK * 2M;
_moc_memory_end = _moc_memory_start + 2M;
_moc_stack_size = 512K;
