/* Each core has 1 MiB of flash, so that an RP2354's is enough, and half of the SRAM. `Rp2350` says
   the same to the kernel. An image that rank 0 loads has the last 128 KiB of SRAM in place of flash. */
_moc_memory_start = 0x20000000 + MOC_RANK * 260K;
_moc_memory_end = _moc_memory_start + (MOC_LOADED ? 132K : 260K);
_moc_flash_start = MOC_LOADED ? _moc_memory_end : 0x10000000 + MOC_RANK * 1M;
_moc_flash_end = _moc_flash_start + (MOC_LOADED ? 128K : 1M);
_moc_stack_size = 0;
