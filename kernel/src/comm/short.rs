//! Trying the cheap ways first: the short way, then the prompt one, then the general one.
//!
//! The short way uses a link without marking the kernel busy. That is sound while the link's gate
//! is open: the kernel is not `Sync`, and gates stay shut once interrupt handlers may send.
//! About one call in 256 is turned away from it, so that other lanes get a look.

use core::cell::Cell;
use core::mem::MaybeUninit;

use moc_hal::{Deadline, Hal};

use super::{Communicator, Group};
use crate::buffer::Buffer;
use crate::capacity::Array;
use crate::collective::History;
use crate::config::Config;
use crate::engine::{
    ANY_PEER, Blocked, Call, Engine, Flags, Gate, Link, Prompt, Slot, Ticket, Waiting,
};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};
use crate::operation::Operation;
use crate::wire::lane::Layout;

impl<C: Config, H: Hal> Communicator<C, H> {
    pub(super) fn new(kernel: &'static Kernel<C, H>, group: Group<C>, history: History) -> Self {
        let mut routes = Array::filled(MaybeUninit::uninit());
        if C::SHORT_WAYS {
            for (route, peer) in routes.as_mut_slice().iter_mut().zip(group.members()) {
                route.write(kernel.route(peer));
            }
        }
        Self {
            kernel,
            stamp: group.context.inline_stamp(),
            group,
            history: Cell::new(history),
            routes,
        }
    }

    #[inline(always)]
    fn route(&self, rank: Rank) -> Option<*mut Link<C, H>> {
        // SAFETY: with short ways, every member has a route.
        (C::SHORT_WAYS && rank.0 < self.group.size)
            .then(|| unsafe { self.routes[rank.0].assume_init() })
    }

    /// The link to `rank`, if its outward gate is open.
    #[inline(always)]
    fn outward(&self, rank: Rank) -> Option<*mut Link<C, H>> {
        // SAFETY: a route points into the kernel, and a handler never opens a gate.
        self.route(rank).filter(|link| unsafe { (**link).outward }.is_empty())
    }

    /// The link to `rank`, if its inward gate is open and other lanes have had their look.
    #[inline(always)]
    fn inward(&self, rank: Rank, glanced: bool) -> Option<*mut Link<C, H>> {
        // SAFETY: a route points into the kernel.
        self.route(rank).filter(|link| unsafe { is_open_inward(*link, glanced) })
    }

    /// # Safety
    ///
    /// The buffer is valid.
    #[inline(always)]
    pub(crate) unsafe fn send_short<const WORDS: bool>(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
    ) -> bool {
        let Some(link) = self.outward(to).filter(|_| !buffer.listed) else { return false };
        // SAFETY: the caller's promise, and the gate is open.
        unsafe { (*link).send_short::<WORDS>(self.stamp, tag.0, buffer.address, buffer.len) }
    }

    /// A standard send.
    ///
    /// # Safety
    ///
    /// The buffer is valid.
    #[inline(always)]
    pub(crate) unsafe fn send_buffer(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.send_short::<true>(to, tag, buffer) {
                return Ok(());
            }
            if C::SHORT_WAYS && !buffer.listed {
                return self.send_ragged(to, tag, buffer.address, buffer.len, deadline);
            }
            self.send_by_engine(to, tag, buffer.address, buffer.len, buffer.listed, deadline)
        }
    }

    /// Takes its buffer in registers, so that the short way needs no stack frame.
    #[inline(never)]
    unsafe fn send_ragged(
        &self,
        to: Rank,
        tag: Tag,
        address: *mut u8,
        len: usize,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.send_short::<false>(to, tag, Buffer::new(address, len)) {
                return Ok(());
            }
            self.send_by_engine(to, tag, address, len, false, deadline)
        }
    }

    #[inline(never)]
    unsafe fn send_by_engine(
        &self,
        to: Rank,
        tag: Tag,
        address: *mut u8,
        len: usize,
        listed: bool,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let (buffer, flags) = (Buffer { address, len, listed }, Flags::empty());
        // SAFETY: the caller's promise.
        unsafe {
            if C::SHORT_WAYS {
                let call = self.group.sending(to, tag, buffer, flags)?;
                if self.kernel.with(|engine| engine.send_promptly(&call)) {
                    return Ok(());
                }
            }
            self.send_waiting(flags, to, tag, buffer, deadline)
        }
    }

    /// Starts a send for a request.
    ///
    /// # Safety
    ///
    /// The buffer is valid until the ticket is finished.
    #[inline(always)]
    pub(crate) unsafe fn start_send(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        flags: Flags,
        scope: u8,
    ) -> Result<Ticket, Error> {
        let call = Call { scope, ..self.group.sending(to, tag, buffer, flags)? };
        let offered = self.kernel.with(
            #[inline(always)]
            |engine| engine.offer_promptly(&call),
        );
        // SAFETY: the caller's promise. A copy lets the way above keep the call in registers.
        offered.map_or_else(|| unsafe { self.start_other_send(to, &{ call }) }, Ok)
    }

    #[inline(never)]
    unsafe fn start_other_send(&self, to: Rank, call: &Call) -> Result<Ticket, Error> {
        // SAFETY: the caller's promise.
        unsafe {
            if call.flags.is_empty() && self.send_short::<false>(to, Tag(call.tag), call.buffer) {
                return Ok(Ticket::SENT);
            }
            self.kernel.with(|engine| engine.start_send(call))
        }
    }

    /// # Safety
    ///
    /// The buffer is valid for writes.
    #[inline(always)]
    unsafe fn receive_short<const WORDS: bool>(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
    ) -> Option<Status> {
        let (source, tag) = (from.filter(|_| !buffer.listed)?, tag.map(Tag::value));
        let link = self.inward(source, false)?;
        // SAFETY: the caller's promise, and the gate is open.
        let found =
            unsafe { (*link).receive_short::<WORDS>(self.stamp, tag, buffer.address, buffer.len) }?;
        Some(Status { source, tag: Tag(found.tag), len: found.len })
    }

    /// Receives by the short way what may be one of a run of messages.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn receive_at_once(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
    ) -> Option<Status> {
        // SAFETY: the caller's promise, and a link that has taken the short way is still open.
        unsafe {
            let status = self.receive_short::<false>(from, tag, buffer)?;
            (*self.route(status.source)?).expect_more();
            Some(status)
        }
    }

    /// A blocking receive.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn receive_buffer(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
        deadline: Deadline,
    ) -> (Result<(), Error>, Status) {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(status) = self.receive_short::<true>(from, tag, buffer) {
                return (Ok(()), status);
            }
            let wanted =
                &mut Wanted { comm: self, from, tag, buffer, deadline, status: Status::EMPTY };
            let mut prompt = Prompt::Empty;
            if C::SHORT_WAYS
                && !buffer.listed
                && let Some(from) = from
            {
                let (into, len, status) = (buffer.address, buffer.len, &mut wanted.status);
                prompt = match into as usize & 3 {
                    0 => self.receive_promptly(from, tag, into, len, status),
                    _ => self.receive_ragged(from, tag, into, len, status),
                };
                if prompt == Prompt::Received {
                    return (Ok(()), wanted.status);
                }
            }
            let result = if buffer.listed {
                wanted.wait::<true>(prompt)
            } else {
                wanted.wait::<false>(prompt)
            };
            (result, wanted.status)
        }
    }

    /// One try at the short way, for a buffer of any alignment.
    #[inline(never)]
    unsafe fn receive_ragged(
        &self,
        from: Rank,
        tag: Option<Tag>,
        into: *mut u8,
        capacity: usize,
        status: &mut Status,
    ) -> Prompt {
        // SAFETY: the caller's promise.
        let found =
            unsafe { self.receive_short::<false>(Some(from), tag, Buffer::new(into, capacity)) };
        found.map_or(Prompt::Empty, |found| {
            *status = found;
            Prompt::Received
        })
    }

    /// One try at the prompt way.
    #[inline(never)]
    unsafe fn receive_promptly(
        &self,
        from: Rank,
        tag: Option<Tag>,
        into: *mut u8,
        capacity: usize,
        status: &mut Status,
    ) -> Prompt {
        let Ok(call) =
            self.group.receiving(Some(from), tag, Buffer::new(into, capacity), Flags::empty())
        else {
            return Prompt::Declined;
        };
        status.source = from;
        // SAFETY: the caller's promise.
        unsafe {
            self.kernel.with(
                #[inline(always)]
                |engine| engine.receive_promptly(call.peer, &call, status),
            )
        }
    }

    /// Lends the next slot to `to` for a message of `len` bytes, if the short way is open.
    #[inline(always)]
    pub(super) fn lend_slot(&self, to: Rank, len: usize) -> Option<(*mut Link<C, H>, Slot)> {
        let route = self.outward(to).filter(|_| len <= Layout::<C>::INLINE)?;
        // SAFETY: the gate is open.
        let link = unsafe { &mut *route };
        let slot = link.has_credit(false).then(|| link.next_slot())?;
        link.outward = Gate::LENT;
        Some((route, slot))
    }

    /// Sends a lent slot, unless its gate has been shut meanwhile.
    ///
    /// # Safety
    ///
    /// [`lend_slot`](Self::lend_slot) gave `link` and `slot` for `len` bytes.
    #[inline(always)]
    pub(super) unsafe fn send_lent_slot(
        &self,
        link: *mut Link<C, H>,
        slot: Slot,
        tag: Tag,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise; the gate is open but for the loan.
        unsafe {
            if (*link).outward != Gate::LENT {
                return false;
            }
            (*link).outward = Gate::empty();
            (*link).send_slot(slot, self.stamp, tag.0, len);
        }
        true
    }

    /// Holds a matching message in its slot, if the short way is open.
    #[inline(always)]
    pub(super) fn borrow_slot(
        &self,
        from: Rank,
        tag: Option<Tag>,
        glanced: bool,
    ) -> Option<(*mut Link<C, H>, Waiting)> {
        let route = self.inward(from, glanced)?;
        // SAFETY: the gate is open.
        let link = unsafe { &mut *route };
        let message = link.waiting(self.stamp, tag.map(Tag::value), Layout::<C>::INLINE)?;
        link.inward = Gate::LENT;
        Some((route, message))
    }

    /// Gives a borrowed slot back, unless its gate has been shut meanwhile.
    ///
    /// # Safety
    ///
    /// [`borrow_slot`](Self::borrow_slot) gave `link` and a message with that sequence number.
    #[inline(always)]
    pub(super) unsafe fn return_slot(link: *mut Link<C, H>, sequence: u8) -> bool {
        // SAFETY: the caller's promise; the gate is open but for the loan.
        unsafe {
            if (*link).inward != Gate::LENT {
                return false;
            }
            (*link).inward = Gate::empty();
            (*link).release_slot(sequence);
        }
        true
    }
}

/// A blocking receive that has missed the shortest way. It lies in memory, so that the caller keeps
/// nothing in registers across these calls and the shortest way needs no stack frame.
struct Wanted<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    from: Option<Rank>,
    tag: Option<Tag>,
    buffer: Buffer,
    deadline: Deadline,
    status: Status,
}

impl<C: Config, H: Hal> Wanted<'_, C, H> {
    /// Goes on from a try that came to `prompt`.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes, and `LISTED` says whether it is a list.
    #[inline(never)]
    unsafe fn wait<const LISTED: bool>(&mut self, mut prompt: Prompt) -> Result<(), Error> {
        let Self { comm, from, tag, buffer, deadline, status } = self;
        let buffer = Buffer { listed: LISTED, ..*buffer };
        let call = comm.group.receiving(*from, *tag, buffer, Flags::empty())?;
        if C::SHORT_WAYS {
            status.source = Rank(call.peer);
        }
        if C::SHORT_WAYS && prompt == Prompt::Empty {
            // SAFETY: the caller's promise.
            prompt = unsafe { comm.kernel.receive_soon(&call, status) };
        }
        let result = match prompt.result(status) {
            Some(result) => result,
            // SAFETY: the caller's promise, and the operation ends here.
            None if LISTED => unsafe { Operation::new(comm.kernel, Engine::start_receive, &call) }
                .block(*deadline, status),
            None => {
                let mut receive = Blocked::new(&call, false);
                // SAFETY: the caller's promise.
                let result = unsafe { comm.kernel.block(&mut receive, *deadline) };
                *status = receive.status();
                result
            }
        };
        *status = comm.group.localise(*status);
        result
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    #[inline(always)]
    fn route(&self, peer: u8) -> *mut Link<C, H> {
        // SAFETY: this only works out an address inside the kernel.
        unsafe { &raw mut (*self.engine.get()).links }
            .cast::<Link<C, H>>()
            .wrapping_add(peer.into())
    }

    /// Sends `call` by the short or the prompt way, and says whether it did.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline(always)]
    pub(crate) unsafe fn send_soon(&self, call: &Call) -> bool {
        let (link, Call { buffer, context, tag, .. }) = (self.route(call.peer), *call);
        // SAFETY: the caller's promise, and the short way is taken only through an open gate.
        unsafe {
            let is_open = { (*link).outward }.is_empty() && !buffer.listed;
            let stamp = context.inline_stamp();
            (is_open && (*link).send_short::<false>(stamp, tag, buffer.address, buffer.len))
                || self.with(|engine| engine.send_promptly(call))
        }
    }

    /// Receives without a record, if the message is there or comes while the port would spin anyway.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid for writes.
    #[inline]
    pub(crate) unsafe fn receive_soon(&self, call: &Call, status: &mut Status) -> Prompt {
        /// Other lanes, and the deadline, wait for no more looks than this.
        const MOST_LOOKS: u32 = 256;
        let (is_named, mut looks) = (call.peer != ANY_PEER, 0);
        let has_envelope = || self.with(|engine| engine.links[call.peer].poll_slot());
        loop {
            // SAFETY: the caller's promise.
            if is_named && unsafe { self.receive_short(call, status) } {
                return Prompt::Received;
            }
            let (prompt, idle) = self.with(|engine| {
                // SAFETY: the caller's promise.
                (unsafe { engine.receive_in_turn(call, status) }, engine.pending == 0)
            });
            if prompt != Prompt::Empty || !idle {
                return prompt;
            }
            loop {
                looks += 1;
                if looks == MOST_LOOKS || !self.hal().spin(looks) {
                    return Prompt::Empty;
                }
                if !is_named || has_envelope() {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn receive_short(&self, call: &Call, status: &mut Status) -> bool {
        let (link, Call { buffer, context, .. }) = (self.route(call.peer), *call);
        let tag = (!call.flags.contains(Flags::ANY_TAG)).then_some(call.tag);
        // SAFETY: the caller's promise, and the link is used only if its gate is open.
        let found = unsafe {
            if !is_open_inward(link, false) || buffer.listed {
                return false;
            }
            (*link).receive_short::<false>(context.inline_stamp(), tag, buffer.address, buffer.len)
        };
        let Some(Waiting { tag, len, .. }) = found else { return false };
        *status = Status { source: Rank(call.peer), tag: Tag(tag), len };
        true
    }
}

/// Whether the link's inward gate is open, and other lanes have had their look.
///
/// # Safety
///
/// It is a link of this core's kernel.
#[inline(always)]
unsafe fn is_open_inward<C: Config, H: Hal>(link: *mut Link<C, H>, glanced: bool) -> bool {
    // SAFETY: the caller's promise, and a handler never opens a gate.
    unsafe { { (*link).inward }.is_empty() && (glanced || (*link).taken != 0) }
}
