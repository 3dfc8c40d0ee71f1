static inline int @_client(@_end *end)
{
    return moc_call_client_typed(&end->service, @_NAME, @_FINGERPRINT, @_request_LONGEST, @_CALLS);
}

static inline int @_server(@_end *end)
{
    return moc_call_server_typed(&end->service, @_NAME, @_FINGERPRINT, @_request_LONGEST,
        @_reply_LONGEST, @_CALLS);
}

static inline int @_call(@_end *end, const @_request *request, @_reply *reply,
    int *may_have_run, moc_deadline deadline)
{
    uint8_t out[@_request_LONGEST + 1], in[@_reply_LONGEST + 1];
    size_t bytes;
    if (may_have_run != NULL)
        *may_have_run = 0;
    int error = @_request_encode(request, out, sizeof out, &bytes);
    if (!error)
        error = moc_call(&end->service, out, bytes, in, @_reply_LONGEST, &bytes, may_have_run, deadline);
    return error ? error : @_reply_decode(reply, in, bytes);
}

static inline int @_next(@_end *end, @_request *request, moc_ticket *ticket,
    moc_deadline deadline)
{
    uint8_t buf[@_request_LONGEST + 1];
    size_t bytes;
    int error = moc_call_next(&end->service, buf, @_request_LONGEST, &bytes, ticket, deadline);
    if (!error && (error = @_request_decode(request, buf, bytes)) != MPI_SUCCESS)
        moc_call_refuse(&end->service, ticket);
    return error;
}

static inline int @_answer(@_end *end, moc_ticket *ticket, const @_reply *reply)
{
    uint8_t buf[@_reply_LONGEST + 1];
    size_t bytes;
    int error = @_reply_encode(reply, buf, sizeof buf, &bytes);
    return error ? error : moc_call_reply(&end->service, ticket, buf, bytes);
}
