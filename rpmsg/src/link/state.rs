//! A link's state, and how it follows the peer's starts and stops.

use core::cell::Cell;
use core::fmt;
use core::task::Waker;

use moc_hal::Interrupts;

use super::slot::{Duty, Kind, RESTARTED, Slot};
use crate::endpoint::{Endpoint, NOWHERE};
use crate::error::Error;
use crate::layout::{Habits, Layout};
use crate::name::encode;
use crate::virtio::Virtio;
use crate::wait::{self, Waits};

/// Linux keeps lower addresses for services that everybody knows.
const FIRST_ADDRESS: u32 = 1024;
pub(super) const NAME_SERVICE: u32 = 53;

type Listener<L> = fn(&L) -> Result<(), Error>;

/// Since when every buffer has been held, and none given back.
#[derive(Debug, Default)]
pub(super) struct Stall {
    pub since: Cell<u64>,
    /// Whether `since` is for this stall. Each begins with a message that is kept.
    pub is_known: Cell<bool>,
    /// Some endpoint's grace is running out.
    pub is_timed: Cell<bool>,
}

/// The side that follows, as firmware under Linux does. It has room for `ENDPOINTS` at a time.
///
/// If this core resets while its host runs on, the new device gets the messages that the old one
/// had not taken. Open the endpoints in the same order, so that they have the same addresses. The
/// host is not told, so each endpoint's sends wait until the host speaks to it again. To send at
/// once, keep [`Endpoint::remote`] across the reset and use [`Endpoint::to`]. Under RPMsg-Lite, see
/// [`Layout::resuming`].
pub type Device<H, const ENDPOINTS: usize> = Link<H, false, ENDPOINTS>;

/// The side that sets up the rings and owns the buffers. It has room for `ENDPOINTS` at a time. A name
/// that the device has announced counts as one until it is connected to.
pub type Host<H, const ENDPOINTS: usize> = Link<H, true, ENDPOINTS>;

/// One end of an RPMsg link: a [`Device`] or a [`Host`].
///
/// It has no thread, and works only inside a call or a poll. Tasks and interrupt handlers of one core may share it.
#[repr(C)]
pub struct Link<H: 'static, const IS_HOST: bool, const ENDPOINTS: usize> {
    pub(crate) virtio: Virtio<H, IS_HOST>,
    /// Whether a receive, and a send, may take the short way.
    pub(super) is_usual: [Cell<bool>; 2],
    /// The link is not up, or some endpoint has a duty.
    pub(super) needs_care: Cell<bool>,
    /// How many of the held messages have been counted for their endpoints. Only a reset leaves others.
    pub(super) sorted: Cell<usize>,
    pub(super) stall: Stall,
    /// What takes the peer's announcements, once anything is interested in them.
    pub(super) listener: Cell<Option<Listener<Self>>>,
    next_address: Cell<u32>,
    pub(super) restarts: Cell<u32>,
    pub(super) undelivered: Cell<u32>,
    pub(super) waits: Waits,
    pub(super) slots: [Slot; ENDPOINTS],
}

// SAFETY: every cell is used only within `masked`, where no other code that can get at the port runs.
#[allow(unsafe_code)]
unsafe impl<H: Interrupts + Sync, const IS_HOST: bool, const N: usize> Sync
    for Link<H, IS_HOST, N>
{
}

// A derived one would read the cells with no mask.
impl<H, const IS_HOST: bool, const N: usize> fmt::Debug for Link<H, IS_HOST, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(if IS_HOST { "Host" } else { "Device" }).finish_non_exhaustive()
    }
}

impl<H: Interrupts, const ENDPOINTS: usize> Device<H, ENDPOINTS> {
    /// A device on `layout`. It does not wait for its host.
    ///
    /// To kick ring 0 or ring 1, it passes that one of `kicks` to the port's `ring`. Neither may be this
    /// core's own rank, which wakes its tasks.
    #[inline]
    pub fn new(hal: &'static H, layout: Layout, kicks: [usize; 2]) -> Result<Self, Error> {
        Ok(Self::over(Virtio::new(hal, layout, kicks)?))
    }
}

impl<H: Interrupts, const ENDPOINTS: usize> Host<H, ENDPOINTS> {
    /// Sets up the rings of `layout`, and tells the device. The device must not be using them.
    ///
    /// To kick ring 0 or ring 1, it passes that one of `kicks` to the port's `ring`. Neither may be this
    /// core's own rank, which wakes its tasks.
    pub fn new(hal: &'static H, layout: Layout, kicks: [usize; 2]) -> Result<Self, Error> {
        let host = Self::over(Virtio::new(hal, layout, kicks)?);
        host.listener.set(Some(Self::hear));
        host.virtio.set_up();
        host.virtio.state().map(|()| host)
    }

    /// Sets up the rings anew, for a device that has failed or been reset. Hold the device in reset meanwhile.
    /// The endpoints stay open, and the next receive of each gives [`Error::Restarted`].
    pub fn restart(&self) -> Result<(), Error> {
        self.attempt(|_| {
            self.forget_peer();
            self.virtio.set_up();
            self.virtio.state()
        })
    }
}

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    #[inline(always)]
    fn over(virtio: Virtio<H, IS_HOST>) -> Self {
        Self {
            virtio,
            is_usual: [Cell::new(false), Cell::new(false)],
            needs_care: Cell::new(true),
            sorted: Cell::new(0),
            stall: Stall::default(),
            listener: Cell::new(None),
            next_address: Cell::new(FIRST_ADDRESS),
            restarts: Cell::new(0),
            undelivered: Cell::new(0),
            waits: Waits::default(),
            slots: [const { Slot::free() }; ENDPOINTS],
        }
    }

    /// Gives futures a way to sleep through the few waits that no kick ends. `wake_soon` has to wake the
    /// task about a millisecond later. Without it, such a future keeps its executor busy.
    ///
    /// Those are the waits for an OpenAMP or Zephyr host to start, for RPMsg-Lite to give back a
    /// buffer, and for the [grace](Endpoint::set_grace) of an endpoint that has every buffer to
    /// end.
    #[must_use]
    pub fn with_timer(mut self, wake_soon: fn(&Waker)) -> Self {
        self.waits.timer = Some(wake_soon);
        self
    }

    /// Opens an endpoint with no name at `address`, on which the peer has to agree.
    pub fn endpoint_at(&self, address: u32) -> Result<Endpoint<'_, Self>, Error> {
        self.open(Kind::Plain, "", Some(address))
    }

    /// The most bytes of a message.
    pub fn longest(&self) -> usize {
        self.virtio.longest()
    }

    /// Does what is due without waiting: takes up new rings, sends announcements, and sorts what has come.
    /// It says whether the link is up. Firmware that seldom receives can call it at each kick.
    pub fn poll(&self) -> Result<(), Error> {
        self.attempt(|link| {
            link.tend()?;
            wait::if_any(link.sort(NOWHERE))?;
            link.make_way()?;
            link.tend()
        })
    }

    /// How often the link has been shut down or started anew, as far as this core has seen.
    pub fn restarts(&self) -> u32 {
        self.virtio.hal.masked(|| self.restarts.get())
    }

    /// How many messages were dropped as no endpoint had their address, or announcements for lack of room.
    pub fn undelivered(&self) -> u32 {
        self.virtio.hal.masked(|| self.undelivered.get())
    }

    /// Lets `run` use the link's state in any way.
    #[inline(always)]
    pub(crate) fn attempt(
        &self,
        run: impl FnOnce(&Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.virtio.hal.masked(
            #[inline(always)]
            || self.settle(run(self)),
        )
    }

    /// Cuts off a peer that has broken the protocol, and works out which calls may take the short way.
    #[inline(never)]
    fn settle(&self, mut result: Result<(), Error>) -> Result<(), Error> {
        if let (Err(error @ Error::Failed { .. }), Ok(())) = (result, self.virtio.state()) {
            self.virtio.fail(error);
            self.needs_care.set(true);
            self.virtio.wake_tasks();
            // A host that is setting up the rings anew only seems to break it.
            result = if self.virtio.are_intact() { result } else { Err(Error::Down) };
        }
        if !cfg!(least_code) {
            let is_calm = !self.needs_care.get();
            self.is_usual[0].set(is_calm & self.virtio.is_in_step(false));
            self.is_usual[1].set(is_calm & self.virtio.is_in_step(true));
        }
        result
    }

    pub(super) fn slot_at(&self, address: u32) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.address.get() == address && slot.is_open())
    }

    pub(super) fn free_slot(&self) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.kind.get() == Kind::Free)
    }

    /// Opens an endpoint. Its address is the next that is free, unless one is given.
    #[inline(never)]
    pub(super) fn open(
        &self,
        kind: Kind,
        name: &str,
        address: Option<u32>,
    ) -> Result<Endpoint<'_, Self>, Error> {
        self.virtio.hal.masked(|| {
            let (slot, address) = self.claim(kind, address)?;
            for (index, word) in encode(name).iter().enumerate() {
                slot.word(index).set(*word);
            }
            // If the link is down or broken, the endpoint's first call says so.
            let _ = self.settle(self.tend());
            Ok(Endpoint::new(self, slot, address))
        })
    }

    #[inline(always)]
    fn claim(&self, kind: Kind, address: Option<u32>) -> Result<(&Slot, u32), Error> {
        let slot = self.free_slot().ok_or(Error::TooManyEndpoints { limit: ENDPOINTS as u32 })?;
        let address = loop {
            // Addresses are not used again, so that a late message cannot reach another endpoint.
            let next = || self.next_address.replace(self.next_address.get().wrapping_add(1));
            let wanted = address.unwrap_or_else(next);
            if wanted != NOWHERE && wanted != NAME_SERVICE && self.slot_at(wanted).is_none() {
                break wanted;
            }
            address.map_or(Ok(()), |address| Err(Error::BadAddress { address }))?;
        };
        slot.word(8).set(address);
        slot.word(9).set(0);
        slot.address.set(address);
        slot.kind.set(kind);
        slot.dropped.set(0);
        slot.read.set(0);
        slot.news.set(0);
        slot.grace.set(self.virtio.hal.ticks_per_second().into());
        self.unbind(slot);
        Ok((slot, address))
    }

    /// Has an endpoint start over with a peer that knows nothing of it.
    #[inline(always)]
    pub(super) fn unbind(&self, slot: &Slot) {
        slot.remote.set(NOWHERE);
        slot.duty.set(if slot.kind.get() == Kind::Announced { Duty::Name } else { Duty::None });
        self.needs_care.set(true);
    }

    #[inline(always)]
    fn forget_peer(&self) {
        self.restarts.set(self.restarts.get().wrapping_add(1));
        self.sorted.set(0);
        for slot in &self.slots {
            if !slot.is_open() {
                slot.kind.set(Kind::Free);
            }
            slot.dropped.set(slot.dropped.get().wrapping_add(slot.unread.take()));
            slot.read.set(0);
            slot.news.set(RESTARTED);
            self.unbind(slot);
        }
        self.needs_care.set(true);
        // A host may stop or start with no kick.
        self.virtio.wake_tasks();
    }

    /// Follows the host, does the endpoints' duties as far as there are buffers, and says whether the link is up.
    #[inline(never)]
    pub(crate) fn tend(&self) -> Result<(), Error> {
        if !self.needs_care.get() && self.virtio.are_intact() { Ok(()) } else { self.take_care() }
    }

    #[inline(never)]
    fn take_care(&self) -> Result<(), Error> {
        if !IS_HOST && self.virtio.let_go() {
            self.forget_peer();
        }
        self.virtio.attach();
        self.virtio.state()?;
        if self.needs_care.take() {
            while let Some(slot) = self.next_duty() {
                if let Err(error) = self.do_duty(slot) {
                    self.needs_care.set(true);
                    return if let Error::Full = error { Ok(()) } else { Err(error) };
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn has(&self, habit: Habits) -> bool {
        self.virtio.layout.habits.contains(habit)
    }
}
