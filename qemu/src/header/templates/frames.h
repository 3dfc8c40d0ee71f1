static inline int @_frame_sender(@_end *end, const char *name, size_t len,
    size_t reserve)
{
    return moc_frame_sender(&end->service, name, @_FINGERPRINT, moc_bytes_of(len, sizeof(@)), reserve);
}

static inline int @_frame_receiver(@_end *end, const char *name)
{
    return moc_frame_receiver(&end->service, name, @_FINGERPRINT);
}

static inline int @_frame_reserve(@_end *end, size_t len, moc_frame *frame, @ **items,
    moc_deadline deadline)
{
    int error = moc_frame_reserve(&end->service, moc_bytes_of(len, sizeof(@)), frame, deadline);
    *items = error ? NULL : (@ *)frame->data;
    return error;
}

static inline int @_frame_receive(@_end *end, moc_frame *frame, const @ **items,
    size_t *len, moc_deadline deadline)
{
    int error = moc_frame_receive(&end->service, frame, deadline);
    *items = error ? NULL : (const @ *)frame->data;
    *len = error ? 0 : frame->bytes / sizeof(@);
    return error;
}
