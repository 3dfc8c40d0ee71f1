//! Trying the cheap ways first: the short way, then the prompt one, then the general one.

use moc_hal::{Deadline, Hal};

use super::Communicator;
use crate::buffer::Buffer;
use crate::config::Config;
use crate::engine::{ANY_PEER, Call, Engine, Flags, Lone, Prompt, Ticket};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};

impl<C: Config, H: Hal> Communicator<C, H> {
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
            // SAFETY: the caller's promise.
            None if LISTED || Engine::<C, H>::IS_NEVER_ALONE => unsafe {
                comm.kernel.block_on(Engine::start_receive, &call, *deadline, status)
            },
            None => {
                let mut receive = Lone::new(&call, false);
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
    /// Sends `call` by the short or the prompt way, and says whether it did.
    ///
    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline(always)]
    pub(crate) unsafe fn send_soon(&self, call: &Call) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.send_short(call) || self.with(|engine| engine.send_promptly(call)) }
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
}
