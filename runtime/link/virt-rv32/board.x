/* Equal shares of the 1920 MiB that the tool gives the machine, in rank order. QEMU loads its
   device tree just below 0xc000_0000, so a whole number of shares ends there, in unused heap. */
_moc_share = 1024M / ((MOC_RANKS * 8 + 14) / 15) / 4K * 4K;
_moc_memory_start = 0x80000000 + MOC_RANK * _moc_share;
_moc_memory_end = _moc_memory_start + _moc_share;
_moc_stack_size = 8M;
