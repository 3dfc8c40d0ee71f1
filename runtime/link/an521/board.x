/* Each core has half of the code SRAM and half of the data SRAM, at their secure addresses.
   `An521` says the same to the kernel. */
_moc_flash_start = 0x10000000 + MOC_RANK * 2M;
_moc_flash_end = _moc_flash_start + 2M;
_moc_memory_start = 0x38000000 + MOC_RANK * 2M;
_moc_memory_end = _moc_memory_start + 2M;
_moc_stack_size = 512K;
