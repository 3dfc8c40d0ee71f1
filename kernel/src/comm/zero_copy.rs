//! Writing a message where it will be read, and reading it where it was written.

use core::mem::ManuallyDrop;

use bytemuck::{NoUninit, Pod};
use moc_hal::{Deadline, Hal, Reach};

use super::Communicator;
use crate::buffer::Buffer;
use crate::bus::Bus;
use crate::config::Config;
use crate::engine::{Call, Engine, Flags, Gate, Stage, Ticket};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::Operation;
use crate::wire::lane::Layout;

/// A message being written in its envelope slot or staging block. Shared memory takes whole words,
/// so it is written through methods, not as a slice. Bytes left unwritten keep older contents.
pub struct Draft<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    address: usize,
    len: usize,
    to: Rank,
    /// The send that holds the block, or `None` in a slot.
    id: Option<usize>,
}

impl<C: Config, H: Hal> Draft<'_, C, H> {
    /// Sets word `index` of the message.
    #[inline(always)]
    pub fn set_word(&mut self, index: usize, word: u32) -> Result<(), Error> {
        if index >= self.len.div_ceil(4) {
            return Err(Error::TooLong);
        }
        let (hal, address) = (self.comm.kernel.hal(), self.address + 4 * index);
        // SAFETY: the word lies in the slot or block, which the CPU reaches and only this fills.
        unsafe { hal.store(address, word) };
        hal.clean(address, 4);
        Ok(())
    }

    /// Writes `data` from word `index` on, padded to a whole word.
    pub fn write<T: NoUninit>(&mut self, index: usize, data: &[T]) -> Result<(), Error> {
        let (hal, len) = (self.comm.kernel.hal(), size_of_val(data));
        let offset = index.checked_mul(4).filter(|offset| fits(*offset, len, self.len));
        let bus = Bus { hal, peer: self.comm.group.members[self.to.0].into(), reach: Reach::CPU };
        // SAFETY: the range lies in the slot or block, which the CPU reaches and only this fills.
        // A copy by the CPU cannot fail.
        let _ = unsafe {
            bus.put(self.address + offset.ok_or(Error::TooLong)?, data.as_ptr().cast(), len)
        };
        Ok(())
    }
}

impl<C: Config, H: Hal> Drop for Draft<'_, C, H> {
    #[inline(always)]
    fn drop(&mut self) {
        self.comm.discard_draft(self.to, self.id);
    }
}

fn fits(offset: usize, len: usize, whole: usize) -> bool {
    offset <= whole && len <= whole - offset
}

/// A received message that is read where it lies, part by part.
pub struct View<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    status: Status,
    place: Place,
}

/// What the short way leaves of a receive in place.
enum Rest<F, R> {
    Nothing(Result<R, Error>),
    /// To give back the slot from this rank.
    Slot(Rank, Result<R, Error>),
    Everything(F),
}

#[derive(Clone, Copy)]
enum Place {
    /// In the envelope queue.
    Slot { payload: usize },
    /// Wherever the receive `index` finds it.
    Held { index: usize, deadline: Deadline },
    /// The same, after a read that missed its deadline.
    Late { index: usize },
}

impl<C: Config, H: Hal> View<'_, C, H> {
    /// The message's source, tag and length.
    #[inline(always)]
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whole word `index` of the message.
    #[inline(always)]
    pub fn word(&mut self, index: usize) -> Result<u32, Error> {
        if index >= self.status.len / 4 {
            return Err(Error::TooLong);
        }
        if let Place::Slot { payload } = self.place {
            // SAFETY: the word lies in the slot, which is not yet given back.
            return Ok(unsafe { self.comm.kernel.hal().load(payload + 4 * index) });
        }
        let mut word = [0];
        self.read(4 * index, &mut word).map(|()| word[0])
    }

    /// Fills `into` from byte `offset` of the message on. Only those bytes move.
    #[inline(always)]
    pub fn read<T: Pod>(&mut self, offset: usize, into: &mut [T]) -> Result<(), Error> {
        let (len, into) = (size_of_val(into), into.as_mut_ptr().cast::<u8>());
        if !fits(offset, len, self.status.len) {
            return Err(Error::TooLong);
        }
        // SAFETY: the range lies in the message, and `into` is borrowed until this returns.
        unsafe {
            match self.place {
                Place::Slot { payload } => self.comm.kernel.hal().read(payload + offset, into, len),
                Place::Held { index, deadline } => {
                    let result =
                        self.comm.kernel.read_held(index, offset, Buffer::new(into, len), deadline);
                    if result == Err(Error::TimedOut) {
                        self.place = Place::Late { index };
                    }
                    return result;
                }
                Place::Late { .. } => return Err(Error::TimedOut),
            }
        }
        Ok(())
    }
}

impl<C: Config, H: Hal> Drop for View<'_, C, H> {
    /// Leaves the message to be received.
    fn drop(&mut self) {
        match self.place {
            Place::Slot { .. } => self.comm.kernel.with(|engine| {
                engine.links[self.comm.group.members[self.status.source.0]].inward -= Gate::LENT
            }),
            Place::Held { index, .. } | Place::Late { index } => {
                self.comm.kernel.give_up(Ticket::receive(index));
            }
        }
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// # Safety
    ///
    /// `into` is valid for writes, and the range lies in the message that the receive holds.
    unsafe fn read_held(
        &self,
        index: usize,
        offset: usize,
        into: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        /// Stops the fetch, also on unwinding, since `into` is about to be released.
        struct Fetching<'a, C: Config, H: Hal + 'static>(&'a Kernel<C, H>, usize);
        impl<C: Config, H: Hal> Drop for Fetching<'_, C, H> {
            fn drop(&mut self) {
                self.0.with(|engine| engine.hold(self.1));
            }
        }
        let _fetching = Fetching(self, index);
        // SAFETY: the caller's promise, and the guard above.
        self.with(|engine| unsafe {
            engine.refetch(index, offset as u32, into.address, into.len as u32, false)
        });
        self.wait(deadline, None, &mut || {
            self.with(|engine| engine.is_finished(Ticket::receive(index)))
        });
        self.with(|engine| match engine.receives[index].stage {
            Stage::Holding => Ok(()),
            Stage::Moving => Err(Error::TimedOut),
            stage => Err(engine.explain(engine.receives[index].peer, stage)),
        })
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Sends a message of `len` bytes that `fill` writes in place: in the envelope slot if it fits
    /// and this core's CPU reaches that, and otherwise in the staging arena. It waits only for room.
    /// If `fill` fails, nothing is sent.
    ///
    /// While `fill` holds a slot, other sends to that peer queue behind it.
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
    #[inline(always)]
    pub fn send_in_place(
        &self,
        to: Rank,
        tag: Tag,
        len: usize,
        deadline: Deadline,
        fill: impl FnOnce(&mut Draft<'_, C, H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some((link, slot)) = self.lend_slot(to, len) else {
            return self.send_in_place_slowly(to, tag, len, deadline, fill);
        };
        let mut draft = Draft { comm: self, address: slot.payload(), len, to, id: None };
        fill(&mut draft)?;
        core::mem::forget(draft);
        // SAFETY: the link and the slot are those that were lent for this length.
        if unsafe { self.send_lent_slot(link, slot, tag, len) } {
            return Ok(());
        }
        self.send_draft(to, tag, len, None)
    }

    #[inline(never)]
    fn send_in_place_slowly(
        &self,
        to: Rank,
        tag: Tag,
        len: usize,
        deadline: Deadline,
        fill: impl FnOnce(&mut Draft<'_, C, H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (address, id) = self.wait_for_place(to, tag, len, deadline)?;
        let mut draft = Draft { comm: self, address, len, to, id };
        fill(&mut draft)?;
        core::mem::forget(draft);
        self.send_draft(to, tag, len, id)
    }

    #[inline(never)]
    fn send_draft(&self, to: Rank, tag: Tag, len: usize, id: Option<usize>) -> Result<(), Error> {
        let peer = self.group.members[to.0];
        self.kernel.with(|engine| match id {
            None => engine.send_lent_slot(peer, self.group.context, tag.0, len),
            Some(id) => engine.launch_buffered(peer, id),
        })
    }

    #[cold]
    #[inline(never)]
    fn discard_draft(&self, to: Rank, id: Option<usize>) {
        let peer = self.group.members[to.0];
        self.kernel.with(|engine| {
            match id {
                Some(id) => engine.free_id(peer, id),
                None => engine.links[peer].outward -= Gate::LENT,
            }
            engine.step(peer);
            engine.wake_tasks();
        });
    }

    #[inline(never)]
    fn wait_for_place(
        &self,
        to: Rank,
        tag: Tag,
        len: usize,
        deadline: Deadline,
    ) -> Result<(usize, Option<usize>), Error> {
        let call =
            self.group.sending(to, tag, Buffer::new(core::ptr::null(), len), Flags::empty())?;
        if len > C::ARENA.max(Layout::<C>::INLINE) {
            return Err(Error::TooLong);
        }
        let mut place = Err(Error::TimedOut);
        let found = self.kernel.wait(deadline, None, &mut || {
            place = self.kernel.with(|engine| engine.find_place(&call));
            !matches!(place, Err(Error::Full(_)))
        });
        if found { place } else { Err(Error::TimedOut) }
    }

    /// Receives a message without copying it: `read` looks at the parts that it wants. The message
    /// is consumed when `read` returns, whatever it returns, unless reading a part missed the
    /// deadline: then it stays to be received.
    ///
    /// While `read` holds a message in its envelope slot, later ones from that peer wait.
    #[inline(always)]
    pub fn receive_in_place<R>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        deadline: Deadline,
        read: impl FnOnce(&mut View<'_, C, H>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (from, tag) = (from.exactly(), tag.exactly());
        let rest = match self.read_slot(from, tag, false, read) {
            Rest::Nothing(result) => return result,
            rest => rest,
        };
        let mut result = Err(Error::TimedOut);
        self.receive_in_place_slowly(from, tag, deadline, rest, &mut result);
        // Built anew, so that the way above need not return through memory.
        match result {
            Ok(value) => Ok(value),
            Err(error) => Err(core::hint::black_box(error)),
        }
    }

    #[inline(always)]
    fn read_slot<R, F: FnOnce(&mut View<'_, C, H>) -> Result<R, Error>>(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        glanced: bool,
        read: F,
    ) -> Rest<F, R> {
        let Some(source) = from else { return Rest::Everything(read) };
        let Some((link, message)) = self.borrow_slot(source, tag, glanced) else {
            return Rest::Everything(read);
        };
        let status = Status { source, tag: Tag(message.tag), len: message.len };
        let mut view = View { comm: self, status, place: Place::Slot { payload: message.payload } };
        let result = read(&mut view);
        core::mem::forget(view);
        // SAFETY: the link and the message are those that were borrowed.
        if unsafe { Self::return_slot(link, message.sequence) } {
            Rest::Nothing(result)
        } else {
            Rest::Slot(source, result)
        }
    }

    #[inline(never)]
    fn receive_in_place_slowly<R, F: FnOnce(&mut View<'_, C, H>) -> Result<R, Error>>(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        deadline: Deadline,
        mut rest: Rest<F, R>,
        result: &mut Result<R, Error>,
    ) {
        if let Some(Ok(peer)) = from.map(|from| self.group.peer(from))
            && let Rest::Everything(read) = rest
        {
            self.kernel.with(|engine| {
                engine.glance(peer);
                engine.open_gates(peer);
            });
            rest = self.read_slot(from, tag, true, read);
        }
        *result = match rest {
            Rest::Nothing(result) => result,
            Rest::Slot(source, result) => {
                self.kernel.with(|engine| engine.return_slot(self.group.members[source.0]));
                result
            }
            Rest::Everything(read) => self.read_held(from, tag, deadline, read),
        };
    }

    fn read_held<R>(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        deadline: Deadline,
        read: impl FnOnce(&mut View<'_, C, H>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (kernel, (status, index)) = (self.kernel, self.hold_message(from, tag, deadline)?);
        let mut view = View { comm: self, status, place: Place::Held { index, deadline } };
        let result = read(&mut view);
        // A view that missed its deadline is dropped, which leaves the message.
        if let Place::Held { .. } = view.place {
            core::mem::forget(view);
            kernel.with(|engine| consume_held(engine, index));
        }
        result
    }

    #[inline(never)]
    fn hold_message(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        deadline: Deadline,
    ) -> Result<(Status, usize), Error> {
        let kernel = self.kernel;
        let call: Call = self.group.receiving(from, tag, Buffer::EMPTY, Flags::VIEWING)?;
        // SAFETY: the buffer is empty.
        let mut receive = unsafe { Operation::new(kernel, Engine::start_receive, &call) };
        kernel.wait(deadline, None, &mut || kernel.with(|engine| receive.advance(engine)));
        let held = |ticket: &Ticket| {
            kernel.with(|engine| engine.receives[ticket.index()].stage == Stage::Holding)
        };
        let Some(index) = receive.ticket().filter(held).map(Ticket::index) else {
            let mut ignored = Status::EMPTY;
            return kernel
                .with(|engine| receive.finish(engine, &mut ignored))
                .and(Err(Error::TimedOut));
        };
        // The view answers for the ticket from here on.
        let _ = ManuallyDrop::new(receive);
        let status = kernel.with(|engine| engine.matched_status(index));
        Ok((self.group.localise(status), index))
    }
}

/// Every part read was confirmed then, so how the message ends no longer matters.
fn consume_held<C: Config, H: Hal>(engine: &mut Engine<C, H>, index: usize) {
    let mut status = Status::EMPTY;
    // SAFETY: no bytes are asked for.
    unsafe { engine.refetch(index, 0, core::ptr::null_mut(), 0, true) };
    let _ = engine.finish(Ticket::receive(index), &mut status);
}
