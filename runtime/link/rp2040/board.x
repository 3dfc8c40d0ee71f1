/* Each core has half of a Pico's flash and half of its SRAM. `Rp2040` says the same to the kernel.
   An image that rank 0 loads has the last 64 KiB of that SRAM in place of flash. */
_moc_memory_start = 0x20000000 + MOC_RANK * 132K;
_moc_memory_end = _moc_memory_start + (MOC_LOADED ? 68K : 132K);
_moc_flash_start = MOC_LOADED ? _moc_memory_end : 0x10000000 + MOC_RANK * 1M;
_moc_flash_end = _moc_flash_start + (MOC_LOADED ? 64K : 1M);
_moc_stack_size = 0;
