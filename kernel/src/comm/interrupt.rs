//! Sending from an interrupt handler, which may find the kernel in the middle of a call.

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering;

use heapless::Deque;
use moc_hal::{Event, Hal, Interrupts, Table};

use super::{Communicator, Group};
use crate::buffer::{Buffer, Data};
use crate::bus::trace;
use crate::capacity::Array;
use crate::config::Config;
use crate::engine::{Call, Engine, Flags};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Tag};
use crate::wire::lane::Layout;

/// An outbox, whatever its size.
pub(crate) trait Drain<C: Config, H: Hal> {
    /// Sends what there is room for. The engine is not in use.
    fn drain(&self, kernel: &Kernel<C, H>);
}

struct Letter<C: Config> {
    peer: u8,
    tag: u32,
    len: usize,
    payload: Array<u32, C::InlineWords>,
}

/// Room for `N` small messages that handlers send while the kernel is busy.
pub struct Outbox<C: Config, const N: usize> {
    /// Touched only with interrupts masked.
    letters: UnsafeCell<Deque<Letter<C>, N>>,
    group: Option<Group<C>>,
}

impl<C: Config, const N: usize> Outbox<C, N> {
    /// An empty outbox.
    pub const fn new() -> Self {
        Self { letters: UnsafeCell::new(Deque::new()), group: None }
    }

    /// Hands the kernel the oldest letter that does not wait behind one for a peer in `blocked`.
    /// Says whether there was one. Interrupts must be masked, and the engine not in use.
    unsafe fn post<H: Hal>(&self, kernel: &Kernel<C, H>, blocked: &mut u32) -> bool {
        // SAFETY: the caller's promise.
        let letters = unsafe { &mut *self.letters.get() };
        let due = letters.iter().enumerate().find(|(_, letter)| *blocked >> letter.peer & 1 == 0);
        let (Some((position, letter)), Some(group)) = (due, &self.group) else { return false };
        let buffer = Buffer::new(letter.payload.as_slice().as_ptr().cast(), letter.len);
        let (context, flags) = (group.context, Flags::empty());
        let call = Call { buffer, tag: letter.tag, context, peer: letter.peer, flags, scope: 0 };
        // SAFETY: the letter outlives the call, which keeps nothing of it.
        match kernel.enter(|engine| unsafe { engine.start_masked(&call) }) {
            Err(Error::Full(_)) => *blocked |= 1 << call.peer,
            // A letter to a peer that is down is lost with it, as a buffered send is.
            result => {
                if result.is_err() {
                    kernel.enter(|engine: &mut Engine<C, H>| engine.undelivered |= 1 << call.peer);
                }
                remove(letters, position);
            }
        }
        kernel.outbox_waiting.store(!letters.is_empty(), Ordering::Relaxed);
        true
    }
}

/// Takes out one letter, keeping the others in order.
fn remove<T, const N: usize>(letters: &mut Deque<T, N>, position: usize) {
    let Some(mut moving) = letters.pop_front() else { return };
    for letter in letters.iter_mut().take(position) {
        moving = core::mem::replace(letter, moving);
    }
}

impl<C: Config, const N: usize> Default for Outbox<C, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: Config, H: Interrupts, const N: usize> Drain<C, H> for Outbox<C, N> {
    fn drain(&self, kernel: &Kernel<C, H>) {
        // One letter at a time, so that interrupts are never masked for long.
        let mut blocked = 0;
        // SAFETY: interrupts are masked, and the caller is not using the engine.
        while kernel.hal().masked(|| unsafe { self.post(kernel, &mut blocked) }) {}
    }
}

/// Sends small messages from interrupt handlers. See [`Communicator::interrupt_sender`].
pub struct InterruptSender<C: Config, H: Interrupts + 'static, const N: usize> {
    kernel: &'static Kernel<C, H>,
    outbox: &'static Outbox<C, N>,
}

// SAFETY: it touches the kernel and the outbox only under `Interrupts::masked`, which any holder
// may call and which keeps all other users out, and the engine only when no call is inside it.
unsafe impl<C: Config, H: Interrupts, const N: usize> Send for InterruptSender<C, H, N> {}
// SAFETY: as for `Send`.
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
    /// From then on every call marks the kernel busy, which makes small messages dearer.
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
        if self.kernel.outbox.get().is_some() {
            return Err(Error::Full(Table::Outbox));
        }
        outbox.group = Some(self.group.clone());
        self.kernel.with(Engine::expect_interrupts);
        self.kernel.outbox.set(Some(outbox));
        Ok(InterruptSender { kernel: self.kernel, outbox })
    }
}

impl<C: Config, H: Interrupts, const N: usize> InterruptSender<C, H, N> {
    /// Sends a message that fits an envelope, without waiting.
    ///
    /// It leaves at once if it can. Otherwise it waits in the outbox, and the interrupted call
    /// sends it on its way out, or a later call does once the peer has room. Handlers' messages to
    /// one peer keep their order.
    pub fn try_send(&self, to: Rank, tag: Tag, data: &(impl Data + ?Sized)) -> Result<(), Error> {
        let (kernel, buffer) = (self.kernel, data.buffer());
        let peer = self.outbox.group.as_ref().ok_or(Error::NoSuchRank { rank: to })?.peer(to)?;
        if buffer.len > Layout::<C>::INLINE {
            return Err(Error::TooLong);
        }
        let mut letter = Letter { peer, tag: tag.0, len: buffer.len, payload: Array::filled(0) };
        // SAFETY: the buffer is borrowed, and fits the payload.
        unsafe { buffer.drain(0, letter.payload.as_mut_slice().as_mut_ptr().cast(), buffer.len) };
        let idle = || !kernel.busy.load(Ordering::Relaxed);
        let mut blocked = 0;
        // SAFETY: interrupts are masked, and `idle` shows that the engine is not in use.
        let mut post =
            || kernel.hal().masked(|| idle() && unsafe { self.outbox.post(kernel, &mut blocked) });
        // Older letters go first, which also makes room.
        let mut waiting = kernel.outbox_waiting.load(Ordering::Relaxed);
        while waiting {
            waiting = post();
        }
        kernel.hal().masked(|| {
            // SAFETY: interrupts are masked.
            let letters = unsafe { &mut *self.outbox.letters.get() };
            letters.push_back(letter).map_err(|_| Error::Full(Table::Outbox))?;
            kernel.outbox_waiting.store(true, Ordering::Relaxed);
            if idle() {
                trace(kernel.hal(), || Event::Level {
                    table: Table::Outbox,
                    used: letters.len(),
                    capacity: N,
                });
            }
            Ok::<(), Error>(())
        })?;
        post();
        Ok(())
    }
}
