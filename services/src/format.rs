//! Where each word of an annex is. `services/format.md` is the reference. Offsets count bytes.

/// The count of heartbeats, or 0 before the first.
pub const BEATS: usize = 0;
/// The owner's own: the load of an image that is under way.
pub const LOADING: usize = 4;
/// The owner's own: how many receivers it has declared.
pub const RECEIVERS: usize = 8;
pub const ENTRIES: usize = moc_kernel::annex::ANNEX_START;

/// Epochs are even, so an end that has this looks for the other ends.
pub const NO_EPOCH: u32 = 1;

pub const LONGEST_NAME: usize = 24;
/// The bytes of the longest message, request or reply.
pub const LONGEST_MESSAGE: usize = 1024;
pub const MOST_RESERVED: usize = 4096;
pub const MOST_CALLS: usize = 8;

/// In place of a reply's length: the request could not be decoded, or was dropped.
pub const UNDECODED: u32 = u32::MAX;
pub const UNANSWERED: u32 = u32::MAX - 1;

/// An entry, which is one end of a service.
pub mod entry {
    /// The length of all of it. These five never change, and are all that peers read before the bindings.
    pub const SIZE: usize = 0;
    pub const SHAPE: usize = 4;
    pub const LENGTHS: usize = 8;
    /// A hash of the types, or 0 for plain bytes, which suit any.
    pub const FINGERPRINT: usize = 12;
    pub const NAME: usize = 16;
    pub const HEADER: usize = NAME + super::LONGEST_NAME;

    /// The rest is private, up to the body. The length of one binding.
    pub const BINDING: usize = HEADER;
    /// The link's epoch when the other ends were last looked up.
    pub const EPOCH: usize = HEADER + 4;
    /// The tasks that wait for this end.
    pub const QUEUE: usize = HEADER + 8;
    /// The binding in use, or for an end with several peers the one whose turn it is. It may be 0.
    pub const CURRENT: usize = HEADER + 12;
    /// An end with one peer: why it has none, or 0.
    pub const LACK: usize = HEADER + 16;
    /// An end with several: how many, and the binding of the lowest.
    pub const PEERS: usize = HEADER + 16;
    pub const FIRST: usize = STATE + 16;
    /// Five words of the role's own, or four if it has several peers.
    pub const STATE: usize = HEADER + 20;
    /// The slots. After them comes a binding for each rank, the last rank's first.
    pub const BODY: usize = STATE + 20;
    /// From [`FrameSender`](super::Role::FrameSender) on, a body has so many bytes beside its slots.
    pub const NOTES: usize = 32;
}

/// The part of an entry that is about one rank.
pub mod binding {
    /// The boot of that rank which it is about. Peers read only this and the role's words.
    pub const BOOT: usize = 0;
    /// The binding of the next rank that has the other end, or 0.
    pub const NEXT: usize = 4;
    /// Where the other end has its binding for this rank, and its body.
    pub const THEIR_BINDING: usize = 8;
    pub const THEIR_BODY: usize = 12;
    /// Its shape, with its rank in place of the rank that it is for, and its lengths. If this end
    /// has the slots, the message's is no more than its own.
    pub const THEIR_SHAPE: usize = 16;
    pub const THEIR_LENGTHS: usize = 20;
    /// Where in a channel's body the next message is.
    pub const SLOT: usize = 24;
    /// Where that rank's window is.
    pub const WINDOW: usize = 28;
    pub const ROLE: usize = 32;
    /// The most words of a role that have to be set for a new boot.
    pub const MOST_SET: usize = 1 + 2 * super::MOST_CALLS;
    /// From [`FrameSender`](super::Role::FrameSender) on, a binding ends with eight words that a new boot
    /// leaves as they are.
    pub const LASTING: usize = ROLE + 16;
    pub const WITH_LASTING: usize = LASTING + 32;
}

/// What the role's words of two ends start as, from the sum of their boots and the offset of the entry
/// that has the slots. It is odd, so it is no ticket, and far from any count of another channel or boot.
pub fn first_count(boots: u32, offset: usize) -> u32 {
    const SPREAD: u32 = 0x9e37_79b9;
    boots.wrapping_mul(SPREAD).wrapping_add(offset as u32).wrapping_mul(SPREAD) << 1 | 1
}

/// What an entry is. The two ends of a service differ in the lowest bit, and the even one has the slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    LongClient = 0,
    LongServer = 1,
    Sender = 2,
    Receiver = 3,
    Client = 4,
    Server = 5,
    Publisher = 6,
    Subscriber = 7,
    FrameSender = 8,
    FrameReceiver = 9,
    LongSender = 10,
    LongReceiver = 11,
    LogWriter = 12,
    LogReader = 13,
    Stream = 14,
    Listener = 15,
}

/// What a trace calls each role.
pub const KINDS: [&str; 16] = [
    "long client",
    "long server",
    "sender",
    "receiver",
    "client",
    "server",
    "publisher",
    "subscriber",
    "frame sender",
    "frame receiver",
    "long sender",
    "long receiver",
    "log writer",
    "log reader",
    "stream",
    "listener",
];

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct Flags: u8 {
        /// A sender or a stream waits when it is full.
        const WAITS = 1 << 4;
        /// A sender drops what it cannot send. It is here so that a second declaration has to agree.
        const DROPS = 1 << 5;
        /// A publisher's times are those of a clock that the cores share.
        const SHARED_CLOCK = 1 << 6;
        /// A frame sender's window does not outlast its reset, so its frames are not lent.
        const FLEETING = 1 << 7;
    }
}

const fn in_16_bits(number: usize) -> u32 {
    if number < 0xffff { number as u32 } else { 0xffff }
}

/// The one rank that an entry is for, its role and flags, and its number of slots.
#[derive(Clone, Copy, Default)]
pub struct Shape(pub u32);

impl Shape {
    pub const ROLE_BITS: u32 = 15;

    /// A depth that does not fit becomes one that is refused.
    pub const fn new(role: Role, flags: Flags, depth: usize) -> Self {
        Self((role as u32 | flags.bits() as u32) << 8 | in_16_bits(depth) << 16)
    }

    /// The same with another byte for the rank.
    pub fn with_rank(self, byte: u8) -> Self {
        Self(self.0 & !0xff | u32::from(byte))
    }

    /// In a header one more than the only rank that it is for, or 0. In a binding, the binding's rank.
    pub fn rank(self) -> u8 {
        self.0 as u8
    }

    pub const fn role(self) -> u32 {
        self.0 >> 8 & Self::ROLE_BITS
    }

    pub fn has(self, flag: Flags) -> bool {
        self.0 >> 8 & u32::from(flag.bits()) != 0
    }

    /// Whether it may be tied to a rank, given as one more than that. 0 stands for any.
    pub fn admits(self, rank_plus_one: u8) -> bool {
        let only = self.rank();
        only == 0 || rank_plus_one == 0 || only == rank_plus_one
    }

    pub const fn depth(self) -> usize {
        (self.0 >> 16) as usize
    }
}

/// The bytes of an entry's longest message or request, and of its longest reply.
#[derive(Clone, Copy, Default)]
pub struct Lengths(pub u32);

impl Lengths {
    /// A length that does not fit becomes one that is refused.
    pub const fn new(message: usize, reply: usize) -> Self {
        Self(in_16_bits(message) << 16 | in_16_bits(reply))
    }

    /// The same with a message that is no longer than that of `other`.
    pub fn within(self, other: Self) -> Self {
        Self((self.message().min(other.message()) << 16 | self.reply()) as u32)
    }

    pub const fn message(self) -> usize {
        (self.0 >> 16) as usize
    }

    pub const fn reply(self) -> usize {
        self.0 as u16 as usize
    }
}

/// The room for a length and then so many bytes.
pub const fn frame(longest: usize) -> usize {
    (longest + 7) & !3
}

/// Before a latest value's frame come its stamp and its time.
pub const VALUE_FRAME: usize = 12;

/// The length of a binding, and of a whole entry, which is 0 if the role cannot have so many slots.
pub const fn binding_and_size(shape: Shape, lengths: Lengths, ranks: usize) -> (usize, usize) {
    let (role, depth) = (shape.role(), shape.depth());
    let (mut words, mut slot, mut most) = (4, frame(lengths.message()), MOST_RESERVED);
    let mut size = entry::BODY;
    if role >= Role::FrameSender as u32 {
        (words, size) = (binding::WITH_LASTING - binding::ROLE, entry::BODY + entry::NOTES);
    } else if role & 2 == 0 {
        // A client or a server.
        let reply = if role & 1 != 0 { 4 + frame(lengths.reply()) } else { 0 };
        (words, most) = (depth.wrapping_mul(4 + reply).wrapping_add(4), MOST_CALLS);
    } else if role == Role::Sender as u32 {
        words = 12;
    } else if role == Role::Publisher as u32 {
        // Its one slot is two stamps and three values.
        slot = 8 + 3 * (VALUE_FRAME + slot);
    }
    if depth.wrapping_sub(1) >= most {
        return (0, 0);
    }
    let body = if role & 1 == 0 { depth * slot } else { 0 };
    (binding::ROLE + words, size + body + ranks * (binding::ROLE + words))
}
