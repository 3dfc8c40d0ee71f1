//! A call: a request in one of its client's slots, and a reply in the same one of its server's.
//!
//! A *ticket* is an even number, new for each call, under which both are published. The client
//! withdraws a call by making its ticket odd.

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Config, Kernel, Rank};

use super::used;
use crate::directory::{End, Entry, Named, Room};
use crate::error::{CallError, Error};
use crate::format::{
    Flags, LONGEST_MESSAGE, MOST_CALLS, Role, TIE_WORDS, UNANSWERED, UNDECODED, words,
};
use crate::node::Node;
use crate::port::Own;
use crate::wait::Wait;

/// In a client's lane its last ticket, and in a server's the last such ticket with which it found no
/// other call waiting. While they are equal, the server need not look at the slots.
const NEWEST: usize = TIE_WORDS;
/// In a client's lane the ticket of each slot, and in a server's the last that it has taken there.
/// A server's lane goes on with its slots, each the ticket answered and a frame.
const TICKETS: usize = TIE_WORDS + 1;

/// A client's state: its last ticket, and a bit for each slot in use.
const ISSUED: usize = 0;
const IN_USE: usize = 1;
/// Among those bits: a call waits for a slot.
const WANTED: u32 = 1 << 31;

fn checked(depth: usize) -> Result<usize, Error> {
    if (1..=MOST_CALLS).contains(&depth) { Ok(depth) } else { Err(Error::BadReserve) }
}

/// Where in a server's lane the reply of a slot is.
#[inline]
fn reply_at(depth: u16, stride: u16, slot: u8) -> usize {
    TICKETS + usize::from(depth) + usize::from(slot) * usize::from(stride)
}

/// Names a call that is under way.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ticket {
    /// The boot of the other end.
    incarnation: u32,
    number: u32,
    pub peer: Rank,
    slot: u8,
}

/// How far a call has got.
#[derive(Default)]
struct State {
    posted: Option<Posted>,
    may_have_run: bool,
}

#[derive(Clone, Copy)]
struct Posted {
    ticket: Ticket,
    /// Where the server has its lane for this rank, and the reply in that.
    lane: u32,
    reply: u32,
}

trait Calling: Wait {
    fn post(&self, entry: &Entry, state: &mut State, frame: &[u32]) -> Result<(), Error>;
    fn take_reply(
        &self,
        entry: &Entry,
        state: &mut State,
        frame: &mut [u32],
    ) -> Result<Rank, Error>;
    fn withdraw(&self, entry: &Entry, state: &mut State);
}

#[derive(Clone, Copy)]
pub struct Client(&'static dyn Calling, Entry);

impl Client {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
    ) -> Result<Self, Error> {
        let (depth, slot) = (checked(depth)?, 1 + words(named.longest));
        let (role, flags) = (Role::Client, Flags::empty());
        let room =
            Room { role, flags, depth, slot, lane: 1 + depth, body: depth.wrapping_mul(slot) };
        Ok(Self(node.kernel, Entry::declare(node.own(), named, room)?))
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.0
    }

    pub fn call(&self) -> Call<'_> {
        Call(self, State::default())
    }
}

/// One call, which is withdrawn if it is dropped unanswered.
pub struct Call<'a>(&'a Client, State);

impl Call<'_> {
    pub fn is_posted(&self) -> bool {
        self.1.posted.is_some()
    }

    /// Leaves the request for the server, or fails with no effect.
    pub fn post(&mut self, frame: &[u32]) -> Result<(), Error> {
        self.0.0.post(&self.0.1, &mut self.1, frame)
    }

    /// Takes the reply if it has come, and gives the server.
    pub fn take_reply(&mut self, frame: &mut [u32]) -> Result<Rank, Error> {
        self.0.0.take_reply(&self.0.1, &mut self.1, frame)
    }

    /// Ends the call with an error.
    pub fn fail(mut self, error: Error) -> CallError {
        self.withdraw();
        CallError { error, may_have_run: self.1.may_have_run }
    }

    #[inline]
    fn withdraw(&mut self) {
        if self.is_posted() {
            self.0.0.withdraw(&self.0.1, &mut self.1);
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl<C: Config, H: Interrupts> Calling for Kernel<C, H> {
    fn post(&self, entry: &Entry, state: &mut State, frame: &[u32]) -> Result<(), Error> {
        let own = Own::of(self);
        let End { theirs, our_lane, lane, shape, .. } = entry.provider(own, |_, _| ())?;
        let frame = used(frame, entry.shape.longest.min(shape.longest))?;
        // A request for a boot that is already gone would be in doubt for nothing.
        theirs.confirm()?;
        let [issued, in_use] = own.words(entry.state(ISSUED));
        let depth = entry.shape.depth.min(shape.depth) as u8;
        let Some(slot) = (0..depth).find(|slot| in_use >> slot & 1 == 0) else {
            if in_use & WANTED == 0 {
                own.set(entry.state(IN_USE), in_use | WANTED);
            }
            return Err(Error::Full);
        };
        let number = issued.checked_add(2).unwrap_or(2);
        own.0.store(entry.state(ISSUED), &[number, in_use | 1 << slot]);
        own.0.store(entry.body as usize + usize::from(slot) * usize::from(entry.shape.slot), frame);
        own.publish(our_lane + TICKETS + usize::from(slot), number);
        own.publish(our_lane + NEWEST, number);
        own.ring(theirs.rank());
        let ticket =
            Ticket { incarnation: theirs.incarnation(), number, peer: theirs.rank(), slot };
        state.posted =
            Some(Posted { ticket, lane, reply: reply_at(shape.depth, shape.slot, slot) as u32 });
        Ok(())
    }

    fn take_reply(
        &self,
        entry: &Entry,
        state: &mut State,
        frame: &mut [u32],
    ) -> Result<Rank, Error> {
        let Posted { ticket, lane, reply } = state.posted.ok_or(Error::Empty)?;
        let (own, peer) = (Own::of(self), ticket.peer);
        let theirs = match own.theirs(peer) {
            Ok(theirs) if theirs.incarnation() == ticket.incarnation => theirs,
            Err(failed @ Error::Failed { .. }) => return Err(failed),
            _ => return Err(Error::Restarted { peer }),
        };
        if !theirs
            .lane_word(own, lane, reply as usize)
            .is_ok_and(|answered| answered == ticket.number)
        {
            return Err(Error::Empty);
        }
        let fits = theirs.frame((lane + reply + 1) as usize, frame);
        let fits =
            fits.and_then(|fits| theirs.confirm().map(|()| fits)).map_err(|_| Error::Empty)?;
        *state = State { posted: None, may_have_run: frame.first() != Some(&UNDECODED) };
        release(own, entry, ticket);
        match frame.first() {
            _ if fits => Ok(peer),
            Some(&UNDECODED) => Err(Error::Malformed { peer }),
            Some(&UNANSWERED) => Err(Error::Unanswered { peer }),
            _ => Err(Error::TooLong),
        }
    }

    fn withdraw(&self, entry: &Entry, state: &mut State) {
        let Some(Posted { ticket, lane, .. }) = state.posted.take() else { return };
        let (own, slot) = (Own::of(self), TICKETS + usize::from(ticket.slot));
        own.set(entry.lane(ticket.peer) + slot, ticket.number | 1);
        // Either the server sees that, or this sees that it has taken the call.
        self.hal().fence(Fence::Full);
        state.may_have_run = !own.theirs(ticket.peer).is_ok_and(|theirs| {
            theirs.incarnation() == ticket.incarnation
                && theirs.lane_word(own, lane, slot).is_ok_and(|taken| taken != ticket.number)
                && theirs.confirm().is_ok()
        });
        release(own, entry, ticket);
    }
}

#[inline]
fn release<C: Config, H: Interrupts>(own: Own<'_, C, H>, entry: &Entry, ticket: Ticket) {
    let in_use = own.word(entry.state(IN_USE));
    own.set(entry.state(IN_USE), in_use & !(1 << ticket.slot) & !WANTED);
    if in_use & WANTED != 0 {
        own.ring(own.rank());
    }
}

trait Serving: Wait {
    /// With no frame it only looks.
    fn take(&self, entry: &Entry, frame: Option<&mut [u32]>) -> Option<Ticket>;
    fn answer(&self, entry: &Entry, ticket: Ticket, frame: &[u32]);
}

#[derive(Clone, Copy)]
pub struct Server(&'static dyn Serving, Entry);

impl Server {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        longest_reply: usize,
    ) -> Result<Self, Error> {
        if longest_reply > LONGEST_MESSAGE {
            return Err(Error::TooLong);
        }
        let (depth, slot) = (checked(depth)?, 2 + words(longest_reply));
        let (role, flags) = (Role::Server, Flags::empty());
        let room = Room { role, flags, depth, slot, lane: 1 + depth * (1 + slot), body: 0 };
        Ok(Self(node.kernel, Entry::declare(node.own(), named, room)?))
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.0
    }

    pub fn has_call(&self) -> bool {
        self.0.take(&self.1, None).is_some()
    }

    /// Takes the next call, from the ranks in turn, into a frame with room for the longest request.
    #[inline]
    pub fn take(&self, frame: &mut [u32]) -> Result<Ticket, Error> {
        self.0.take(&self.1, Some(frame)).ok_or(Error::Empty)
    }

    /// Answers a call, unless its client has restarted or has had another one taken in that slot.
    /// A reply that is too long counts as none.
    #[inline]
    pub fn reply(&self, ticket: Ticket, frame: &[u32]) -> Result<(), Error> {
        let frame = used(frame, 4 * (self.1.shape.slot - 2));
        self.0.answer(&self.1, ticket, frame.unwrap_or(&[UNANSWERED]));
        frame.map(drop)
    }

    /// Says that the request could not be decoded, so the call has not run.
    pub fn refuse(&self, ticket: Ticket) {
        self.0.answer(&self.1, ticket, &[UNDECODED]);
    }

    /// Says that there will be no reply.
    pub fn abandon(&self, ticket: Ticket) {
        self.0.answer(&self.1, ticket, &[UNANSWERED]);
    }
}

impl<C: Config, H: Interrupts> Serving for Kernel<C, H> {
    fn take(&self, entry: &Entry, mut frame: Option<&mut [u32]>) -> Option<Ticket> {
        let own = Own::of(self);
        for peer in entry.in_turn(own) {
            let Ok(end) = entry.end(own, peer) else { continue };
            if let Ok(newest) = end.theirs.lane_word(own, end.lane, NEWEST)
                && newest != own.word(end.our_lane + NEWEST)
                && let Ok(ticket) = take_from(own, entry, &end, newest, frame.as_deref_mut())
            {
                return Some(ticket);
            }
        }
        None
    }

    fn answer(
        &self,
        entry: &Entry,
        Ticket { incarnation, number, peer, slot }: Ticket,
        frame: &[u32],
    ) {
        let (own, lane) = (Own::of(self), entry.lane(peer));
        if own.word(lane) == incarnation && own.word(lane + TICKETS + usize::from(slot)) == number {
            let at = lane + reply_at(entry.shape.depth, entry.shape.slot, slot);
            own.0.store(at + 1, frame);
            own.publish(at, number);
            own.ring(peer);
        }
        if frame == [UNDECODED] {
            // The look that took it goes back to sleep, and other calls have had their ring.
            own.ring(own.rank());
        }
    }
}

/// Takes the oldest call of a client that waits. Most looks find none, and are spared its registers.
#[inline(never)]
fn take_from<C: Config, H: Interrupts>(
    own: Own<'_, C, H>,
    entry: &Entry,
    end: &End<'_, C, H>,
    newest: u32,
    frame: Option<&mut [u32]>,
) -> Result<Ticket, Error> {
    let End { ref theirs, our_lane, lane, body, shape } = *end;
    let peer = theirs.rank();
    let (tickets, mut oldest, mut waiting) = (lane as usize + TICKETS, None, 0);
    for slot in 0..usize::from(entry.shape.depth.min(shape.depth)) {
        let number = theirs.word(tickets + slot)?;
        if number != 0 && number & 1 == 0 && number != own.word(our_lane + TICKETS + slot) {
            waiting += 1;
            if oldest.is_none_or(|(oldest, _)| (number.wrapping_sub(oldest) as i32) < 0) {
                oldest = Some((number, slot));
            }
        }
    }
    let (number, slot) = oldest.ok_or(Error::Empty)?;
    let ticket = Ticket { incarnation: theirs.incarnation(), number, peer, slot: slot as u8 };
    let Some(frame) = frame else { return theirs.confirm().map(|()| ticket) };
    own.set(our_lane + TICKETS + slot, number);
    if waiting == 1 {
        own.set(our_lane + NEWEST, newest);
    }
    // Either the client sees that, or this sees that it has withdrawn the call.
    own.hal().fence(Fence::Full);
    let fits = theirs.frame(body as usize + slot * usize::from(shape.slot), frame)?;
    if theirs.word(tickets + slot)? != number {
        // Its other calls have had their ring.
        own.ring(own.rank());
        return Err(Error::Empty);
    }
    theirs.confirm()?;
    if !fits || used(frame, entry.shape.longest).is_err() {
        return Err(theirs.blame());
    }
    entry.set_last(own, peer);
    Ok(ticket)
}
