//! What a timeline shows.

use crate::end::End;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Wait,
    ControlDma,
    BulkDma,
}

#[derive(Debug, PartialEq)]
pub struct Span {
    pub rank: usize,
    pub activity: Activity,
    pub start: u64,
    pub end: u64,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub struct Message {
    pub from: usize,
    pub to: usize,
    /// A collective's messages have none.
    pub tag: Option<u32>,
    pub len: u32,
    pub sent: u64,
    pub arrived: Option<u64>,
}

/// An end of a service sends or takes a message.
#[derive(Debug, PartialEq)]
pub struct Mark {
    pub rank: usize,
    pub time: u64,
    pub end: End,
    pub peer: Option<usize>,
    pub len: u32,
    pub is_sent: bool,
}

impl Mark {
    pub fn title(&self) -> String {
        let (verb, way) = if self.is_sent { ("send", "to") } else { ("take", "from") };
        let peer = self.peer.map(|peer| format!(" {way} rank {peer}"));
        format!("{}: {verb}{}", self.end.name, peer.unwrap_or_default())
    }
}

/// Times are nanoseconds from the first event.
#[derive(Debug)]
pub struct Timeline {
    pub ranks: usize,
    pub end: u64,
    /// The times of each rank's first and last events.
    pub lives: Vec<(u64, u64)>,
    pub spans: Vec<Span>,
    pub messages: Vec<Message>,
    pub marks: Vec<Mark>,
    /// The places in `marks` of a send and of a take of the same message.
    pub pairs: Vec<(usize, usize)>,
}

/// The least time between two events of a rank. A clock may be too coarse to tell them apart.
pub const STEP: u64 = 2;
