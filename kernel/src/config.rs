//! The sizes of every table, chosen at compile time.

use crate::capacity::{Capacity, Count};
use crate::slab::{Key, RankKey};

/// A rank in the world.
pub(crate) type Peer<C> = RankKey<<C as Config>::Ranks>;

/// A message ID: the index of a send in its sender's table for one peer.
pub(crate) type Id<C> = Key<<C as Config>::Ids>;

/// The sizes of a kernel's tables. Start from [`Small`], [`Standard`], [`Packet`] or [`Large`].
///
/// Settings marked *shared* shape the window, so every rank must use the same; a pair that differs
/// is refused with the setting's name. The others are each rank's own business. A value out of
/// range fails the build.
///
/// ```
/// use moc_kernel::{Config, Count};
///
/// struct Audio;
///
/// impl Config for Audio {
///     type Ranks = Count<2>;
///     type InlineWords = Count<16>;
///     type Ids = Count<6>;
///     type Unmatched = Count<8>;
///     type Receives = Count<4>;
///     type Blocks = Count<4>;
///     type ContextWords = Count<1>;
///     type ScratchBytes = Count<256>;
///     const SLOTS: usize = 8;
///     const APP_VERSION: u32 = 3;
/// }
///
/// const SHARED_BYTES: usize = moc_kernel::shared_bytes::<Audio>(2);
/// assert!(SHARED_BYTES < 16 * 1024);
/// ```
pub trait Config: 'static {
    /// The most ranks, 1 to 32. The HAL gives the real number.
    type Ranks: Capacity;
    /// *Shared.* The words of payload that fit an envelope, 4 to 126.
    type InlineWords: Capacity;
    /// *Shared.* Unfinished sends to each peer, 3 to 16,384. One is kept for collectives.
    type Ids: Capacity;
    /// Unmatched small messages held for each peer, 1 to 255. Further ones wait at their sender.
    type Unmatched: Capacity;
    /// One more than the receive requests under way at once, 2 to 32,768. Blocking calls and
    /// futures take no entry.
    type Receives: Capacity;
    /// Messages in the staging arena at once.
    type Blocks: Capacity;
    /// Communicators at once, in units of 32, at most 128.
    type ContextWords: Capacity;
    /// *Shared.* The stack that a collective uses for partial results: at least 32 bytes, and two elements.
    type ScratchBytes: Capacity;

    /// *Shared.* A power of two, from 4, that no core's cache line or DMA alignment exceeds.
    const LINE: usize = 64;
    /// *Shared.* Envelopes in flight to each peer: a power of two, at most 128.
    const SLOTS: usize = 16;
    /// *Shared.* The bytes of a chunk: what moves at a time if a receiver cannot reach the buffer.
    const PIECE: usize = 1024;
    /// The bytes of the staging arena.
    const ARENA: usize = 4096;
    /// A standard send of up to this many bytes is staged, so that it need not wait for its
    /// receiver. A longer one is fetched from the sender's buffer, with one copy.
    const STAGED: usize = 256;
    /// The most bytes that one step of progress copies or waits for. A call that ends at once
    /// spends at most a sixteenth of this on other requests.
    const STEP_BYTES: usize = 64 * 1024;
    /// Whether a send and a receive have their early returns, which cost about 1 KiB of code and
    /// make a small message a few times cheaper.
    const SHORT_WAYS: bool = true;
    /// *Shared.* The version of the application's own protocol.
    const APP_VERSION: u32 = 0;
}

/// For the smallest chips, without caches: 4 requests each way, and 4 unmatched 16-byte messages.
#[derive(Debug)]
pub struct Small<const RANKS: usize = 2>;

impl<const RANKS: usize> Config for Small<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<4>;
    type Ids = Count<5>;
    type Unmatched = Count<4>;
    type Receives = Count<5>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<64>;
    const LINE: usize = 4;
    const SLOTS: usize = 2;
    const PIECE: usize = 32;
    const ARENA: usize = 32;
    const STAGED: usize = 0;
    const SHORT_WAYS: bool = false;
}

/// The default: 16 requests to each peer, and 64-byte messages in the envelope.
#[derive(Debug)]
pub struct Standard<const RANKS: usize>;

impl<const RANKS: usize> Config for Standard<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<16>;
    type Ids = Count<17>;
    type Unmatched = Count<16>;
    type Receives = Count<33>;
    type Blocks = Count<16>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<1024>;
}

/// For messages of up to 496 bytes, which all fit an envelope. It takes no more RAM than
/// [`Standard`], so its queues are shorter and its chunks smaller.
#[derive(Debug)]
pub struct Packet<const RANKS: usize>;

impl<const RANKS: usize> Config for Packet<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<124>;
    type Ids = Count<9>;
    type Unmatched = Count<3>;
    type Receives = Count<33>;
    type Blocks = Count<8>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<992>;
    const SLOTS: usize = 4;
    const PIECE: usize = 256;
    const ARENA: usize = 2048;
    const STAGED: usize = 496;
}

/// For ranks with megabytes: thousands of requests and communicators.
#[derive(Debug)]
pub struct Large<const RANKS: usize>;

impl<const RANKS: usize> Config for Large<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<30>;
    type Ids = Count<2048>;
    type Unmatched = Count<128>;
    type Receives = Count<8192>;
    type Blocks = Count<256>;
    type ContextWords = Count<128>;
    type ScratchBytes = Count<32768>;
    const SLOTS: usize = 128;
    const PIECE: usize = 32 * 1024;
    const ARENA: usize = 1024 * 1024;
    const STAGED: usize = 16 * 1024;
    const STEP_BYTES: usize = 1024 * 1024;
}

/// Fails the build, naming the setting, if `C` is out of range.
pub(crate) const fn validate<C: Config>() {
    assert!(matches!(C::Ranks::N, 1..=moc_hal::MAX_RANKS), "Ranks must be 1 to 32");
    assert!(matches!(C::InlineWords::N, 4..=126), "InlineWords must be 4 to 126");
    assert!(matches!(C::Ids::N, 3..=16_384), "Ids must be 3 to 16,384");
    assert!(matches!(C::Unmatched::N, 1..=255), "Unmatched must be 1 to 255");
    assert!(matches!(C::Receives::N, 2..=32_768), "Receives must be 2 to 32,768");
    assert!(matches!(C::ContextWords::N, 1..=128), "ContextWords must be 1 to 128");
    assert!(C::ScratchBytes::N >= 32, "ScratchBytes must be at least 32");
    assert!(C::LINE.is_power_of_two() && C::LINE >= 4, "LINE must be a power of two, from 4");
    assert!(C::SLOTS.is_power_of_two() && C::SLOTS <= 128, "SLOTS must be a power of two to 128");
    assert!(C::PIECE > 0 && C::PIECE.is_multiple_of(4), "PIECE must be whole words");
    assert!(C::ARENA <= 1 << 30, "ARENA must be at most 1 GiB");
    assert!(C::STEP_BYTES > 0, "STEP_BYTES must not be 0");
}
