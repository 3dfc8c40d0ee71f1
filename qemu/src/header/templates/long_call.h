static inline int @_client(@_end *end)
{
    return moc_long_client(&end->service, @_NAME, @_FINGERPRINT, @_REQUEST_PIECE);
}

static inline int @_server(@_end *end, void *buffer, size_t room)
{
    end->buffer = buffer;
    return moc_long_server(&end->service, @_NAME, @_FINGERPRINT, @_REPLY_PIECE, buffer, room);
}

/* `buffer` takes the encoded request, and after it the reply. */
static inline int @_call(@_end *end, const @_request *request, @_reply *reply,
    void *buffer, size_t room, int *may_have_run, moc_deadline deadline)
{
    size_t sent, bytes;
    if (may_have_run != NULL)
        *may_have_run = 0;
    int error = @_request_encode(request, buffer, room, &sent);
    if (error)
        return error;
    uint8_t *in = (uint8_t *)buffer + sent;
    error = moc_long_call(&end->service, buffer, sent, in, room - sent, &bytes, may_have_run, deadline);
    return error ? error : @_reply_decode(reply, in, bytes);
}

static inline int @_next(@_end *end, @_request *request, int *source,
    moc_deadline deadline)
{
    size_t bytes;
    int error = moc_long_next(&end->service, &bytes, source, deadline);
    if (!error && (error = @_request_decode(request, end->buffer, bytes)) != MPI_SUCCESS)
        moc_long_refuse(&end->service);
    return error;
}

/* It is encoded into `buffer`, which may be the server's own unless the reply points into that. */
static inline int @_answer(@_end *end, const @_reply *reply, void *buffer, size_t room,
    moc_deadline deadline)
{
    size_t bytes;
    int error = @_reply_encode(reply, buffer, room, &bytes);
    return error ? error : moc_long_reply(&end->service, buffer, bytes, deadline);
}
