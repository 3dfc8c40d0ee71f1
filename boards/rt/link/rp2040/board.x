/* Each core has half of a Pico's flash and half of its SRAM. `Rp2040` says the same to the kernel. */
_moc_flash_start = 0x10000000 + MOC_RANK * 1M;
_moc_flash_end = _moc_flash_start + 1M;
_moc_memory_start = 0x20000000 + MOC_RANK * 132K;
_moc_memory_end = _moc_memory_start + 132K;
_moc_stack_size = 0;
