//! A log: a ring of bytes in its writer's annex, which is kept whether or not anybody reads.
//!
//! A record is a word with its length, and then those bytes. Positions count bytes and are multiples of 4.

use moc_hal::{Fence, Interrupts};
use moc_kernel::annex::Unread;
use moc_kernel::{Config, Kernel, Rank};

use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::format::entry::{NOTES, STATE};
use crate::format::{Flags, LONGEST_MESSAGE, Role, binding, frame};
use crate::node::Node;
use crate::room::Room;
use crate::wait::Wait;
use crate::words::At;

/// The ring is so many slots of 64 bytes, a power of two.
const SLOT: usize = 60;
const NAMED: Named<'_> = Named { name: LogWriter::NAME.as_bytes(), fingerprint: 0, longest: SLOT };

/// In a writer's body: the position after the last record, that of the oldest, and the count of those dropped.
const HEAD: usize = 0;
const OLDEST: usize = 4;
const DROPPED: usize = 8;
/// In its state: the bytes of the record that is being written, or more than any has if that is to be
/// dropped, and those that do not yet fill a word.
const LEN: usize = STATE;
const PARTIAL: usize = STATE + 4;

/// In a reader's binding: the position of the next record, which is odd until it has read one. Then the first
/// count plus the drops that it has told of, and a word that stays the first count.
const TAIL: usize = binding::ROLE;
const TOLD: usize = binding::ROLE + 4;
const FIRST_COUNT: usize = binding::ROLE + 8;

trait Logging {
    /// A handler may call it.
    fn write(&self, at: At, part: &[u8], is_last: bool);
    fn count_dropped(&self, at: At, records: u32);
}

#[derive(Clone, Copy)]
pub struct LogWriter {
    kernel: &'static dyn Logging,
    at: At,
}

impl LogWriter {
    pub const NAME: &str = "log";

    pub fn declare<C: Config, H: Interrupts>(node: Node<C, H>, bytes: usize) -> Result<Self, Code> {
        let depth = bytes.div_ceil(frame(SLOT)).checked_next_power_of_two().filter(|_| bytes != 0);
        let at = node.declare(NAMED, (Role::LogWriter, Flags::empty(), depth.unwrap_or(0)), 0)?;
        Ok(Self { kernel: node.kernel, at })
    }

    /// Adds `part` to the record that is being written, and with `is_last` ends that.
    pub fn write(&self, part: &[u8], is_last: bool) {
        self.kernel.write(self.at, part, is_last);
    }

    pub fn count_dropped(&self, records: u32) {
        self.kernel.count_dropped(self.at, records);
    }
}

impl<C: Config, H: Interrupts> Logging for Kernel<C, H> {
    fn write(&self, at: At, part: &[u8], is_last: bool) {
        let entry = Entry::new(self, at);
        if self.hal().masked(|| append(entry, part, is_last)) {
            ring_reader(entry);
        }
    }

    fn count_dropped(&self, at: At, records: u32) {
        let entry = Entry::new(self, at);
        self.hal().masked(|| count_dropped(entry, records));
        ring_reader(entry);
    }
}

fn count_dropped<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, records: u32) {
    entry.body().set(DROPPED, entry.body().get(DROPPED).wrapping_add(records));
}

fn ring_reader<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) {
    let hal = entry.hal();
    // Of this and a new reader, at least one sees what the other wrote.
    hal.fence(Fence::Full);
    match catch_up(entry) {
        Ok(reader) => reader.into_iter().for_each(|rank| hal.ring(rank.index())),
        Err(_) => (0..hal.ranks()).for_each(|rank| hal.ring(rank)),
    }
}

/// Says whether there is news for the reader.
fn append<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, part: &[u8], is_last: bool) -> bool {
    let (own, body, size) = (entry.own(), entry.body(), entry.shape().depth() * frame(SLOT));
    let (head, len) = (body.get(HEAD), own.get(LEN) as usize);
    let whole = len.saturating_add(part.len());
    let fits = || head.wrapping_sub(body.get(OLDEST)) as usize + frame(whole) <= size;
    if whole > LONGEST_MESSAGE || !fits() && (catch_up(entry).is_err() || !fits()) {
        own.keep(LEN, if is_last { 0 } else { u32::MAX });
        count_dropped(entry, is_last.into());
        return is_last;
    }
    let set = |past: usize, word| {
        body.set(NOTES + ((head as usize).wrapping_add(past) & (size - 4)), word)
    };
    let (mut word, mut count, mut rest) = (own.get(PARTIAL), len, part);
    loop {
        (word, count, rest) = match rest {
            [a, b, c, d, rest @ ..] if count % 4 == 0 => {
                (u32::from_le_bytes([*a, *b, *c, *d]), count + 4, rest)
            }
            [byte, rest @ ..] => (word >> 8 | u32::from(*byte) << 24, count + 1, rest),
            [] => break,
        };
        if count % 4 == 0 {
            set(count, word);
        }
    }
    own.keep(PARTIAL, word);
    own.keep(LEN, if is_last { 0 } else { whole as u32 });
    if is_last {
        if whole % 4 != 0 {
            set(whole + 4, word >> (32 - 8 * (whole % 4)));
        }
        set(0, whole as u32);
        body.publish(HEAD, head.wrapping_add(frame(whole) as u32));
        entry.trace(None, whole, true);
    }
    is_last
}

/// Frees what the reader has taken, and gives its rank. It fails if a peer cannot be read now.
fn catch_up<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Result<Option<Rank>, Code> {
    if !entry.annex.refresh() {
        return Err(Code::BUSY);
    }
    if !entry.is_bound() {
        entry.bind(Some(|_| Hold::Nothing))?;
    }
    entry.hal().masked(|| {
        let (Ok(binding), body) = (entry.provider(), entry.body()) else { return Ok(None) };
        let (peer, oldest) = (binding.peer(), body.get(OLDEST));
        let tail = binding.their_word(binding.their_binding(peer), TAIL)?.unwrap_or(oldest);
        peer.confirm(binding.boot())?;
        let taken = tail.wrapping_sub(oldest);
        if taken != 0 && taken % 4 == 0 && taken <= body.get(HEAD).wrapping_sub(oldest) {
            body.set(OLDEST, tail);
            entry.hal().fence(Fence::Release);
        }
        Ok(Some(peer.rank()))
    })
}

trait Forwarding: Wait {
    /// With no room it only looks.
    fn take(&self, at: At, room: Option<&mut Room<'_>>, dropped: &mut u32) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct LogReader {
    kernel: &'static dyn Forwarding,
    pub(crate) at: At,
}

impl LogReader {
    pub fn declare<C: Config, H: Interrupts>(node: Node<C, H>) -> Result<Self, Code> {
        let at = node.declare(NAMED, (Role::LogReader, Flags::empty(), 1), 0)?;
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes the next record, from the ranks in turn, into room for the longest. With it comes the count of
    /// those that its rank has dropped since, and if there is only that, the record is empty.
    pub fn take(&self, room: &mut Room<'_>, dropped: &mut u32) -> Outcome {
        self.kernel.take(self.at, Some(room), dropped)
    }

    /// Fails as a take would.
    pub fn has_record(&self) -> Outcome {
        self.kernel.take(self.at, None, &mut 0)
    }
}

impl<C: Config, H: Interrupts> Forwarding for Kernel<C, H> {
    fn take(&self, at: At, mut room: Option<&mut Room<'_>>, dropped: &mut u32) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            entry.bind(None)?;
        }
        let found =
            entry.in_turn(|binding| match read(entry, binding, room.as_deref_mut(), dropped) {
                Ok(has_news) => has_news.then_some(Ok(())),
                Err(why) => Some(entry.pass_over(binding.at, why)),
            });
        found.unwrap_or_else(|| entry.keep_promise(room.is_some()).and(Err(Code::EMPTY)))
    }
}

/// Says whether the rank of `binding` has a record or a drop to tell of.
fn read<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    room: Option<&mut Room<'_>>,
    dropped: &mut u32,
) -> Result<bool, Unread> {
    let ((shape, peer), ours) = (binding.far_end(), binding.own());
    let (body, size) =
        (binding.their_body(peer), shape.depth() * frame(binding.lengths().message()));
    let oldest = body.get(OLDEST)?;
    let (head, drops) = (body.get(HEAD)?, body.get(DROPPED)?.wrapping_add(ours.get(FIRST_COUNT)));
    // The writer heeds one reader, and goes on without any other.
    let is_kept = |tail: &u32| {
        tail.is_multiple_of(4) && tail.wrapping_sub(oldest) <= head.wrapping_sub(oldest)
    };
    let tail = Some(ours.get(TAIL)).filter(is_kept).unwrap_or(oldest);
    if tail == head && drops == ours.get(TOLD) {
        return Ok(false);
    }
    let Some(room) = room else {
        return peer
            .confirm(binding.boot())
            .map(|()| entry.note_sighting(peer.rank()))
            .map(|()| true);
    };
    let within = |position: u32| position as usize & (size - 4) & !3;
    let len = if tail == head { 0 } else { body.glance(NOTES + within(tail))? as usize };
    let fits = body.read_ring((NOTES, size), tail.wrapping_add(4), len, room)?;
    entry.hal().fence(Fence::Acquire);
    let is_whole = (body.get(OLDEST)?.wrapping_sub(tail) as i32) <= 0;
    peer.confirm(binding.boot())?;
    if !is_whole {
        return Err(Unread::Lost);
    }
    if !fits || tail != head && frame(len) > head.wrapping_sub(tail) as usize {
        return Err(peer.blame(binding.boot()));
    }
    *dropped = drops.wrapping_sub(ours.get(TOLD));
    ours.keep(TOLD, drops);
    ours.publish(TAIL, if tail == head { tail } else { tail.wrapping_add(frame(len) as u32) });
    entry.trace(Some(peer.rank()), len, false);
    entry.end_promise();
    entry.pass_turn(binding);
    Ok(true)
}
