typedef struct @_end {
    moc_service service;
    const void *buffer; /* Where long messages are put together. */
} @_end;
