//! The ways in to the short way.
//!
//! It uses a link without marking the kernel busy. That is sound while the link's gate
//! is open: the kernel is not `Sync`, and gates stay shut once interrupt handlers may send.
//! About one call in 256 is turned away from it, so that other lanes get a look.

use core::cell::Cell;
use core::mem::MaybeUninit;

use moc_hal::Hal;

use super::{Communicator, Group};
use crate::buffer::Buffer;
use crate::capacity::Array;
use crate::collective::History;
use crate::config::Config;
use crate::engine::{Call, Flags, Gate, Link, Slot, Waiting};
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};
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

    /// # Safety
    ///
    /// The buffer is valid for writes.
    #[inline(always)]
    pub(super) unsafe fn receive_short<const WORDS: bool>(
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

impl<C: Config, H: Hal> Kernel<C, H> {
    #[inline(always)]
    fn route(&self, peer: u8) -> *mut Link<C, H> {
        // SAFETY: this only works out an address inside the kernel.
        unsafe { &raw mut (*self.engine.get()).links }
            .cast::<Link<C, H>>()
            .wrapping_add(peer.into())
    }

    /// # Safety
    ///
    /// The call's buffer is valid.
    #[inline(always)]
    pub(super) unsafe fn send_short(&self, call: &Call) -> bool {
        let (link, Call { buffer, context, tag, .. }) = (self.route(call.peer), *call);
        // SAFETY: the caller's promise, and the link is used only if its gate is open.
        unsafe {
            let is_open = { (*link).outward }.is_empty() && !buffer.listed;
            let stamp = context.inline_stamp();
            is_open && (*link).send_short::<false>(stamp, tag, buffer.address, buffer.len)
        }
    }

    /// # Safety
    ///
    /// The call names its source, and its buffer is valid for writes.
    #[inline(always)]
    pub(super) unsafe fn receive_short(&self, call: &Call, status: &mut Status) -> bool {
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
