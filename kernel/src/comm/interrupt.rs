//! Sending from an interrupt handler, which may find the kernel in the middle of a call.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

use heapless::Vec;
use moc_hal::{Event, Interrupts, Table};

use super::{Communicator, Group};
use crate::buffer::{Buffer, Data, Readable};
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::{End, Error};
use crate::kernel::{Deferred, Kernel};
use crate::names::{Owner, Rank, Tag};
use crate::send::{Loan, Message, Mode, Sendable};
use crate::slab::{Array, RankSet};
use crate::wire::envelope::Label;
use crate::wire::lane::Layout;

/// A message in the outbox. Its bytes stay where they are, so that taking it out copies none.
struct Deferral<C: Config> {
    peer: Peer<C>,
    label: Label,
    len: usize,
    /// The index of its payload.
    place: usize,
}

/// Holding one proves that its message may be read, and fits an envelope.
struct InlineMessage<'a, C: Config>(&'a Sendable<'a, C>);

impl<'a, C: Config> InlineMessage<'a, C> {
    fn checked(message: &'a Sendable<'a, C>) -> Option<Self> {
        let fits = message.mode != Mode::Draft && message.buffer.len() <= Layout::<C>::INLINE;
        if fits { Some(Self(message)) } else { None }
    }
}

struct Deferrals<C: Config, const N: usize> {
    /// Oldest first.
    order: Vec<Deferral<C>, N>,
    is_taken: [bool; N],
    payloads: [MaybeUninit<Array<u32, C::InlineWords>>; N],
}

impl<C: Config, const N: usize> Deferrals<C, N> {
    fn push(&mut self, message: InlineMessage<'_, C>) -> Option<()> {
        let Message { buffer, label, peer, .. } = **message.0;
        let mut places = self.is_taken.iter_mut().zip(&mut self.payloads).enumerate();
        let (place, (is_taken, payload)) = places.find(|(_, (is_taken, _))| !**is_taken)?;
        self.order.push(Deferral { peer, label, len: buffer.len(), place }).ok()?;
        *is_taken = true;
        // SAFETY: an inline message may be read, and fits the payload.
        unsafe { buffer.drain(0, payload.as_mut_ptr().cast(), buffer.len()) };
        Some(())
    }

    /// The oldest message for a peer that is not `blocked`, and its place.
    fn next(&self, blocked: RankSet) -> Option<(Message<C>, usize)> {
        let due = self.order.iter().find(|deferral| !blocked.contains(deferral.peer));
        let &Deferral { peer, label, len, place } = due?;
        let buffer = Buffer::new(self.payloads.get(place)?.as_ptr().cast(), len);
        Some((Message { buffer, label, peer, mode: Mode::Interrupt, owner: Owner::NOBODY }, place))
    }

    fn remove(&mut self, place: usize) {
        self.order.retain(|deferral| deferral.place != place);
        self.is_taken.get_mut(place).into_iter().for_each(|is_taken| *is_taken = false);
    }
}

/// How far one go through the outbox has got.
struct Round {
    /// The peers that have no room.
    blocked: RankSet,
    /// The steps that are left for handshakes, which a peer could otherwise keep going.
    handshakes: usize,
}

impl Round {
    /// Takes one short step towards sending the next message, and says whether there was one.
    fn step<C: Config, H: Interrupts, const N: usize>(
        &mut self,
        deferrals: &mut Deferrals<C, N>,
        engine: &mut Engine<C, H>,
    ) -> bool {
        let Some((message, place)) = deferrals.next(self.blocked) else { return false };
        let is_up = engine.link(message.peer).is_up();
        if (is_up || self.handshakes != 0) && engine.clear_way(message.peer) {
            self.handshakes -= usize::from(!is_up);
            return true;
        }
        // SAFETY: the message's bytes are in the outbox, and such a send is copied as it starts.
        match unsafe { engine.send_masked(Loan::new(Sendable::from_ref(&message))) } {
            Err(End::NoId | End::NoBlock) => self.blocked.insert(message.peer),
            result => {
                if result.is_err() {
                    engine.outbound(message.peer).0.note_loss(message.peer);
                }
                deferrals.remove(place);
            }
        }
        true
    }
}

/// Room for `N` small messages that handlers send while the kernel is busy.
pub struct Outbox<C: Config, const N: usize> {
    /// Touched only with interrupts masked.
    deferrals: UnsafeCell<Deferrals<C, N>>,
    group: Option<Group<C>>,
}

impl<C: Config, const N: usize> Outbox<C, N> {
    /// An empty outbox.
    pub const fn new() -> Self {
        let payloads = [const { MaybeUninit::uninit() }; N];
        let deferrals = Deferrals { order: Vec::new(), is_taken: [false; N], payloads };
        Self { deferrals: UnsafeCell::new(deferrals), group: None }
    }

    fn masked<H: Interrupts, R>(&self, hal: &H, work: impl FnOnce(&mut Deferrals<C, N>) -> R) -> R {
        // SAFETY: interrupts are masked, and this file's closures do not nest.
        hal.masked(|| work(unsafe { &mut *self.deferrals.get() }))
    }
}

impl<C: Config, const N: usize> Default for Outbox<C, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: Config, H: Interrupts, const N: usize> Deferred<C, H> for Outbox<C, N> {
    fn post(&self, kernel: &Kernel<C, H>) -> bool {
        let hal = kernel.hal();
        let mut round = Round { blocked: RankSet::EMPTY, handshakes: 2 * N };
        // One step at a time, so that interrupts are never masked for long.
        while self.masked(hal, |deferrals| kernel.try_enter(|engine| round.step(deferrals, engine)))
            == Some(true)
        {}
        self.masked(hal, |deferrals| {
            kernel.per_core().has_outbox_messages.set(!deferrals.order.is_empty());
            deferrals.order.is_empty()
        })
    }
}

/// Sends small messages from interrupt handlers. See [`Communicator::interrupt_sender`].
///
/// Interrupts are masked for one short step at a time, and only the handlers' own messages are
/// copied under the mask.
pub struct InterruptSender<C: Config, H: Interrupts + 'static, const N: usize> {
    kernel: &'static Kernel<C, H>,
    outbox: &'static Outbox<C, N>,
}

// SAFETY: it touches the kernel and the outbox only under `Interrupts::masked`, which any holder
// may call and which keeps all other users out, and the engine only when no call is inside it.
unsafe impl<C: Config, H: Interrupts, const N: usize> Send for InterruptSender<C, H, N> {}
// SAFETY: every use of a shared one is under that mask too.
unsafe impl<C: Config, H: Interrupts, const N: usize> Sync for InterruptSender<C, H, N> {}

impl<C: Config, H: Interrupts, const N: usize> Clone for InterruptSender<C, H, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts, const N: usize> Copy for InterruptSender<C, H, N> {}

impl<C: Config, H: Interrupts> Communicator<C, H> {
    /// A handle by which interrupt handlers send in this communicator. A kernel has one outbox, so
    /// a second call fails with [`Error::Full`]; copy the handle instead.
    ///
    /// ```
    /// # use moc_kernel::{Any, Deadline, Outbox, Rank, Tag};
    /// # moc_host::run_threads(1, |world| {
    /// # let outbox: &'static mut Outbox<_, 4> = Box::leak(Box::default());
    /// let sender = world.interrupt_sender(outbox).unwrap();
    /// let handler = move || sender.try_send(Rank::new(0), Tag::new(1), &[42u32]);
    /// # handler().unwrap();
    /// # let mut sample = [0u32];
    /// # world.receive(Any, Any, &mut sample, Deadline::NEVER).unwrap();
    /// # assert_eq!(sample, [42]);
    /// # });
    /// ```
    pub fn interrupt_sender<const N: usize>(
        &'static self,
        outbox: &'static mut Outbox<C, N>,
    ) -> Result<InterruptSender<C, H, N>, Error> {
        outbox.group = Some(self.group.in_context(self.group.context()));
        self.kernel.set_outbox(outbox)?;
        Ok(InterruptSender { kernel: self.kernel, outbox })
    }
}

impl<C: Config, H: Interrupts, const N: usize> InterruptSender<C, H, N> {
    /// Sends a message that fits an envelope, without waiting.
    ///
    /// It leaves at once if it can. Otherwise it waits in the outbox, and the interrupted call
    /// sends it on its way out, or a later call does once the peer has room. Handlers' messages to
    /// one peer keep their order. It fails if the peer is known to be down; if that is found out
    /// only while the message waits, [`Kernel::flush`] reports it.
    pub fn try_send(&self, to: Rank, tag: Tag, data: &(impl Data + ?Sized)) -> Result<(), Error> {
        let group = self.outbox.group.as_ref().ok_or(Error::NoSuchRank { rank: to })?;
        let message = group.message(to, tag, Readable::of(data), Mode::Interrupt)?;
        let Some(inline) = InlineMessage::checked(&message) else { return Err(Error::TooLong) };
        let is_sent = self.outbox.masked(self.kernel.hal(), |deferrals| {
            deferrals.order.is_empty() && self.kernel.send_masked(&message)
        });
        if is_sent { Ok(()) } else { self.defer(inline) }
    }

    #[cold]
    fn defer(&self, message: InlineMessage<'_, C>) -> Result<(), Error> {
        let (kernel, per_core, peer) = (self.kernel, self.kernel.per_core(), message.0.peer);
        let health = || {
            per_core
                .standings()
                .loss(peer)
                .map_or(Ok(()), |fault| Err(Error::lost(Rank::of(peer), fault)))
        };
        // Older messages go first, which also makes room.
        self.outbox.post(kernel);
        self.outbox.masked(kernel.hal(), |deferrals| {
            // Under the same mask, so that nothing for an old boot outlasts its loss.
            health()?;
            deferrals.push(message).ok_or(Error::Full(Table::Outbox))?;
            per_core.has_outbox_messages.set(true);
            per_core.has_deferred_work.set(true);
            if !per_core.is_busy() {
                let used = deferrals.order.len();
                per_core.trace(|| Event::Level { table: Table::Outbox, used, capacity: N });
            }
            Ok::<(), Error>(())
        })?;
        self.outbox.post(kernel);
        health()
    }
}
