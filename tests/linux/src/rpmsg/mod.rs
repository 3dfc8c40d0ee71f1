//! What the checks on Linux and the firmware agree on.

use moc_services::Message;

/// The buffers each way.
pub const BUFFERS: u32 = 16;
/// The most bytes of a message.
pub const LONGEST: usize = 496;

/// Takes each [`Order`], and answers with four words when it is carried out.
pub const CONTROL: u32 = 0x100;
/// Sends each message back.
pub const ECHO: u32 = 0x101;
/// Is used only as an order says.
pub const SPARE: u32 = 0x102;
/// Has no name, and sends each message back with its sender's address after it.
pub const UNNAMED: u32 = 0x103;
/// A stream that sends each byte back inverted.
pub const TTY: u32 = 0x104;
/// The same with blocking calls, once [`Order::Stream`] has opened it.
pub const BLOCKING_TTY: u32 = 0x105;
/// The first of those that [`Order::Open`] announces.
pub const MANY: u32 = 0x200;
/// How many those are.
pub const MANY_COUNT: usize = 40;

/// A kind of call.
#[derive(Clone, Copy, Debug, Message)]
#[allow(missing_docs, reason = "they are the API's own words")]
pub enum Style {
    Blocking,
    Try,
    Async,
    BlockingInPlace,
    TryInPlace,
    AsyncInPlace,
}

/// What the firmware is to do, on [`SPARE`] unless it says otherwise, and what it answers.
#[derive(Clone, Copy, Debug, Message)]
pub enum Order {
    /// Its boot count, the link's restarts, how often [`ECHO`] was told of one, and how often its task was polled.
    Status,
    /// Write so many numbered lines to the trace buffer.
    Trace(u32),
    /// The address of the next message's bytes.
    Locate,
    /// Announce the [`MANY`]. Each answers one message with its address, and is closed at a second.
    Open,
    /// Send [`pattern`] and receive it, at every length.
    Exchange(Style),
    /// The limits with which a send and a draft refuse one byte too many.
    Overfill,
    /// Send two [`Sample`]s back doubled. The length of a third message, which is malformed.
    Double,
    /// Serve so many bytes on [`BLOCKING_TTY`].
    Stream(u32),
    /// Greet Linux's `rpmsg-raw`, and wait until that is withdrawn.
    Connect,
    /// Take what is unread, which is numbered: how many were lost, the total dropped, the first number and the count.
    Drain,
    /// Be told of a restart, once.
    HearRestart,
    /// Take so many numbered messages, with a pause before each. The total dropped.
    ReadSlowly(u32),
    /// How often the core wakes until the next message.
    Doze,
    /// Have rank 1 square so many numbers.
    Relay(u32),
    /// Answer, and start again without telling Linux.
    Reboot,
    /// Reset the chip as its watchdog would, with no answer.
    Crash,
}

/// A message with the layout that C gives it.
#[derive(Clone, Copy, Message)]
#[repr(C)]
pub struct Sample {
    /// Four bytes.
    pub time: u32,
    /// Two pairs of bytes.
    pub axes: [i16; 2],
}

/// A message's bytes, which differ with its length and its direction.
pub fn pattern(len: usize, is_to_linux: bool) -> impl Iterator<Item = u8> {
    let seed = 2 * len as u32 + u32::from(is_to_linux);
    (0..len as u32).map(move |at| ((seed << 9 | at).wrapping_mul(0x9e37_79b1) >> 24) as u8)
}
