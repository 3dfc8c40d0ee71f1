//! The name service, and Zephyr's greetings.

use moc_hal::Interrupts;

use super::slot::{Duty, Kind, Slot, WITHDRAWN};
use super::state::{Link, NAME_SERVICE};
use crate::endpoint::{Endpoint, NOWHERE};
use crate::error::Error;
use crate::layout::Habits;
use crate::name::{Name, encode, is_valid};

/// In an announcement's last word.
const DESTROY: u32 = 1;

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    /// Opens an endpoint and announces it as `name`. That does not wait: if the link is not up or has no
    /// buffer, a later call sends the announcement. It is sent again whenever the link starts anew.
    ///
    /// Linux has drivers for the names `rpmsg-raw` and `rpmsg-tty`, which may be announced many times.
    #[inline(always)]
    pub fn announce(&self, name: &str) -> Result<Endpoint<'_, Self>, Error> {
        self.open_named(Kind::Announced, name, None)
    }

    /// [`announce`](Self::announce) for an endpoint at a fixed `address`.
    #[inline(always)]
    pub fn announce_at(&self, name: &str, address: u32) -> Result<Endpoint<'_, Self>, Error> {
        self.open_named(Kind::Announced, name, Some(address))
    }

    /// Opens an endpoint whose messages go to the one that the peer announces as `name`, earlier or later.
    /// A device keeps announcements only from its first `connect` on.
    pub fn connect(&self, name: &str) -> Result<Endpoint<'_, Self>, Error> {
        let wanted = is_valid(name).then(|| encode(name)).ok_or(Error::BadName)?;
        self.virtio.hal.masked(|| {
            self.listener.set(Some(Self::hear));
            let offer =
                self.slots.iter().find(|it| it.kind.get() == Kind::Offered && it.name() == wanted);
            let remote = offer.map(|offer| {
                offer.kind.set(Kind::Free);
                offer.remote.get()
            });
            let endpoint = self.open_named(Kind::Connected, name, None)?;
            // Opening it may have shown that the offer was an earlier host's.
            if let Some(remote) = remote.filter(|_| !endpoint.slot.has_news_for_send()) {
                self.bind(endpoint.slot, remote);
                let _ = self.attempt(Self::tend);
            }
            Ok(endpoint)
        })
    }

    /// The names that the peer has announced and nobody has connected to, each with its address.
    pub fn offers(&self) -> impl Iterator<Item = (Name, u32)> {
        let offer = |slot: &Slot| {
            (slot.kind.get() == Kind::Offered).then(|| (Name(slot.name()), slot.remote.get()))
        };
        self.slots.iter().filter_map(move |slot| self.virtio.hal.masked(|| offer(slot)))
    }

    #[inline(always)]
    fn open_named(
        &self,
        kind: Kind,
        name: &str,
        address: Option<u32>,
    ) -> Result<Endpoint<'_, Self>, Error> {
        if is_valid(name) { self.open(kind, name, address) } else { Err(Error::BadName) }
    }

    /// Closes an endpoint.
    pub(super) fn shut(&self, slot: &Slot) {
        let is_known = slot.kind.get() == Kind::Announced && slot.duty.get() != Duty::Name;
        slot.word(9).set(DESTROY);
        slot.kind.set(if is_known { Kind::Closing } else { Kind::Free });
        slot.duty.set(if is_known { Duty::Name } else { Duty::None });
        slot.address.set(NOWHERE);
        slot.unread.set(0);
        self.needs_care.set(true);
        self.virtio.wake_tasks();
    }

    /// A slot that has a duty. Names are withdrawn first, since another slot may announce the same again.
    #[inline(always)]
    pub(super) fn next_duty(&self) -> Option<&Slot> {
        let mut next = None;
        for slot in &self.slots {
            if slot.duty.get() != Duty::None && (next.is_none() || slot.kind.get() == Kind::Closing)
            {
                next = Some(slot);
            }
        }
        next
    }

    #[inline(always)]
    pub(super) fn do_duty(&self, slot: &Slot) -> Result<(), Error> {
        let (destination, len) = match slot.duty.get() {
            Duty::Greeting => (slot.remote.get(), 0),
            _ => (NAME_SERVICE, 10),
        };
        self.post(
            slot.word(8).get(),
            destination,
            bytemuck::cast_slice(&slot.announcement.get()[..len]),
        )?;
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
        if self.has(Habits::GREETS)
            && slot.kind.get() != Kind::Plain
            && slot.duty.get() == Duty::None
        {
            slot.duty.set(Duty::Greeting);
            self.needs_care.set(true);
        }
    }

    /// Takes the message in hand, which is to the name service.
    pub(super) fn hear(&self) {
        let mut words = [0; 10];
        self.virtio.read(bytemuck::bytes_of_mut(&mut words));
        let [name @ .., remote, flags] = words;
        let Name(name) = Name::heard(name);
        if self.virtio.hand.len.get() != size_of_val(&words) || remote == NOWHERE {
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
