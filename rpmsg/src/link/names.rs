//! The name service, and Zephyr's greetings.

use moc_hal::Interrupts;

use super::slot::{Duty, Kind, NOWHERE, Slot, WITHDRAWN};
use super::{Link, NAME_SERVICE};
use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::layout::Habits;
use crate::name::{Name, encode};
use crate::virtio::Incoming;

/// In an announcement's last word.
const DESTROY: u32 = 1;

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    /// Opens an endpoint and announces it as `name`. That does not wait: if the link is not up or has no
    /// buffer, a later call sends the announcement. It is sent again whenever the link starts anew.
    ///
    /// Linux has drivers for the names `rpmsg-raw` and `rpmsg-tty`, which may be announced many times.
    #[inline(always)]
    pub fn announce(&self, name: &str) -> Result<Endpoint<'_, Self>, Error> {
        self.open_and_tend(Kind::Announced, name, None)
    }

    /// [`announce`](Self::announce) for an endpoint at a fixed `address`.
    #[inline(always)]
    pub fn announce_at(&self, name: &str, address: u32) -> Result<Endpoint<'_, Self>, Error> {
        self.open_and_tend(Kind::Announced, name, Some(address))
    }

    /// Opens an endpoint whose messages go to the one that the peer announces as `name`, earlier or later.
    /// A device keeps announcements only from its first `connect` on.
    pub fn connect(&self, name: &str) -> Result<Endpoint<'_, Self>, Error> {
        let wanted = encode(name).ok_or(Error::BadName)?;
        self.masked(|| {
            self.listener.set(Some(Self::hear));
            let offer =
                self.slots.iter().find(|it| it.kind.get() == Kind::Offered && it.name() == wanted);
            let remote = offer.map(|offer| {
                offer.kind.set(Kind::Free);
                offer.remote.get()
            });
            let endpoint = self.open_and_tend(Kind::Connected, name, None)?;
            if let Some(remote) = remote {
                self.bind(endpoint.slot, remote);
                let _ = self.tend();
            }
            Ok(endpoint)
        })
    }

    /// The names that the peer has announced and nobody has connected to, each with its address.
    pub fn offers(&self) -> impl Iterator<Item = (Name, u32)> {
        let offer = |slot: &Slot| {
            (slot.kind.get() == Kind::Offered).then(|| (Name(slot.name()), slot.remote.get()))
        };
        self.slots.iter().filter_map(move |slot| self.masked(|| offer(slot)))
    }

    #[inline(never)]
    fn open_and_tend(
        &self,
        kind: Kind,
        name: &str,
        address: Option<u32>,
    ) -> Result<Endpoint<'_, Self>, Error> {
        let name = encode(name).ok_or(Error::BadName)?;
        self.masked(|| {
            let endpoint = self.open(kind, name, address)?;
            // If the link is down or broken, the endpoint's first call says so.
            let _ = self.tend();
            Ok(endpoint)
        })
    }

    /// Closes an endpoint that has no unread messages.
    pub(super) fn shut(&self, slot: &Slot) {
        let is_known = slot.kind.get() == Kind::Announced && slot.duty.get() != Duty::Name;
        let mut announcement = slot.announcement.get();
        announcement[9] = DESTROY;
        slot.announcement.set(announcement);
        slot.kind.set(if is_known { Kind::Closing } else { Kind::Free });
        slot.duty.set(if is_known { Duty::Name } else { Duty::None });
        slot.address.set(NOWHERE);
        self.needs_care.set(true);
        let _ = self.tend();
        self.virtio.wake_tasks();
    }

    #[inline(always)]
    pub(super) fn do_duty(&self, slot: &Slot) -> Result<(), Error> {
        let announcement = slot.announcement.get();
        let (destination, len) = match slot.duty.get() {
            Duty::None => return Ok(()),
            Duty::Name => (NAME_SERVICE, announcement.len()),
            Duty::Greeting => (slot.remote.get(), 0),
        };
        self.post(announcement[8], destination, bytemuck::cast_slice(&announcement[..len]))?;
        slot.duty.set(Duty::None);
        if slot.kind.get() == Kind::Closing {
            slot.kind.set(Kind::Free);
        }
        Ok(())
    }

    /// Tells an endpoint where its messages go.
    #[inline(always)]
    pub(super) fn bind(&self, slot: &Slot, remote: u32) {
        slot.remote.set(remote);
        if self.has(Habits::GREETS) && slot.duty.get() == Duty::None {
            slot.duty.set(Duty::Greeting);
            self.needs_care.set(true);
        }
    }

    /// Takes a message to the name service.
    pub(super) fn hear(&self, message: &Incoming) {
        let mut words = [0; 10];
        message.read(self.virtio.hal, 0, bytemuck::bytes_of_mut(&mut words));
        let [name @ .., remote, flags] = words;
        let Name(name) = Name::heard(name);
        if message.len != size_of_val(&words) || remote == NOWHERE {
            return self.count_undelivered();
        }
        let bound_to = |remote| {
            let is_peers = |slot: &Slot| matches!(slot.kind.get(), Kind::Offered | Kind::Connected);
            self.slots
                .iter()
                .find(|slot| is_peers(slot) && slot.remote.get() == remote && slot.name() == name)
        };
        match (flags & DESTROY != 0, bound_to(remote)) {
            (true, None) => {}
            (true, Some(slot)) if slot.is_open() => {
                slot.news.set(slot.news.get() | WITHDRAWN);
                self.unbind(slot);
            }
            (true, Some(offer)) => offer.kind.set(Kind::Free),
            // A peer that has been reset announces its names again.
            (false, known) => match known.or_else(|| bound_to(NOWHERE)) {
                Some(slot) if slot.is_open() => self.bind(slot, remote),
                Some(_) => {}
                None => self.keep_offer(words, name),
            },
        }
    }

    fn keep_offer(&self, mut announcement: [u32; 10], name: [u32; 8]) {
        let Some(slot) = self.free_slot() else { return self.count_undelivered() };
        announcement[..8].copy_from_slice(&name);
        slot.announcement.set(announcement);
        slot.remote.set(announcement[8]);
        slot.address.set(NOWHERE);
        slot.kind.set(Kind::Offered);
    }
}
