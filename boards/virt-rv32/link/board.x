/* Equal shares of the 1920 MiB that the tool gives the machine, in rank order. QEMU loads its
   device tree just below 0xc000_0000, which with either size is the end of a share: unused heap. */
_moc_share = MOC_RANKS <= 15 ? 128M : 32M;
_moc_memory_start = 0x80000000 + MOC_RANK * _moc_share;
_moc_memory_end = _moc_memory_start + _moc_share;
_moc_stack_size = 8M;
