//! Where words lie in a lane of `Tiny`, worked out from `kernel/wire-format.md`.

pub const HELLO: usize = 0;
pub const FIRST: usize = 12;
pub const OPENED: usize = 16;
pub const REPLIES: usize = 32;
pub const CHUNK_OFFSETS: usize = 72;

pub const IDS: u32 = 5;

/// Where the envelope `id` starts.
pub const fn envelope_at(id: u32) -> usize {
    96 + 48 * id as usize
}

/// The bits of a header word, and of the word at [`FIRST`].
pub const GENERATION: u32 = 1;
pub const INLINE: u32 = 0;
pub const STAGED: u32 = 1 << 1;
pub const LENT: u32 = 2 << 1;
pub const CHUNKED: u32 = 3 << 1;

/// Names the envelope `id`, whose generation is 0 until its next use.
pub const fn next(id: u32) -> u32 {
    id << 19
}

pub const DELIVERED: u32 = 0;
pub const DROPPED: u32 = 1;
pub const CHUNK: u32 = 3;

/// A reply in the queue's first lap.
pub const fn reply(id: u32, kind: u32) -> u32 {
    id << 4 | kind << 1 | 1
}
