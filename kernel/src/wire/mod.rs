//! The wire format: where each shared word is and what it means. `kernel/wire-format.md` is the
//! reference. Nothing here touches memory.

pub(crate) mod envelope;
pub(crate) mod header;
pub(crate) mod lane;

use crate::config::Config;

/// Where the lane that `writer` writes starts in a window.
pub(crate) const fn lane_offset<C: Config>(ranks: usize, writer: usize) -> usize {
    // `LINE` is a power of two, which `next_multiple_of` does not use.
    ((header::ECHOES + 4 * ranks + C::LINE - 1) & !(C::LINE - 1))
        + writer * lane::Layout::<C>::BYTES
}

/// Where the annex starts in a window.
pub(crate) const fn annex_offset<C: Config>(ranks: usize) -> usize {
    lane_offset::<C>(ranks, ranks)
}

/// Where the staging arena starts in a window.
pub(crate) const fn arena_offset<C: Config>(ranks: usize) -> usize {
    annex_offset::<C>(ranks) + C::ANNEX.next_multiple_of(C::LINE)
}

pub(crate) const MOST_CHUNK_BUFFERS: usize = 4;

/// How many chunks a rank can have on their way at full size.
pub(crate) const fn chunk_buffers(ranks: usize) -> usize {
    if ranks < MOST_CHUNK_BUFFERS { ranks } else { MOST_CHUNK_BUFFERS }
}

/// Where the buffers for those start in a window.
pub(crate) const fn chunks_offset<C: Config>(ranks: usize) -> usize {
    arena_offset::<C>(ranks) + C::ARENA.next_multiple_of(C::LINE)
}

/// The bytes of shared memory that each of `ranks` ranks needs for its window, which must be
/// aligned to [`Config::LINE`].
pub const fn window_bytes<C: Config>(ranks: usize) -> usize {
    chunks_offset::<C>(ranks)
        + chunk_buffers(ranks) * C::PIECE.next_multiple_of(C::LINE)
        + C::FRAMES.next_multiple_of(C::LINE)
}

/// The bytes of shared memory that `ranks` ranks need in all, as
/// [`SharedRam`](moc_hal::SharedRam) takes them.
pub const fn shared_bytes<C: Config>(ranks: usize) -> usize {
    ranks * window_bytes::<C>(ranks)
}
