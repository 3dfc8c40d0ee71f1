//! Writing a message where it will be read, and reading it where it was written.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use bytemuck::{NoUninit, Pod};
use moc_hal::{Deadline, Hal, Reach};

use super::Communicator;

use crate::buffer::Buffer;
use crate::bus::Bus;
use crate::config::{Config, Id, Peer};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Receiving, Sending};
use crate::recv::{Miss, Receive, Receives, State, Target};
use crate::send::{Loan, Message, Sendable, Started};
use crate::wire::envelope::Label;

/// A message being written in its envelope or staging block. Shared memory takes whole words,
/// so it is written through methods, not as a slice. Bytes left unwritten keep older contents.
pub struct Draft<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    /// The `len` bytes here, and the rest of their last word, are this draft's, and the CPU reaches them.
    address: usize,
    len: usize,
    peer: Peer<C>,
    id: Id<C>,
}

impl<C: Config, H: Hal> Draft<'_, C, H> {
    /// Sets word `index` of the message.
    pub fn set_word(&mut self, index: usize, word: u32) -> Result<(), Error> {
        if index >= self.len.div_ceil(4) {
            return Err(Error::TooLong);
        }
        let (hal, address) = (self.kernel.hal(), self.address + 4 * index);
        // SAFETY: the word lies in the envelope or block, which the CPU reaches and only this fills.
        unsafe { hal.store(address, word) };
        hal.clean(address, 4);
        Ok(())
    }

    /// Writes `data` from word `index` on, padded to a whole word.
    pub fn write<T: NoUninit>(&mut self, index: usize, data: &[T]) -> Result<(), Error> {
        let (hal, len) = (self.kernel.hal(), size_of_val(data));
        let offset = index.checked_mul(4).filter(|offset| fits(*offset, len, self.len));
        let bus = Bus::new(hal, self.peer.index(), Reach::CPU);
        // SAFETY: the range lies in the envelope or block, which the CPU reaches and only this fills.
        // A copy by the CPU cannot fail.
        let _ = unsafe {
            bus.put(self.address + offset.ok_or(Error::TooLong)?, data.as_ptr().cast(), len)
        };
        Ok(())
    }
}

impl<C: Config, H: Hal> Drop for Draft<'_, C, H> {
    fn drop(&mut self) {
        let _ = end_draft(self.kernel, self.peer, self.id, None);
    }
}

fn begin_draft<C: Config, H: Hal>(kernel: &Kernel<C, H>, message: &Message<C>) -> Option<Id<C>> {
    // Deferred work comes once the draft has a guard.
    kernel.enter(|engine| {
        let (sends, links) = engine.sends();
        sends.begin_draft(links, message)
    })
}

fn send_draft<C: Config, H: Hal>(kernel: &Kernel<C, H>, peer: Peer<C>, id: Id<C>) -> bool {
    kernel.enter(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.send_draft(link, id)
    })
}

fn end_draft<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    id: Id<C>,
    message: Option<&Message<C>>,
) -> Result<(), Error> {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.end_draft(link, id, message)
    })
}

fn fits(offset: usize, len: usize, whole: usize) -> bool {
    offset <= whole && len <= whole - offset
}

/// A received message that is read where it lies, part by part.
pub struct View<'a, C: Config, H: Hal + 'static> {
    receiving: &'a Receiving<'a, C, H>,
    status: Status,
    /// The deadline, until a read has missed it.
    deadline: Option<Deadline>,
    /// The address of a message that lies in its envelope, and the count of lost peers as it was then.
    envelope: Option<(usize, u32)>,
}

impl<C: Config, H: Hal> View<'_, C, H> {
    /// The message's source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whole word `index` of the message.
    pub fn word(&mut self, index: usize) -> Result<u32, Error> {
        if index >= self.status.len / 4 {
            return Err(Error::TooLong);
        }
        // SAFETY: the word lies in the message.
        let load = |hal: &H, payload: usize| unsafe { hal.load(payload + 4 * index) };
        if let Some(word) = self.in_envelope(load) {
            return Ok(word);
        }
        let mut word = [0];
        self.read(4 * index, &mut word).map(|()| word[0])
    }

    /// Fills `into` from byte `offset` of the message on. Only those bytes move.
    pub fn read<T: Pod>(&mut self, offset: usize, into: &mut [T]) -> Result<(), Error> {
        let (len, into) = (size_of_val(into), into.as_mut_ptr().cast::<u8>());
        if !fits(offset, len, self.status.len) {
            return Err(Error::TooLong);
        }
        // SAFETY: the range lies in the message, and `into` is borrowed until this returns.
        unsafe {
            if self.in_envelope(|hal, payload| hal.read(payload + offset, into, len)).is_some() {
                return Ok(());
            }
            let deadline = self.deadline.ok_or(Error::TimedOut)?;
            let result = fetch_part(self.receiving, (offset as u32, into, len as u32), deadline);
            self.deadline = self.deadline.filter(|_| result != Err(Error::TimedOut));
            result
        }
    }

    /// What `read` makes of the message's address, if that is in its envelope and no peer has been
    /// lost. A handler could have let the sender's next boot write there.
    fn in_envelope<R>(&self, read: impl FnOnce(&H, usize) -> R) -> Option<R> {
        let ((payload, losses), per_core) = (self.envelope?, self.receiving.kernel().per_core());
        let value = read(per_core.hal(), payload);
        compiler_fence(SeqCst);
        (per_core.losses.get() == losses).then_some(value)
    }
}

/// Fetches `len` bytes from `offset` of a view's message to `into`.
///
/// # Safety
///
/// The receive is a view, `into` is valid for writes, and the range lies in the message.
unsafe fn fetch_part<C: Config, H: Hal>(
    receiving: &Receiving<'_, C, H>,
    part: (u32, *mut u8, u32),
    deadline: Deadline,
) -> Result<(), Error> {
    /// Stops the fetch, also on unwinding, since its target is about to be released.
    struct Aimed<'a, C: Config, H: Hal + 'static>(&'a Receiving<'a, C, H>);
    impl<C: Config, H: Hal> Drop for Aimed<'_, C, H> {
        fn drop(&mut self) {
            // SAFETY: it is a view, and no bytes are asked for.
            unsafe { self.0.aim(None) };
        }
    }
    let _aimed = Aimed(receiving);
    // SAFETY: the part may be written until this returns, and the guard's drop.
    unsafe { receiving.aim(Some(part)) };
    if !receiving.op().is_ready() {
        receiving.run(Miss::Other, &deadline);
    }
    match receiving.op().state() {
        State::Viewing => Ok(()),
        _ => receiving.op().result().unwrap_or(Err(Error::TimedOut)),
    }
}

/// Discards the place that a draft has been given, if the wait for that unwinds.
struct Unclaimed<'a, C: Config, H: Hal + 'static>(&'a Sending<'a, C, H>);

impl<C: Config, H: Hal> Drop for Unclaimed<'_, C, H> {
    fn drop(&mut self) {
        if let Ok(Started::Pending(id)) = self.0.release() {
            let _ = end_draft(self.0.kernel(), self.0.peer(), id, None);
        }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Sends a message of `len` bytes that `fill` writes in place: in the envelope if it fits
    /// and this core's CPU reaches that, and otherwise in the staging arena. It waits only for room.
    /// If `fill` fails, nothing is sent.
    ///
    /// While `fill` holds an envelope, other sends to that peer queue behind it.
    ///
    /// ```
    /// # use moc_kernel::{Deadline, Rank, Tag};
    /// # moc_host::run_threads(1, |world| {
    /// let (me, tag, never) = (Rank::new(0), Tag::new(0), Deadline::NEVER);
    /// world.send_in_place(me, tag, 400, never, |draft| {
    ///     (0..100).try_for_each(|index| draft.set_word(index, index as u32))
    /// }).unwrap();
    /// assert_eq!(world.receive_in_place(me, tag, never, |view| view.word(57)), Ok(57));
    /// # });
    /// ```
    ///
    /// A message that does not fit an envelope has at most [`ARENA`](Config::ARENA) bytes. If
    /// `fill` panics, nothing is sent.
    pub fn send_in_place(
        &self,
        to: Rank,
        tag: Tag,
        len: usize,
        deadline: Deadline,
        fill: impl FnOnce(&mut Draft<'_, C, H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let label = Label { context: self.group.context(), tag: tag.value() };
        let message = Sendable::draft(len, label, self.group.peer(to)?);
        let (kernel, peer) = (self.kernel, message.peer);
        let id = match begin_draft(kernel, &message) {
            Some(id) => id,
            None => self.wait_for_place(&message, deadline)?,
        };
        let mut draft = Draft { kernel, address: 0, len, peer, id };
        draft.address = kernel.with(|engine| {
            let (sends, link) = engine.outbound(peer);
            sends.draft_address(link, id)
        });
        fill(&mut draft)?;
        core::mem::forget(draft);
        let is_sent = send_draft(kernel, peer, id);
        let result = if is_sent { Ok(()) } else { end_draft(kernel, peer, id, Some(&message)) };
        kernel.leave();
        result
    }

    fn wait_for_place(
        &self,
        message: &Sendable<'_, C>,
        deadline: Deadline,
    ) -> Result<Id<C>, Error> {
        // SAFETY: a draft's buffer is never read.
        let started = unsafe { self.kernel.start_send(Loan::new(message)) }.or_else(|refusal| {
            // SAFETY: a draft's buffer is never read, and the send stays here.
            let sending = unsafe { Sending::new(self.kernel, message, Err(refusal)) };
            let place = Unclaimed(&sending);
            if sending.enlist() {
                sending.block(deadline);
            }
            place.0.release()
        });
        match started.map_err(|end| end.error(Rank::of(message.peer), 0))? {
            Started::Pending(id) => Ok(id),
            Started::Done => Err(Error::Cancelled),
        }
    }

    /// Receives a message without copying it: `read` looks at the parts that it wants. The message
    /// is consumed when `read` returns, whatever it returns, unless reading a part missed the
    /// deadline: then it stays to be received.
    ///
    /// Any number of views may be open, also of one peer's messages, and they may end in any order.
    ///
    /// If `read` panics, the message stays to be received.
    pub fn receive_in_place<R>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        deadline: Deadline,
        read: impl FnOnce(&mut View<'_, C, H>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (kernel, filter) = (self.kernel, self.group.filter(from.exactly(), tag.exactly())?);
        // SAFETY: the buffer is empty, and it stays here. Dropping it leaves the message.
        let receiving =
            &unsafe { Receiving::new(kernel, Receive::new(filter, Buffer::EMPTY, Target::View)) };
        let mut view = self.hold(receiving, deadline)?;
        let result = read(&mut view);
        if view.deadline.is_some() {
            receiving.consume_view();
        }
        result
    }

    /// Waits until a view has a message.
    fn hold<'a>(
        &self,
        receiving: &'a Receiving<'a, C, H>,
        deadline: Deadline,
    ) -> Result<View<'a, C, H>, Error> {
        let op = receiving.op();
        receiving.run(Miss::Other, &deadline);
        let envelope = self.kernel.with(|engine| {
            let address = (op.state() == State::Viewing)
                .then(|| Receives::envelope_of(engine.link(op.peer()), op));
            address.flatten().map(|address| (address, engine.losses()))
        });
        if op.state() != State::Viewing {
            return Err(receiving.get().finish().err().unwrap_or(Error::TimedOut));
        }
        Ok(View {
            receiving,
            status: self.group.localise(op.received()),
            deadline: Some(deadline),
            envelope,
        })
    }
}
