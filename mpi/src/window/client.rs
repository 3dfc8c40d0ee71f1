//! An origin's orders, for what it cannot reach. A call waits for any answer, so the program's buffers
//! are free when it returns.

use moc_kernel::raw::{self, Buffer};
use moc_kernel::{Deadline, Error as KernelError, Rank};

use super::order::{
    DONE, Header, Located, MOST_RUNS, OrderRoom, Run, Topic, VALUE_BYTES, Verdict, What,
};
use super::reach::{Location, Reach};
use super::state::{Set, Span, Window};
use super::update::Update;
use crate::datatype::Message;
use crate::error::{Class, Error, Result};

pub const OUTSIDE: Error =
    Error::Call(Class::RmaRange, "the access is outside the target's window");

/// This rank's dealings with one member.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub window: &'a Window,
    pub target: usize,
}

impl Client<'_> {
    /// # Safety
    ///
    /// The buffer is valid.
    unsafe fn send(self, topic: Topic, buffer: Buffer) -> Result {
        self.window.check_link(self.target)?;
        let (raw, to) = (self.window.comm.raw(), Rank::new(self.target as u8));
        // SAFETY: the buffer is valid until this returns.
        Ok(unsafe { raw.send(to, topic.into(), buffer, Deadline::NEVER) }?)
    }

    /// Gives the message's length.
    ///
    /// # Safety
    ///
    /// The buffer may be written.
    unsafe fn receive(self, topic: Topic, buffer: Buffer) -> Result<usize> {
        self.window.check_link(self.target)?;
        let (raw, from) = (self.window.comm.raw(), Some(Rank::new(self.target as u8)));
        let mut status = raw::BLANK;
        // SAFETY: the buffer is valid until this returns.
        unsafe { raw.receive(from, Some(topic.into()), buffer, Deadline::NEVER, &mut status) }?;
        Ok(status.len)
    }

    /// Sends a message with no bytes.
    pub fn notify(self, topic: Topic) -> Result {
        // SAFETY: it is empty.
        unsafe { self.send(topic, Message::NONE.buffer()) }
    }

    /// Waits for such a message.
    pub fn expect(self, topic: Topic) -> Result {
        // SAFETY: it is empty.
        unsafe { self.receive(topic, Message::NONE.buffer()) }.map(drop)
    }

    /// # Safety
    ///
    /// The buffer may be written.
    unsafe fn answer(self, buffer: Buffer) -> Result {
        // SAFETY: it is the same buffer.
        if unsafe { self.receive(Topic::Answer, buffer) }? == 0 { Err(OUTSIDE) } else { Ok(()) }
    }

    /// Sends an order that has no values, and at most one run.
    fn order(self, what: What, run: Option<(usize, usize)>) -> Result {
        #[repr(C)]
        struct Short(Header, Run);
        let header = Header::new(what, Update::GET, run.is_some().into(), 0);
        let mut order = Short(header, run.map_or([0; 2], |(at, len)| [at as u64, len as u64]));
        // SAFETY: the order starts with that many bytes.
        unsafe { self.send(Topic::Order, Buffer::new((&raw mut order).cast(), header.bytes())) }
    }

    fn set_unconfirmed(self, is_so: bool) {
        self.window.unconfirmed.update(|set| set.with(self.target, is_so));
    }

    fn await_confirmation(self) -> Result {
        let mut verdict = DONE;
        // SAFETY: it is one byte.
        let result = unsafe { self.answer(Buffer::new(&raw mut verdict, 1)) };
        self.set_unconfirmed(false);
        result.and_then(|()| self.explain(verdict))
    }

    fn explain(self, verdict: Verdict) -> Result {
        if verdict == DONE {
            return Ok(());
        }
        let peer = self.window.members.get(usize::from(verdict)).ok_or(OUTSIDE)?.core;
        // This rank may not have noticed the loss yet.
        self.window.check_alive(verdict.into()).and(Err(KernelError::PeerRestarted { peer }.into()))
    }

    /// Waits for the target's lock. It fails if the target has lost the rank that is ahead.
    pub fn lock(self, is_exclusive: bool) -> Result {
        let what = if is_exclusive { What::LockExclusive } else { What::LockShared };
        self.window.alone(|| self.order(what, None))?;
        let mut verdict = DONE;
        // SAFETY: it is one byte.
        unsafe { self.receive(Topic::Grant, Buffer::new(&raw mut verdict, 1)) }?;
        self.explain(verdict)
    }

    /// Unlocks the target, once it has carried out all orders.
    pub fn unlock(self) -> Result {
        self.window
            .alone(|| self.order(What::Unlock, None).and_then(|()| self.await_confirmation()))
    }

    /// The range of a dynamic window that holds these bytes.
    pub fn locate(self, start: usize, len: usize) -> Result<Span> {
        let mut found = Located::default();
        self.window.alone(|| {
            self.order(What::Locate, Some((start, len)))?;
            // SAFETY: any bytes make integers.
            unsafe { self.answer(Buffer::new(found.as_mut_ptr().cast(), size_of::<Located>())) }
        })?;
        let [start, location @ ..] = found;
        let location: Location = bytemuck::cast(location);
        let reach: Reach =
            location.reach(self.window.kernel, self.window.members[self.target].core);
        Ok(Span { start: start as usize, len: location.len as usize, reach })
    }

    /// Has the target do what [`Update::apply`] would. The addresses of `place` are offsets there.
    ///
    /// # Safety
    ///
    /// As for that, but for the validity of `place`.
    pub unsafe fn update(
        self,
        update: Update,
        origin: &Message,
        place: &Message,
        result: Option<&Message>,
    ) -> Result {
        let len = place.len();
        let is_bulk = !update.is_atomic && len > VALUE_BYTES && u32::try_from(len).is_ok();
        self.window.alone(|| {
            if result.is_none() {
                self.set_unconfirmed(true);
            }
            // SAFETY: the program's buffers are valid, and have that length.
            unsafe {
                match (place.run().filter(|_| is_bulk), result) {
                    (None, _) => self.update_in_parts(update, origin, place, result),
                    (Some(run), None) => {
                        self.order(What::Deposit, Some((run.addr(), len)))?;
                        self.send(Topic::Bulk, origin.buffer())
                    }
                    (Some(run), Some(result)) => {
                        self.order(What::Fetch, Some((run.addr(), len)))?;
                        self.answer(result.buffer())
                    }
                }
            }
        })
    }

    /// # Safety
    ///
    /// As for [`update`](Self::update).
    unsafe fn update_in_parts(
        self,
        update: Update,
        origin: &Message,
        place: &Message,
        result: Option<&Message>,
    ) -> Result {
        // Each value is updated atomically, so none may be divided between two orders.
        let value = if update.is_atomic { place.layout().basic().size } else { 1 };
        let what = if result.is_some() { What::Exchange } else { What::Update };
        let (mut room, mut done, mut wanted) = (OrderRoom::new(), 0, VALUE_BYTES);
        let order = room.start();
        while done < place.len() {
            let (mut runs, mut len) = (0, 0);
            let most = wanted.min(place.len() - done);
            place.layout().walk(place.base(), done, most, &mut |run, bytes| {
                if runs < MOST_RUNS {
                    let slot = order.wrapping_add(size_of::<Header>()).cast::<Run>();
                    // SAFETY: the room has that many aligned runs after the header.
                    unsafe { slot.add(runs).write([run.addr() as u64, bytes as u64]) };
                    (runs, len) = (runs + 1, len + bytes);
                }
            });
            // A datatype that mixes types has no one size of value.
            len = if len < value { len } else { len / value * value };
            let header = Header::new(what, update, runs, len);
            // SAFETY: the room has `VALUE_BYTES` after the runs, and the part is within the buffers.
            unsafe {
                order.cast::<Header>().write(header);
                if update.writes() {
                    origin.pack(done, order.add(header.values_at()), len);
                }
                self.send(Topic::Order, Buffer::new(order, header.bytes()))?;
                if let Some(result) = result {
                    if self.receive(Topic::Answer, Buffer::new(order, len))? == 0 {
                        self.order(What::Confirm, None)?;
                        return self.await_confirmation().and(Err(OUTSIDE));
                    }
                    result.unpack(done, order, len);
                }
            }
            // A walk cannot be cut short, so it should not go far beyond the runs that fit.
            (done, wanted) = (done + len, (2 * len).max(value).min(VALUE_BYTES));
        }
        Ok(())
    }
}

/// Waits until those of `targets` that have orders have carried them out. The caller is
/// [`alone`](Window::alone).
pub fn confirm(window: &Window, targets: Set) -> Result {
    let (mut asked, mut result) = (Set::EMPTY, Ok(()));
    for target in Set(targets.0 & window.unconfirmed.get().0).iter() {
        let sent = Client { window, target }.order(What::Confirm, None);
        (asked, result) = (asked.with(target, sent.is_ok()), result.and(sent));
    }
    let answers = asked.iter().map(|target| Client { window, target }.await_confirmation());
    answers.fold(result, Result::and)
}
