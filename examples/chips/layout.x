/* No section goes to SHARED, so neither image's start-up clears it. */
_shared_start = ORIGIN(SHARED);
_shared_end = ORIGIN(SHARED) + LENGTH(SHARED);

/* The conformance checks, if they are linked, work in the bottom of the free RAM. */
_workspace_start = _stack_end;
_workspace_end = _workspace_start + WORKSPACE;
ASSERT(_workspace_end + 16K <= _stack_start, "less than 16 KiB of RAM is left for the stack");
