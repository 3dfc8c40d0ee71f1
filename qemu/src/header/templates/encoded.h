static inline int @_encode(const @ *value, void *buf, size_t room, size_t *bytes)
{
    moc_writer to = {(uint8_t *)buf, room, 0, MPI_SUCCESS};
    @_write(&to, value);
    return moc_put_end(&to, bytes);
}

static inline int @_decode(@ *value, const void *buf, size_t bytes)
{
    moc_reader from = {(const uint8_t *)buf, bytes, false};
    @_read(&from, value);
    return moc_get_end(&from);
}
