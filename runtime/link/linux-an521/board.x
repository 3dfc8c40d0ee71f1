/* Rank 1 has the RAM that it has on `an521`, and its window is in the file that Linux shares. The
   program of power-on is where the core looks at reset, and one that rank 0 loads is above it. */
_moc_flash_start = 0x10000000 + MOC_LOADED * 2M;
_moc_flash_end = _moc_flash_start + 2M;
_moc_memory_start = 0x38200000;
_moc_memory_end = _moc_memory_start + 2M;
_moc_stack_size = 512K;
