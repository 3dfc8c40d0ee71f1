static inline int @_sender(@_end *end, const char *name, size_t reserve, int when_full)
{
    return moc_channel_sender_typed(&end->service, name, @_FINGERPRINT, @_LONGEST, reserve, when_full);
}

static inline int @_receiver(@_end *end, const char *name)
{
    return moc_channel_receiver_typed(&end->service, name, @_FINGERPRINT, @_LONGEST);
}

static inline int @_send(@_end *end, const @ *value, moc_deadline deadline)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_channel_send(&end->service, buf, bytes, deadline);
}

static inline int @_interrupt_send(@_end *end, const @ *value)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_channel_interrupt_send(&end->service, buf, bytes);
}

static inline int @_receive(@_end *end, @ *value, int *source, moc_deadline deadline)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = moc_channel_receive(&end->service, buf, @_LONGEST, &bytes, source, deadline);
    return error ? error : @_decode(value, buf, bytes);
}

static inline int @_interrupt_receive(@_end *end, @ *value, int *source)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = moc_channel_interrupt_receive(&end->service, buf, @_LONGEST, &bytes, source);
    return error ? error : @_decode(value, buf, bytes);
}

static inline int @_publisher(@_end *end, const char *name)
{
    return moc_value_publisher_typed(&end->service, name, @_FINGERPRINT, @_LONGEST);
}

static inline int @_subscriber(@_end *end, const char *name)
{
    return moc_value_subscriber_typed(&end->service, name, @_FINGERPRINT, @_LONGEST);
}

static inline int @_publish(@_end *end, const @ *value)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_value_publish(&end->service, buf, bytes);
}

static inline int @_interrupt_publish(@_end *end, const @ *value)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_value_interrupt_publish(&end->service, buf, bytes);
}

static inline int @_changed(@_end *end, @ *value, moc_deadline deadline)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = moc_value_read(&end->service, buf, @_LONGEST, &bytes, deadline);
    return error ? error : @_decode(value, buf, bytes);
}

static inline int @_stream(@_end *end, const char *name, size_t reserve, int when_slow)
{
    return moc_stream_publisher(&end->service, name, @_FINGERPRINT, @_LONGEST, reserve, when_slow);
}

static inline int @_listener(@_end *end, const char *name)
{
    return moc_stream_listener(&end->service, name, @_FINGERPRINT, @_LONGEST);
}

static inline int @_stream_publish(@_end *end, const @ *value, moc_deadline deadline)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_stream_publish(&end->service, buf, bytes, deadline);
}

static inline int @_stream_interrupt_publish(@_end *end, const @ *value)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = @_encode(value, buf, sizeof buf, &bytes);
    return error ? error : moc_stream_interrupt_publish(&end->service, buf, bytes);
}

static inline int @_stream_next(@_end *end, @ *value, moc_heard *heard,
    moc_deadline deadline)
{
    uint8_t buf[@_LONGEST + 1];
    size_t bytes;
    int error = moc_stream_next(&end->service, buf, @_LONGEST, &bytes, heard, deadline);
    return error ? error : @_decode(value, buf, bytes);
}
