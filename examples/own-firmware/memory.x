MEMORY
{
  FLASH  : ORIGIN = 0x10000000 + CORE * 1M, LENGTH = 1M
  RAM    : ORIGIN = 0x38000000 + CORE * 1M, LENGTH = 1M
  /* No section goes here, so neither program's start-up clears it. */
  SHARED : ORIGIN = 0x38200000, LENGTH = 64K
}

_shared_start = ORIGIN(SHARED);
_shared_end = ORIGIN(SHARED) + LENGTH(SHARED);
