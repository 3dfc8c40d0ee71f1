static inline int @_long_sender(@_end *end, const char *name, size_t piece,
    size_t reserve)
{
    return moc_long_sender(&end->service, name, @_FINGERPRINT, piece, reserve);
}

static inline int @_long_receiver(@_end *end, const char *name, void *buffer,
    size_t room)
{
    end->buffer = buffer;
    return moc_long_receiver(&end->service, name, @_FINGERPRINT, buffer, room);
}

/* It is encoded into `buffer`. */
static inline int @_long_send(@_end *end, const @ *value, void *buffer, size_t room,
    moc_deadline deadline)
{
    size_t bytes;
    int error = @_encode(value, buffer, room, &bytes);
    return error ? error : moc_long_send(&end->service, buffer, bytes, deadline);
}

static inline int @_long_receive(@_end *end, @ *value, int *source,
    moc_deadline deadline)
{
    size_t bytes;
    int error = moc_long_receive(&end->service, &bytes, source, deadline);
    return error ? error : @_decode(value, end->buffer, bytes);
}
