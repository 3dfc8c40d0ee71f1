//! Where each word of an annex is. `docs/services-format.md` is the reference. Offsets count words.

use bytemuck::{Pod, Zeroable};

/// Holds [`MAGIC`] once the rank has a node.
pub const FORMAT: usize = 0;
/// Where the entries end, and [`READY`].
pub const END: usize = 1;
/// The count of heartbeats, or 0 before the first.
pub const BEATS: usize = 2;
/// The owner's own: the rank whose link it last saw to, and the load of an image that is under way.
pub const TENDED: usize = 3;
pub const LOADING: usize = 4;
pub const ENTRIES: usize = 5;

/// The bytes `SV`, the lowest version that the owner speaks, and the highest.
pub const MAGIC: u32 = u32::from_le_bytes([b'S', b'V', 1, 1]);
/// The rank has declared what it offers.
pub const READY: u32 = 1 << 31;

pub const LONGEST_NAME: usize = 24;
/// The bytes of the longest message, request or reply.
pub const LONGEST_MESSAGE: usize = 1024;
pub const MOST_RESERVED: usize = 4096;
pub const MOST_CALLS: usize = 8;

/// Ours is the first version, so a peer speaks it if that is its lowest.
pub fn is_spoken(format: u32) -> bool {
    (format ^ MAGIC) << 8 == 0
}

/// The words that hold `bytes`.
pub const fn words(bytes: usize) -> usize {
    bytes.div_ceil(4)
}

/// What an entry is. The two ends of a service differ in the lowest bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Sender = 2,
    Receiver = 3,
    Client = 4,
    Server = 5,
    Subscriber = 6,
    Publisher = 7,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flags(u8);

bitflags::bitflags! {
    impl Flags: u8 {
        /// A sender waits when it is full, and so wants a ring for each message that is taken.
        const WAITS = 1;
        /// A sender drops what it cannot send.
        const DROPS = 2;
        /// A publisher's times are those of a clock that the cores share.
        const SHARED_CLOCK = 4;
    }
}

/// What a peer must know of an entry to use it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    pub role: u8,
    pub flags: Flags,
    /// The number of slots.
    pub depth: u16,
    /// The words from one slot to the next.
    pub slot: u16,
    /// The bytes of the longest message or request.
    pub longest: u16,
}

/// The start of an entry, which never changes. Then come [`STATE_WORDS`], a lane for each rank,
/// and the body.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The words of the whole entry, and of one lane.
    pub size: u32,
    pub lane: u32,
    pub shape: Shape,
    /// A hash of the types, or 0 for plain bytes, which suit any.
    pub fingerprint: u32,
    pub name: [u32; LONGEST_NAME / 4],
}

pub const HEADER_WORDS: usize = size_of::<Header>() / 4;
/// These are the owner's own business.
pub const STATE_WORDS: usize = 3;
pub const LANES: usize = HEADER_WORDS + STATE_WORDS;

/// The start of a lane: what the owner knows of that rank's end of the service. Peers read only
/// the incarnation, and the role's own words, which follow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tie {
    /// The boot of that rank which all the lane is about.
    pub incarnation: u32,
    /// That rank's [`END`] when its entries were last searched, or one of the marks below.
    pub searched: u32,
    /// Where its entry has the lane for this rank, or 0 if it has no such entry; and its body.
    pub lane: u32,
    pub body: u32,
    pub shape: Shape,
}

pub const TIE_WORDS: usize = size_of::<Tie>() / 4;
/// The rank has no annex.
pub const NO_ANNEX: u32 = 1;
/// The rank has the name with another type, or another format.
pub const MISMATCHED: u32 = 2;

/// In place of a reply's length: the request could not be decoded, or was dropped.
pub const UNDECODED: u32 = u32::MAX;
pub const UNANSWERED: u32 = u32::MAX - 1;
