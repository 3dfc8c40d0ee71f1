//! One end of a service, and what it keeps of the other ends.

use moc_hal::{Event, Interrupts};
use moc_kernel::annex::{Annex, PeerAnnex, Unread};
use moc_kernel::{Config, Kernel, Rank};

use crate::code::{Code, Outcome};
use crate::error::Error;
use crate::format::entry::{
    BINDING, BODY, CURRENT, EPOCH, FIRST, LACK, LENGTHS, PEERS, QUEUE, SHAPE, SIZE, STATE,
};
use crate::format::{Lengths, Shape, binding};
use crate::places::WaitQueue;
use crate::words::{At, Own, Theirs};

/// In the state of an end with several peers: the error for a take that finds nothing, if a
/// `select` has promised it something.
pub const PROMISE: usize = STATE;
/// That error for what a check has last found, and has left there.
pub const SIGHTED: usize = STATE + 12;

const CALLS_BETWEEN_REFRESHES: u32 = 64;

/// A word that differs between the bindings of the two ends.
pub struct News {
    pub ours: u32,
    pub theirs: u32,
}

/// An entry of this rank's.
pub struct Entry<'a, C: Config, H: Interrupts + 'static> {
    pub annex: Annex<'a, C, H>,
    at: At,
}

impl<C: Config, H: Interrupts> Clone for Entry<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Entry<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Entry<'a, C, H> {
    pub fn new(kernel: &'a Kernel<C, H>, at: At) -> Self {
        Self { annex: kernel.annex(), at }
    }

    pub fn hal(self) -> &'a H {
        self.annex.kernel().hal()
    }

    pub fn own(self) -> Own<'a, H> {
        Own::new(self.hal(), self.at)
    }

    pub fn shape(self) -> Shape {
        Shape(self.own().get(SHAPE))
    }

    pub fn lengths(self) -> Lengths {
        Lengths(self.own().get(LENGTHS))
    }

    pub fn body(self) -> Own<'a, H> {
        self.own().at(BODY)
    }

    /// The error that is kept in a word of the entry.
    pub fn outcome(self, offset: usize) -> Outcome {
        // SAFETY: this crate calls it only for words that start as 0, and in which it keeps outcomes.
        unsafe { Code::from_bits(self.own().get(offset)) }
    }

    /// Whether no link has changed, and no news has come, since it looked for the other ends.
    pub fn is_bound(self) -> bool {
        self.own().get(EPOCH) == self.annex.epoch()
    }

    /// Tells a port that traces of a message that has gone to `peer`, or has been taken from it.
    pub fn trace(self, peer: Option<Rank>, len: usize, is_sent: bool) {
        self.annex.trace(|| Event::Carried {
            end: self.at.after(self.annex.address()) as u32,
            peer: peer.map(Rank::index),
            len: len as u32,
            is_sent,
        });
    }

    /// Counts a future that starts, and fails if other tasks go first.
    pub fn may_start(self) -> Outcome {
        let queue = WaitQueue(self.own().get(QUEUE).wrapping_add(WaitQueue::STARTED));
        self.own().keep(QUEUE, queue.0);
        if queue.is_time_to_yield() || queue.places() != 0 { Err(Code::BEHIND) } else { Ok(()) }
    }

    /// Ends a call that has succeeded. Calls that all end at once would never greet a new boot on a port
    /// with no doorbell interrupt, so for one `count` in many this refreshes the links.
    pub fn succeed(self, count: u32) -> Outcome {
        self.succeed_if(count.is_multiple_of(CALLS_BETWEEN_REFRESHES))
    }

    /// The same for a count that may jump.
    pub fn succeed_after(self, before: u32, count: u32) -> Outcome {
        self.succeed_if(before ^ count >= CALLS_BETWEEN_REFRESHES)
    }

    fn succeed_if(self, is_due: bool) -> Outcome {
        #[inline(never)]
        fn refresh<C: Config, H: Interrupts>(annex: Annex<'_, C, H>) -> Outcome {
            annex.refresh();
            // If the compiler knew the result, the caller would end in a call and not in a jump.
            core::hint::black_box(Ok(()))
        }
        if is_due { refresh(self.annex) } else { Ok(()) }
    }

    /// Where in the entry the binding for `rank` is.
    pub fn binding_offset(self, rank: usize) -> usize {
        self.own().get(SIZE) as usize - (rank + 1) * self.own().get(BINDING) as usize
    }

    /// Its binding for a rank that it has found.
    pub fn binding(self, offset: usize) -> Binding<'a, C, H> {
        Binding { annex: self.annex, at: self.own().at(offset).place() }
    }

    /// The one end that this one sends to or reads.
    pub fn provider(self) -> Result<Binding<'a, C, H>, Code> {
        self.outcome(LACK)?;
        Ok(self.binding(self.own().get(CURRENT) as usize))
    }

    /// The last provider that it had.
    pub fn last_provider(self) -> Option<Binding<'a, C, H>> {
        let offset = self.own().get(CURRENT) as usize;
        (offset != 0).then(|| self.binding(offset))
    }

    /// The first result of `check` at each rank that has the other end, from the one whose turn it is.
    #[inline(always)]
    pub fn in_turn<T>(self, mut check: impl FnMut(Binding<'a, C, H>) -> Option<T>) -> Option<T> {
        let (mut left, mut next) = (self.own().get(PEERS), self.own().get(CURRENT));
        while left != 0 {
            let binding =
                self.binding(if next == 0 { self.own().get(FIRST) } else { next } as usize);
            if let found @ Some(_) = check(binding) {
                return found;
            }
            (left, next) = (left - 1, binding.own().get(binding::NEXT));
        }
        None
    }

    /// The first binding, in turn, whose word at `offset` differs from the other end's, or cannot be read.
    #[inline(always)]
    pub fn find_news(self, offset: usize) -> Option<(At, Result<News, Unread>)> {
        self.in_turn(|binding| binding.news(offset).map(|news| (binding.at, news)))
    }

    /// Ends a check of a rank from which nothing was taken after all. That rank's trouble is not this
    /// end's, so the others come first at the next check.
    pub fn pass_over(self, binding: At, why: Unread) -> Outcome {
        if why == Unread::Busy {
            return Err(Code::BUSY);
        }
        self.hal().masked(|| self.pass_turn(Binding::new(self, binding)));
        self.hal().ring(self.hal().rank());
        Err(Code::AGAIN)
    }

    /// Gives the turn to the rank after that of `binding`. If handlers use the end, interrupts are masked.
    pub fn pass_turn(self, binding: Binding<'a, C, H>) {
        self.own().keep(CURRENT, binding.own().get(binding::NEXT));
    }

    /// Notes that a check has found something from `peer`, and has left it there.
    pub fn note_sighting(self, peer: Rank) {
        self.own().keep(SIGHTED, Code::bits(Err(Code::of(Error::Gone { peer }))));
    }

    pub fn is_promised(self) -> bool {
        self.own().get(PROMISE) != 0
    }

    pub fn end_promise(self) {
        self.own().keep(PROMISE, 0);
    }

    /// For a check that has found nothing: fails if it is a take that was promised something, and so
    /// must not wait.
    pub fn keep_promise(self, is_taking: bool) -> Outcome {
        self.outcome(PROMISE).or_else(|gone| {
            if !is_taking {
                return Ok(());
            }
            self.end_promise();
            Err(gone)
        })
    }
}

/// An entry's binding for a rank that has had the other end, with what was found there.
///
/// A handler may bind the binding anew, so the words that go together are read under one mask.
pub struct Binding<'a, C: Config, H: Interrupts + 'static> {
    annex: Annex<'a, C, H>,
    pub at: At,
}

impl<C: Config, H: Interrupts> Clone for Binding<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Binding<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Binding<'a, C, H> {
    pub fn new(entry: Entry<'a, C, H>, at: At) -> Self {
        Self { annex: entry.annex, at }
    }

    pub fn own(self) -> Own<'a, H> {
        Own::new(self.annex.kernel().hal(), self.at)
    }

    pub fn boot(self) -> u32 {
        self.own().get(binding::BOOT)
    }

    /// The other end's shape, and the way to its rank.
    pub fn far_end(self) -> (Shape, PeerAnnex<'a, C, H>) {
        let shape = Shape(self.own().get(binding::THEIR_SHAPE));
        // SAFETY: `bind` has stored a rank's number and window there. A binding never changes rank.
        (shape, unsafe {
            self.annex.peer(shape.rank().into()).with_window(self.own().get(binding::WINDOW))
        })
    }

    pub fn rank(self) -> usize {
        Shape(self.own().get(binding::THEIR_SHAPE)).rank().into()
    }

    pub fn peer(self) -> PeerAnnex<'a, C, H> {
        self.far_end().1
    }

    /// Whether the link is up with the boot that the binding is about.
    pub fn is_live(self) -> bool {
        // SAFETY: `bind` has stored a rank's number there.
        unsafe { self.annex.peer(self.rank()) }.live_boot() == Some(self.boot())
    }

    pub fn lengths(self) -> Lengths {
        Lengths(self.own().get(binding::THEIR_LENGTHS))
    }

    /// The other end's binding for this rank. `peer` is this binding's.
    pub fn their_binding(self, peer: PeerAnnex<'a, C, H>) -> Theirs<'a, C, H> {
        // SAFETY: it was bound to a checked entry of that rank's.
        unsafe { Theirs::new(peer, peer.widen(self.own().get(binding::THEIR_BINDING))) }
    }

    pub fn their_body(self, peer: PeerAnnex<'a, C, H>) -> Theirs<'a, C, H> {
        // SAFETY: it was bound to a checked entry of that rank's.
        unsafe { Theirs::new(peer, peer.widen(self.own().get(binding::THEIR_BODY))) }
    }

    /// A word of the other end's `binding`, unless that is about another boot of this rank.
    pub fn their_word(
        self,
        binding: Theirs<'a, C, H>,
        offset: usize,
    ) -> Result<Option<u32>, Unread> {
        let is_ours = binding.get(binding::BOOT)? == self.annex.kernel().incarnation();
        if is_ours { binding.get(offset).map(Some) } else { Ok(None) }
    }

    /// Its word at `offset` and the other end's, if those differ or that cannot be read.
    pub fn news(self, offset: usize) -> Option<Result<News, Unread>> {
        // It is read first, so that it is stale if a handler uses the binding before the other is.
        let ours = self.own().get(offset);
        match self.their_word(self.their_binding_alone(), offset) {
            Ok(theirs) => theirs.filter(|&it| it != ours).map(|theirs| Ok(News { ours, theirs })),
            Err(unread) => Some(Err(unread)),
        }
    }

    /// The other end's binding, for a check that reads nothing else of that rank.
    pub fn their_binding_alone(self) -> Theirs<'a, C, H> {
        let hal = self.annex.kernel().hal();
        // With plain memory and addresses of one word, it does not matter whose that is.
        let is_plain = hal.dma().is_none() && hal.cache_line() == 1 && usize::BITS == 32;
        self.their_binding(if is_plain { self.annex.own() } else { self.peer() })
    }
}
