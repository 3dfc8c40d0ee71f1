MOC_STATIC_ASSERT(sizeof(@) == @_LONGEST, "@ has another size in Rust");

static inline int @_encode(const @ *value, void *buf, size_t room, size_t *bytes)
{
    moc_writer to = {(uint8_t *)buf, room, 0, MPI_SUCCESS};
    moc_put_raw(&to, value, sizeof *value);
    return moc_put_end(&to, bytes);
}

static inline int @_decode(@ *value, const void *buf, size_t bytes)
{
    moc_reader from = {(const uint8_t *)buf, bytes, false};
    moc_get_raw(&from, value, sizeof *value);
    return moc_get_end(&from);
}
