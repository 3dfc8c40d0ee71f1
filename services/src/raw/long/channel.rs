//! A channel whose messages go in pieces.

use moc_hal::Interrupts;
use moc_kernel::{Config, Kernel, Rank};

use super::{Added, Assembly, Cutter, Encode, LONGEST, piece};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::error::Error;
use crate::format::entry::{BODY, STATE};
use crate::format::{LONGEST_MESSAGE, Role, binding};
use crate::node::Node;
use crate::raw::call::client::lost;
use crate::raw::channel::receiver::open;
use crate::raw::channel::sender::{TAKEN, Wish, put};
use crate::raw::channel::{COUNT, Receiver, Sender, WhenFull};
use crate::room::{Bytes, Room};
use crate::wait::Wait;
use crate::words::At;

/// In a sender's state, where one that drops has its count: not 0 while a message is half sent.
const IS_SENDING: usize = STATE + 4;
/// In its binding: its count when it last began a message or gave one up. No message goes on from there.
const BREAK: usize = binding::ROLE + 12;
/// In a receiver's body: one more than the bytes of its buffer, or 0 while it has none.
const CAPACITY: usize = 0;

trait Cutting {
    fn go_on(
        &self,
        message: &mut Outgoing<'_>,
        encode: Encode<'_>,
        is_all_or_none: bool,
    ) -> Outcome;
    /// Fails while a message is half sent, or the receiver has no buffer.
    fn may_begin(&self, at: At) -> Outcome;
    /// Lets the next message start, and tells the receiver of `binding` if this one stays unfinished.
    fn end(&self, at: At, binding: At, is_given_up: bool);
}

#[derive(Clone, Copy)]
pub struct LongSender {
    kernel: &'static dyn Cutting,
    pub(crate) pieces: Sender,
}

impl LongSender {
    pub fn pieces(&self) -> &Sender {
        &self.pieces
    }

    /// `named` has the bytes of a piece.
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
    ) -> Result<Self, Code> {
        let named = Named { longest: piece(named.longest)?, ..named };
        let pieces = Sender::declare_as(Role::LongSender, node, named, depth, WhenFull::Wait)?;
        Ok(Self { kernel: node.kernel, pieces })
    }

    pub fn begin(&self) -> Outgoing<'_> {
        Outgoing { sender: self, cutter: Cutter::default(), receiver: None }
    }

    /// Fails as the start of a message would.
    pub fn has_room(&self) -> Outcome {
        self.pieces.has_room().and_then(|()| self.kernel.may_begin(self.pieces.at))
    }
}

/// One message, which is given up if it is dropped half sent.
pub struct Outgoing<'a> {
    sender: &'a LongSender,
    cutter: Cutter,
    /// The binding and the boot that have had its first piece, until they have had its last.
    receiver: Option<(At, u32)>,
}

impl Outgoing<'_> {
    /// Sends as many pieces as there is room for, and succeeds with the last.
    pub fn go_on(&mut self, encode: Encode<'_>) -> Outcome {
        self.sender.kernel.go_on(self, encode, false)
    }

    /// Sends all of it, or fails with no effect.
    pub fn send_at_once(&mut self, encode: Encode<'_>) -> Outcome {
        self.sender.kernel.go_on(self, encode, true)
    }

    /// Whether it is half sent, so that no other message can go first.
    pub fn is_under_way(&self) -> bool {
        self.receiver.is_some()
    }

    fn end(&mut self, is_given_up: bool) {
        if let Some((binding, _)) = self.receiver.take() {
            self.sender.kernel.end(self.sender.pieces.at, binding, is_given_up);
        }
    }
}

impl Drop for Outgoing<'_> {
    fn drop(&mut self) {
        self.end(true);
    }
}

impl<C: Config, H: Interrupts> Cutting for Kernel<C, H> {
    fn go_on(
        &self,
        message: &mut Outgoing<'_>,
        encode: Encode<'_>,
        is_all_or_none: bool,
    ) -> Outcome {
        let (entry, len) =
            (Entry::new(self, message.sender.pieces.at), message.cutter.len(encode)?);
        let has_room = message.sender.pieces.has_room();
        if let Some((at, boot)) = message.receiver {
            let binding = Binding::new(entry, at);
            if binding.peer().live_boot() != Some(boot) {
                return Err(lost(binding.peer()));
            }
            // A lower rank has come to have the name.
            if entry.provider()?.at != at {
                message.end(true);
                message.cutter.restart();
            }
        }
        let (binding, longest) = (entry.provider()?, entry.provider()?.lengths().message());
        if message.receiver.is_none() {
            admit(binding, len)?;
            let (ours, depth) = (binding.own(), entry.shape().depth());
            let used = ours.get(COUNT).wrapping_sub(ours.get(TAKEN)) as usize;
            let fits =
                |slots: usize| !is_all_or_none || len <= slots * (longest & !3).saturating_sub(4);
            if !fits(depth) {
                return Err(Code::TOO_LONG);
            }
            if entry.own().get(IS_SENDING) != 0 || !fits(depth.saturating_sub(used)) {
                return Err(Code::FULL);
            }
            has_room?;
            // The count comes round to any older one.
            ours.set(BREAK, ours.get(COUNT));
        }
        has_room?;
        // From here on nothing binds the end anew, so every piece goes to the same boot.
        Room::lend(LONGEST_MESSAGE, |room| {
            for _ in 0..if is_all_or_none { usize::MAX } else { C::STEP_BYTES / longest.max(1) + 1 }
            {
                let before = (message.cutter.place, message.cutter.has_begun);
                let sent = put(entry, message.cutter.cut(encode, room, longest), Wish::Send, None);
                sent.inspect_err(|_| (message.cutter.place, message.cutter.has_begun) = before)?;
                if message.cutter.is_done() {
                    message.end(false);
                    return Ok(());
                }
                message.receiver = Some((binding.at, binding.boot()));
                entry.own().update(IS_SENDING, 1);
                put(entry, Bytes::NONE, Wish::Room, None)?;
            }
            self.wake_tasks();
            Err(Code::FULL)
        })
    }

    fn may_begin(&self, at: At) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.own().get(IS_SENDING) != 0 { Err(Code::FULL) } else { admit(entry.provider()?, 0) }
    }

    fn end(&self, at: At, binding: At, is_given_up: bool) {
        let entry = Entry::new(self, at);
        let binding = Binding::new(entry, binding);
        entry.own().keep(IS_SENDING, 0);
        if is_given_up {
            binding.own().set(BREAK, binding.own().get(COUNT));
            self.hal().ring(binding.rank());
        }
        self.wake_tasks();
    }
}

/// Fails unless the receiver has a buffer for so many bytes.
fn admit<C: Config, H: Interrupts>(binding: Binding<'_, C, H>, len: usize) -> Outcome {
    let capacity = binding.their_body(binding.peer()).get(CAPACITY)?;
    binding.peer().confirm(binding.boot())?;
    match (capacity as usize).checked_sub(1) {
        Some(capacity) if len <= capacity => Ok(()),
        Some(_) => Err(Code::TOO_LONG),
        None => Err(Code::ABSENT),
    }
}

trait Joining {
    fn fill(&self, pieces: &Receiver, inbox: &mut Inbox, buffer: &mut [u8]) -> Outcome;
    fn set_capacity(&self, at: At, word: u32);
}

#[derive(Clone, Copy)]
pub struct LongReceiver {
    kernel: &'static dyn Joining,
    pub(crate) pieces: Receiver,
}

/// What a receiver's buffer holds.
#[derive(Clone, Copy)]
pub struct Inbox {
    pub assembly: Assembly,
    /// The rank and the boot that the message is from.
    source: (u8, u32),
    is_whole: bool,
}

impl Inbox {
    /// An empty one.
    ///
    /// # Safety
    ///
    /// It, and all that is copied or taken from it, goes only to the ends of one kernel. They do not check
    /// the rank that it keeps.
    #[allow(unsafe_code)]
    pub unsafe fn new() -> Self {
        Self { assembly: Assembly::default(), source: (0, 0), is_whole: false }
    }

    /// Hands out the message that is whole, and gives its source.
    pub fn take(&mut self) -> Rank {
        self.is_whole = false;
        Rank::new(self.source.0)
    }
}

impl LongReceiver {
    pub fn pieces(&self) -> &Receiver {
        &self.pieces
    }

    /// `named` has the bytes of the buffer. Until it [leaves](Self::leave), there is no other of that name.
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let for_pieces = Named { longest: LONGEST_MESSAGE, ..named };
        let pieces = Receiver::declare_as(Role::LongReceiver, node, for_pieces)?;
        if pieces.kernel().get(pieces.at, BODY + CAPACITY) != 0 {
            return Err(Code::of(Error::Redeclared));
        }
        node.kernel.set_capacity(pieces.at, named.longest.min(LONGEST) as u32 + 1);
        Ok(Self { kernel: node.kernel, pieces })
    }

    /// Takes what has come into `buffer`, the same at each call, and succeeds once that holds a whole message.
    pub fn fill(&self, inbox: &mut Inbox, buffer: &mut [u8]) -> Outcome {
        self.kernel.fill(&self.pieces, inbox, buffer)
    }

    pub fn leave(&self) {
        self.kernel.set_capacity(self.pieces.at, 0);
    }
}

impl<C: Config, H: Interrupts> Joining for Kernel<C, H> {
    fn fill(&self, pieces: &Receiver, inbox: &mut Inbox, buffer: &mut [u8]) -> Outcome {
        let (entry, mut moved) = (Entry::new(self, pieces.at), 0);
        Room::lend(LONGEST_MESSAGE, |room| {
            while !inbox.is_whole {
                if moved >= C::STEP_BYTES {
                    self.wake_tasks();
                    return Err(Code::EMPTY);
                }
                if inbox.assembly.left != 0 && is_given_up(entry, inbox.source)? {
                    inbox.assembly.left = 0;
                }
                let (piece, source) = room.fill(|room| match inbox.assembly.left {
                    0 => pieces.take(room),
                    _ => take_from(entry, inbox.source.0, room),
                })?;
                let boot = entry.binding(entry.binding_offset(source.index())).boot();
                (inbox.source, moved) = ((source.index() as u8, boot), moved + piece.len().max(64));
                match inbox.assembly.add(buffer, piece) {
                    Added::Whole => inbox.is_whole = true,
                    Added::Part | Added::Stray => {}
                    Added::TooLong => return Err(Code::TOO_LONG),
                }
            }
            Ok(())
        })
    }

    fn set_capacity(&self, at: At, word: u32) {
        Entry::new(self, at).body().set(CAPACITY, word);
        (0..self.hal().ranks()).for_each(|rank| self.hal().ring(rank));
    }
}

/// Whether no further piece of the message that is half done will come from that rank and boot.
fn is_given_up<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    (rank, boot): (u8, u32),
) -> Result<bool, Code> {
    if !entry.is_bound() {
        entry.bind(None)?;
    }
    let binding = entry.binding(entry.binding_offset(rank.into()));
    let (peer, taken) = (binding.peer(), binding.own().get(COUNT));
    if binding.boot() != boot || peer.boot() != boot {
        return Ok(true);
    }
    let word = |offset| binding.their_word(binding.their_binding(peer), offset);
    // What a sender that is cut off has sent can still be taken.
    let is_last = word(BREAK)?.is_none_or(|it| it == taken);
    Ok(is_last || peer.fault().is_some() && word(COUNT)? == Some(taken))
}

/// Takes the next piece of that rank's alone.
fn take_from<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    rank: u8,
    room: &mut Room<'_>,
) -> Outcome {
    let binding = entry.binding(entry.binding_offset(rank.into()));
    match binding.news(COUNT).transpose()? {
        Some(count) => open(entry, Some(room), None, binding.at, count.ours, count.theirs),
        None => Err(Code::EMPTY),
    }
}
