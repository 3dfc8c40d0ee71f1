/* Core 0's share of the memory, and the RAM that the cores share, as in ../own-firmware/memory.x. */
__flash = 0x10000000;
__flash_size = 1M;
__ram = 0x38000000;
__ram_size = 1M;
__stack_size = 16K;
shared_start = 0x38200000;
shared_end = shared_start + 64K;

INCLUDE picolibc.ld
