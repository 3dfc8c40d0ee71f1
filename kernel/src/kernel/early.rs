//! The early returns of a send and a receive, which most small messages take.
//!
//! At "s" most of their cost would be saving registers. So each is a function that does the
//! bookkeeping and calls nothing but as its last step: the copy, or the general way. They can succeed
//! only after the general way has been taken once, and so need not hook the engine up.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use moc_hal::{Deadline, Hal};

use super::{Kernel, assert_tagged};
use crate::buffer::{ReadableBytes, WritableBytes};
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::{End, Fault};
use crate::link::{Incoming, LaneEnvelope, LaneWord, Link, Outgoing, Rx, Tx};
use crate::names::Rank;
use crate::recv::{Fillable, Miss, Target};
use crate::send::{Sendable, is_short};
use crate::wire::envelope::{Context, Label};
use crate::wire::lane::Layout;

/// What the general way of a blocking call needs beside its arguments, and what it gives back.
pub(crate) struct Call {
    pub deadline: Deadline,
    /// A receive that fails for its message's length sets this.
    pub len: MaybeUninit<u32>,
}

impl Call {
    pub fn new(deadline: Deadline) -> Self {
        Self { deadline, len: MaybeUninit::uninit() }
    }
}

/// How a call has ended, in one register: with the length of its message, or as a constant says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Outcome(isize);

impl Outcome {
    /// No message has come, and nothing has changed.
    pub const NOTHING: Self = Self(-1);
    /// The early return was not for it, and nothing has changed.
    pub const OTHER: Self = Self(-2);
    /// The same, since other receives are posted.
    pub const BEHIND: Self = Self(-3);
    const FAILURES: isize = -4;

    /// `len` is that of a slice.
    pub fn done(len: usize) -> Self {
        Self(len as isize)
    }

    /// That of a call with `peer` which has had this `end`, with a message of `len` bytes.
    pub fn of<C: Config>(end: End, peer: Peer<C>, len: usize) -> Self {
        // SAFETY: every end is one byte, which is set.
        let failure = isize::from(unsafe { core::mem::transmute::<End, u8>(end) }) << 8
            | peer.index() as isize;
        if matches!(end, End::Done) { Self::done(len) } else { Self(Self::FAILURES - failure) }
    }

    pub fn is_miss(self) -> bool {
        matches!(self.0, -3..=-1)
    }

    /// How the call has failed, and with which peer, if it has.
    pub fn failure(self) -> Option<(End, Rank)> {
        let failure = usize::try_from(Self::FAILURES.checked_sub(self.0)?).ok()?;
        // SAFETY: only `of` gives a value so low, with an end in that place.
        Some((
            unsafe { core::mem::transmute::<u8, End>((failure >> 8) as u8) },
            Rank::new(failure as u8),
        ))
    }

    pub fn len(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }
}

/// The general way of a blocking call, with the arguments of its early return and the outcome of that.
type Way<C, H, B> = fn(&Kernel<C, H>, Peer<C>, Context, u32, B, &mut Call, Outcome) -> Outcome;

/// Where an early return with a buffer `B` goes on to if it misses. Holding one with a way proves that
/// its call is borrowed for `'a`.
///
/// As an `Option` of both, its way would be a constant to the compiler, which could then inline that.
pub(crate) struct GoOn<'a, C: Config, H: Hal + 'static, B> {
    call: *mut Call,
    way: Option<Way<C, H, B>>,
    borrow: PhantomData<&'a mut Call>,
}

impl<'a, C: Config, H: Hal, B> GoOn<'a, C, H, B> {
    pub const NOWHERE: Self = Self { call: core::ptr::null_mut(), way: None, borrow: PhantomData };

    pub fn to(way: Way<C, H, B>, call: &'a mut Call) -> Self {
        Self { call, way: Some(way), borrow: PhantomData }
    }

    /// What the way makes of that `miss`, or with none the miss.
    fn after(
        self,
        kernel: &Kernel<C, H>,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        buffer: B,
        miss: Outcome,
    ) -> Outcome {
        let Some(way) = self.way else { return miss };
        // SAFETY: with a way it has a borrowed call.
        way(kernel, peer, context, tag, buffer, unsafe { &mut *self.call }, miss)
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Enters the engine, until the busy flag is cleared.
    ///
    /// # Safety
    ///
    /// The reference is not used after that.
    #[allow(clippy::mut_from_ref, reason = "the busy flag keeps all others out")]
    unsafe fn begin_early(&self) -> &mut Engine<C, H> {
        assert_tagged::<C>();
        debug_assert!(!self.per_core.is_busy(), "the kernel was called from inside the kernel");
        self.per_core.set_busy(true);
        // SAFETY: the kernel is not `Sync`, no call comes back to it from inside, and a handler stays out
        // while it is busy.
        unsafe { &mut *self.engine.get() }
    }

    /// Sends `data` if nothing is ahead of it and there is room to copy it.
    /// Otherwise it gives what `go_on` does, or without that [`Outcome::OTHER`].
    #[cfg_attr(for_speed, inline(always))]
    pub(crate) fn send_bytes<'a>(
        &self,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        data: ReadableBytes<'a>,
        go_on: GoOn<'_, C, H, ReadableBytes<'a>>,
    ) -> Outcome {
        // SAFETY: each is told rightly whether the bytes fit an envelope.
        unsafe {
            if data.len() <= Layout::<C>::INLINE {
                self.send_as::<false>(peer, context, tag, data, go_on)
            } else {
                self.send_staged(peer, context, tag, data, go_on)
            }
        }
    }

    /// The allocation would cost every send its registers.
    ///
    /// # Safety
    ///
    /// The bytes do not fit an envelope.
    #[inline(never)]
    unsafe fn send_staged<'a>(
        &self,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        data: ReadableBytes<'a>,
        go_on: GoOn<'_, C, H, ReadableBytes<'a>>,
    ) -> Outcome {
        // SAFETY: the bytes do not fit an envelope.
        unsafe { self.send_as::<true>(peer, context, tag, data, go_on) }
    }

    /// # Safety
    ///
    /// `IS_STAGED` says whether the bytes are too long for an envelope.
    #[inline(always)]
    unsafe fn send_as<'a, const IS_STAGED: bool>(
        &self,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        bytes: ReadableBytes<'a>,
        go_on: GoOn<'_, C, H, ReadableBytes<'a>>,
    ) -> Outcome {
        let (data, len) = bytes.into_parts();
        // SAFETY: the engine is not used once it is left, and the copy is given what was taken for these
        // bytes on this link.
        unsafe {
            core::hint::assert_unchecked(IS_STAGED == (len > Layout::<C>::INLINE));
            let (sends, links) = self.begin_early().sends();
            let Some(Outgoing { to, header_at, header }) =
                sends.take(links, peer, Label { context, tag }, len)
            else {
                self.per_core.set_busy(false);
                return go_on.after(self, peer, context, tag, bytes, Outcome::OTHER);
            };
            let link = &raw mut links[peer];
            if data.addr() & 3 == 0 {
                self.copy_out::<true>(link, to, data, len, header_at, header)
            } else {
                self.copy_out::<false>(link, to, data, len, header_at, header)
            }
        }
    }

    /// The last step of that: see [`Tx::send`].
    ///
    /// # Safety
    ///
    /// The engine is entered, and has just given this [`Outgoing`] for the link and the valid bytes.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    unsafe fn copy_out<const IS_ALIGNED: bool>(
        &self,
        link: *mut Link<C, H>,
        to: usize,
        data: *const u8,
        len: usize,
        header_at: LaneEnvelope,
        header: u32,
    ) -> Outcome {
        // SAFETY: the engine is entered, and has just given these for that link and the valid bytes.
        let has_landed = unsafe {
            Tx::send::<H, IS_ALIGNED>(&mut *link, Outgoing { to, header_at, header }, data, len)
        };
        if !has_landed {
            // SAFETY: the engine is still entered.
            return unsafe { self.lose(link) };
        }
        self.per_core.set_busy(false);
        Outcome::done(0)
    }

    /// Receives the next message of `peer` if that has this context and tag, is copied, and fits the
    /// `room`. Otherwise it gives what `go_on` does, or without that why it has missed. With
    /// `go_on` the receive is a new one, and without that its caller has seen that it is first in order.
    #[cfg_attr(for_speed, inline(always))]
    pub(crate) fn receive_bytes<'a>(
        &self,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        room: WritableBytes<'a>,
        go_on: GoOn<'_, C, H, WritableBytes<'a>>,
    ) -> Outcome {
        let (into, most) = room.parts();
        // SAFETY: the engine is not used once it is left, and the copy is given a message of this link that
        // fits the room.
        unsafe {
            let (receives, link) = self.begin_early().inbound(peer);
            let miss = if !receives.has_none_posted() && go_on.way.is_some() {
                Outcome::BEHIND
            } else {
                match receives.take(link, peer, Label { context, tag }, most) {
                    Ok(Incoming { from, len, reply_at, reply, is_staged }) => {
                        return if (into.addr() | from) & 3 == 0 {
                            self.copy_in::<true>(link, from, into, len, reply_at, reply, is_staged)
                        } else {
                            self.copy_in::<false>(link, from, into, len, reply_at, reply, is_staged)
                        };
                    }
                    Err(Miss::Nothing) => Outcome::NOTHING,
                    Err(Miss::Other) => Outcome::OTHER,
                }
            };
            self.per_core.set_busy(false);
            go_on.after(self, peer, context, tag, room, miss)
        }
    }

    /// The last step of that: see [`Rx::receive`].
    ///
    /// # Safety
    ///
    /// The engine is entered, and has just given this [`Incoming`] for the link and the valid room.
    #[allow(clippy::too_many_arguments, reason = "they travel in registers")]
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    unsafe fn copy_in<const IS_ALIGNED: bool>(
        &self,
        link: *mut Link<C, H>,
        from: usize,
        into: *mut u8,
        len: usize,
        reply_at: LaneWord,
        reply: u32,
        is_staged: bool,
    ) -> Outcome {
        // SAFETY: the engine is entered, and has just given these for that link and the valid room.
        let is_whole = unsafe {
            Rx::receive::<H, IS_ALIGNED>(
                &mut *link,
                Incoming { from, len, reply_at, reply, is_staged },
                into,
            )
        };
        if !is_whole {
            // SAFETY: the engine is still entered.
            return unsafe { self.lose(link) };
        }
        self.per_core.set_busy(false);
        Outcome::done(len)
    }

    /// Leaves the engine after a copy during which the link's peer was lost.
    ///
    /// # Safety
    ///
    /// The engine is entered, and it is one of its links.
    #[inline(never)]
    unsafe fn lose(&self, link: *mut Link<C, H>) -> Outcome {
        // SAFETY: the engine is entered.
        let link = unsafe { &mut *link };
        // The cut finds the reason.
        link.fail(Fault::Restarted);
        let outcome = Outcome::of::<C>(End::Lost(link.fault()), link.peer(), 0);
        self.per_core.set_busy(false);
        outcome
    }

    /// The early return of any send. If it says no, the send goes on to [`start_send`](Self::start_send).
    /// A caller that `is_masked` has seen that no call is inside the engine, and leaves deferred work alone.
    #[inline(always)]
    pub(crate) fn send_now(&self, message: &Sendable<'_, C>, is_masked: bool) -> bool {
        let (peer, label) = (message.peer, message.label);
        let is_sent = match message.early_bytes() {
            Some(data) => {
                self.send_bytes(peer, label.context, label.tag, data, GoOn::NOWHERE).len().is_some()
                    || self.send_message_again(message, is_masked)
            }
            None => false,
        };
        if is_sent && !is_masked {
            self.leave();
        }
        is_sent
    }

    /// The same for a caller that has masked interrupts, unless a call is inside the engine.
    pub(crate) fn send_masked(&self, message: &Sendable<'_, C>) -> bool {
        !self.per_core.is_busy() && self.send_now(message, true)
    }

    /// A second try at [`send_bytes`](Self::send_bytes), once what the peer has returned is taken back.
    #[inline(always)]
    pub(crate) fn send_again(
        &self,
        peer: Peer<C>,
        context: Context,
        tag: u32,
        data: ReadableBytes<'_>,
        is_masked: bool,
    ) -> Outcome {
        let len = data.len();
        if !(is_short::<C>(len) && self.enter_links(|engine| engine.refill(peer, len, is_masked))) {
            return Outcome::OTHER;
        }
        self.send_bytes(peer, context, tag, data, GoOn::NOWHERE)
    }

    /// The same for a message.
    fn send_message_again(&self, message: &Sendable<'_, C>, is_masked: bool) -> bool {
        let (peer, label) = (message.peer, message.label);
        let Some(data) = message.early_bytes() else { return false };
        self.send_again(peer, label.context, label.tag, data, is_masked).len().is_some()
    }

    /// The early return of any receive. One that misses goes on to [`go_on`](Self::go_on) at once.
    ///
    /// # Safety
    ///
    /// The receive is unmatched.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub(crate) unsafe fn receive_now(&self, op: Fillable<'_, C>) -> Result<(), Miss> {
        // SAFETY: the receive is unmatched.
        unsafe { self.take_next(op) }.map(|()| self.leave())
    }

    /// Whether posted receives are taken in runs, by code of their own. An MPI library's are many, and on a
    /// host that is worth the room.
    pub(crate) const TAKES_RUNS: bool = cfg!(for_speed) && C::BACKGROUND.is_some();

    /// Gives the first posted receives their messages, for as long as those are next in their lanes. It
    /// says whether there were any.
    pub(super) fn receive_posted(&self) -> bool {
        let mut has_received = false;
        // SAFETY: a posted receive is this kernel's and unmatched, a borrowed buffer is always valid, a
        // plain one is one run, and no receive's owner runs meanwhile.
        unsafe {
            while let Some(op) = self.enter_links(|engine| engine.receives().0.first_posted())
                && op.target() == Target::Borrowed
                && let op = Fillable::new(op)
                // A run of them counts as one call.
                && match (Self::TAKES_RUNS, op.is_plain()) {
                    (true, true) => self.take_from(op, op.peer(), op.filter().tag()),
                    (true, false) => self.take_next(op),
                    (false, _) => self.receive_now(op),
                }.is_ok()
            {
                has_received = true;
            }
        }
        has_received
    }

    /// [`receive_now`](Self::receive_now) without the way out.
    ///
    /// # Safety
    ///
    /// The receive is unmatched.
    #[inline(always)]
    unsafe fn take_next(&self, op: Fillable<'_, C>) -> Result<(), Miss> {
        let (peer, tag) = self.enter_links(
            #[inline(always)]
            |engine| {
                let (receives, links) = engine.receives();
                receives.choose(self.hal(), links, &op)
            },
        )?;
        // SAFETY: it is unmatched, and only a receive whose buffer is one run is chosen.
        unsafe { self.take_from(op, peer, tag) }
    }

    /// The same for a receive that is first in order for the peer's messages with this tag.
    ///
    /// # Safety
    ///
    /// The receive is unmatched, and its buffer is one run.
    #[inline(always)]
    unsafe fn take_from(&self, op: Fillable<'_, C>, peer: Peer<C>, tag: u32) -> Result<(), Miss> {
        let (context, (into, len)) = (op.filter().context(), op.slice());
        // SAFETY: the buffer is one run, and fillable.
        let room = unsafe { WritableBytes::new(into, len) };
        let outcome = self.receive_bytes(peer, context, tag, room, GoOn::NOWHERE);
        let Some(len) = outcome.len() else {
            // A wildcard has yet to look at its other sources. A loss is found again on the general way.
            let is_all = outcome == Outcome::NOTHING && op.filter().named().is_some();
            return Err(if is_all { Miss::Nothing } else { Miss::Other });
        };

        self.enter_links(
            // SAFETY: it is still unmatched, since no deferred work has run.
            |engine| unsafe {
                engine.receives().0.have_taken(
                    &self.per_core,
                    op.registered(),
                    peer,
                    tag,
                    len as u32,
                )
            },
        );
        Ok(())
    }
}
