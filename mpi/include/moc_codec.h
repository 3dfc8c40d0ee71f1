/* What the headers from `moc header` share: the parts of postcard's encoding. Programs use
 * moc_str, moc_bytes and MOC_TEXT. The rest is internal. */
#ifndef MOC_CODEC_H
#define MOC_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "moc.h"

/* Rust's &str and &[u8]. After decoding they point into the message's bytes, and no zero follows. */
typedef struct moc_str { size_t len; const char *text; } moc_str;
typedef struct moc_bytes { size_t len; const uint8_t *items; } moc_bytes;

/* Initialises a moc_str, or a string with a capacity, from a literal. */
#define MOC_TEXT(literal) {sizeof(literal "") - 1, literal}

#ifdef __cplusplus
#define MOC_STATIC_ASSERT static_assert
#else
#define MOC_STATIC_ASSERT _Static_assert
#endif

/* After the first error, neither touches another byte. */
typedef struct moc_writer { uint8_t *bytes; size_t room, len; int error; } moc_writer;
typedef struct moc_reader { const uint8_t *bytes; size_t left; bool is_bad; } moc_reader;

/* A product that is too large stays so, for the library to refuse. */
static inline size_t moc_bytes_of(size_t len, size_t item)
{
    return len > SIZE_MAX / item ? SIZE_MAX : len * item;
}

/* The bytes of the character that starts `text`, or 0 if that is no UTF-8. */
static inline size_t moc_utf8_next(const uint8_t *text, size_t len, uint32_t *letter)
{
    uint32_t first = len == 0 ? 0xff : text[0];
    size_t count = first < 0x80 ? 1 : first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (count == 0 || count > len || first > 0xf4)
        return 0;
    uint32_t code = count == 1 ? first : first & 0x7fu >> count;
    for (size_t at = 1; at < count; at++) {
        if ((text[at] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[at] & 0x3fu);
    }
    uint32_t least = count == 3 ? 0x800 : count == 4 ? 0x10000 : 0;
    *letter = code;
    return code < least || code > 0x10ffff || code >> 11 == 0x1b ? 0 : count;
}

static inline bool moc_is_utf8(const void *text, size_t len)
{
    uint32_t letter;
    for (size_t at = 0, count; at < len; at += count)
        if ((count = moc_utf8_next((const uint8_t *)text + at, len - at, &letter)) == 0)
            return false;
    return true;
}

/* ---- Writing ---- */

/* Refuses a value that the Rust type cannot hold. */
static inline bool moc_put_if(moc_writer *to, bool is_valid)
{
    if (!is_valid && to->error == MPI_SUCCESS)
        to->error = MPI_ERR_ARG;
    return to->error == MPI_SUCCESS;
}

static inline bool moc_put_fits(moc_writer *to, size_t len)
{
    if (len > to->room - to->len && to->error == MPI_SUCCESS)
        to->error = MPI_ERR_TRUNCATE;
    return to->error == MPI_SUCCESS;
}

static inline void moc_put_raw(moc_writer *to, const void *bytes, size_t len)
{
    if (len != 0 && moc_put_if(to, bytes != NULL) && moc_put_fits(to, len)) {
        memcpy(to->bytes + to->len, bytes, len);
        to->len += len;
    }
}

static inline void moc_put_u8(moc_writer *to, uint8_t value)
{
    if (moc_put_fits(to, 1))
        to->bytes[to->len++] = value;
}

static inline void moc_put_u32(moc_writer *to, uint32_t value)
{
    for (; value >= 0x80; value >>= 7)
        moc_put_u8(to, (uint8_t)(value | 0x80));
    moc_put_u8(to, (uint8_t)value);
}

static inline void moc_put_u64(moc_writer *to, uint64_t value)
{
    for (; value > UINT32_MAX; value >>= 7)
        moc_put_u8(to, (uint8_t)(value | 0x80));
    moc_put_u32(to, (uint32_t)value);
}

/* The sign goes into the lowest bit. */
static inline void moc_put_i32(moc_writer *to, int32_t value)
{
    moc_put_u32(to, value < 0 ? ~((uint32_t)value << 1) : (uint32_t)value << 1);
}

static inline void moc_put_i64(moc_writer *to, int64_t value)
{
    moc_put_u64(to, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

static inline void moc_put_bool(moc_writer *to, bool value) { moc_put_u8(to, value); }
static inline void moc_put_i8(moc_writer *to, int8_t value) { moc_put_u8(to, (uint8_t)value); }
static inline void moc_put_u16(moc_writer *to, uint16_t value) { moc_put_u32(to, value); }
static inline void moc_put_i16(moc_writer *to, int16_t value) { moc_put_i32(to, value); }
static inline void moc_put_f32(moc_writer *to, float value) { moc_put_raw(to, &value, 4); }
static inline void moc_put_f64(moc_writer *to, double value) { moc_put_raw(to, &value, 8); }

/* Writes a length or a variant's number. It gives that, or after an error 0. */
static inline size_t moc_put_count(moc_writer *to, size_t count, size_t most)
{
    if (moc_put_if(to, count <= most))
        moc_put_u32(to, (uint32_t)count);
    return to->error == MPI_SUCCESS ? count : 0;
}

static inline void moc_put_text(moc_writer *to, const char *text, size_t len, size_t most)
{
    len = moc_put_count(to, len, most);
    moc_put_raw(to, text, len);
    if (to->error == MPI_SUCCESS)
        moc_put_if(to, moc_is_utf8(text, len));
}

static inline void moc_put_str(moc_writer *to, moc_str value)
{
    moc_put_text(to, value.text, value.len, UINT32_MAX);
}

static inline void moc_put_bytes(moc_writer *to, moc_bytes value)
{
    moc_put_raw(to, value.items, moc_put_count(to, value.len, UINT32_MAX));
}

static inline void moc_put_char(moc_writer *to, uint32_t code)
{
    uint32_t rest = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    moc_put_if(to, code <= 0x10ffff && code >> 11 != 0x1b);
    moc_put_u32(to, rest + 1);
    moc_put_u8(to, (uint8_t)(rest == 0 ? code : 0xff80u >> rest | code >> 6 * rest));
    while (rest-- != 0)
        moc_put_u8(to, (uint8_t)(0x80 | (code >> 6 * rest & 0x3f)));
}

static inline int moc_put_end(const moc_writer *to, size_t *bytes)
{
    if (bytes != NULL)
        *bytes = to->len;
    return to->error;
}

/* ---- Reading ---- */

static inline bool moc_get_if(moc_reader *from, bool is_valid)
{
    if (!is_valid)
        from->is_bad = true;
    return !from->is_bad;
}

/* Passes over `len` bytes and gives their place, or NULL. */
static inline const uint8_t *moc_get_place(moc_reader *from, size_t len)
{
    if (!moc_get_if(from, len <= from->left))
        return NULL;
    from->left -= len;
    from->bytes += len;
    return from->bytes - len;
}

static inline void moc_get_raw(moc_reader *from, void *into, size_t len)
{
    const uint8_t *place = moc_get_place(from, len);
    if (place != NULL)
        memcpy(into, place, len);
}

static inline uint8_t moc_get_u8(moc_reader *from)
{
    const uint8_t *place = moc_get_place(from, 1);
    return place != NULL ? *place : 0;
}

/* A varint of at most `bits` bits, up to 32. If `goes_on` is given, it may have more. */
static inline uint32_t moc_get_varint(moc_reader *from, unsigned bits, bool *goes_on)
{
    uint32_t value = 0;
    for (unsigned at = 0; at < bits; at += 7) {
        uint32_t byte = moc_get_u8(from);
        value |= (byte & 0x7f) << at;
        if (byte < 0x80)
            return moc_get_if(from, bits - at >= 7 || byte >> (bits - at) == 0) ? value : 0;
    }
    if (!moc_get_if(from, goes_on != NULL))
        return 0;
    *goes_on = true;
    return value;
}

static inline uint32_t moc_get_u32(moc_reader *from) { return moc_get_varint(from, 32, NULL); }

static inline uint16_t moc_get_u16(moc_reader *from)
{
    return (uint16_t)moc_get_varint(from, 16, NULL);
}

static inline uint64_t moc_get_u64(moc_reader *from)
{
    bool has_middle = false, has_top = false;
    uint64_t value = moc_get_varint(from, 28, &has_middle);
    if (has_middle)
        value |= (uint64_t)moc_get_varint(from, 28, &has_top) << 28;
    return has_top ? value | (uint64_t)moc_get_varint(from, 8, NULL) << 56 : value;
}

static inline int64_t moc_signed(uint64_t value)
{
    return value & 1 ? -(int64_t)(value >> 1) - 1 : (int64_t)(value >> 1);
}

static inline int8_t moc_get_i8(moc_reader *from) { return (int8_t)moc_get_u8(from); }
static inline int16_t moc_get_i16(moc_reader *from) { return (int16_t)moc_signed(moc_get_u16(from)); }
static inline int32_t moc_get_i32(moc_reader *from) { return (int32_t)moc_signed(moc_get_u32(from)); }
static inline int64_t moc_get_i64(moc_reader *from) { return moc_signed(moc_get_u64(from)); }

static inline bool moc_get_bool(moc_reader *from)
{
    uint8_t byte = moc_get_u8(from);
    return moc_get_if(from, byte <= 1) && byte == 1;
}

static inline float moc_get_f32(moc_reader *from)
{
    float value = 0;
    moc_get_raw(from, &value, 4);
    return value;
}

static inline double moc_get_f64(moc_reader *from)
{
    double value = 0;
    moc_get_raw(from, &value, 8);
    return value;
}

/* A length or a variant's number, or after an error 0. */
static inline uint32_t moc_get_count(moc_reader *from, size_t most)
{
    uint32_t count = moc_get_u32(from);
    return moc_get_if(from, count <= most) ? count : 0;
}

static inline moc_bytes moc_get_bytes(moc_reader *from)
{
    size_t len = moc_get_u32(from);
    const uint8_t *place = moc_get_place(from, len);
    moc_bytes value = {place != NULL ? len : 0, place};
    return value;
}

static inline moc_str moc_get_str(moc_reader *from)
{
    moc_bytes bytes = moc_get_bytes(from);
    moc_str value = {bytes.len, (const char *)bytes.items};
    moc_get_if(from, moc_is_utf8(bytes.items, bytes.len));
    return value;
}

/* Copies a string and a zero into `text`, which has room for `most` bytes and that zero. */
static inline size_t moc_get_text(moc_reader *from, char *text, size_t most)
{
    size_t len = moc_get_count(from, most);
    moc_get_raw(from, text, len);
    if (from->is_bad || !moc_get_if(from, moc_is_utf8(text, len)))
        len = 0;
    text[len] = '\0';
    return len;
}

static inline uint32_t moc_get_char(moc_reader *from)
{
    uint32_t code = 0;
    moc_bytes bytes = moc_get_bytes(from);
    moc_get_if(from, bytes.len != 0 && moc_utf8_next(bytes.items, bytes.len, &code) == bytes.len);
    return code;
}

/* A message is all of its bytes. */
static inline int moc_get_end(const moc_reader *from)
{
    return from->is_bad || from->left != 0 ? MOC_ERR_MISMATCH : MPI_SUCCESS;
}

#endif
