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

/// One of the peer's announcements.
#[derive(Clone, Copy)]
struct Heard {
    name: [u32; 8],
    remote: u32,
    is_withdrawn: bool,
}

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
            }
            // If the link is down or broken, the endpoint's first call says so.
            let _ = self.attempt(|link| {
                link.tend()?;
                if endpoint.slot.remote.get() == NOWHERE
                    && let Ok(remote) = link.take_kept(&|name, _| name == wanted)?
                {
                    link.bind(endpoint.slot, remote);
                }
                link.tend()
            });
            Ok(endpoint)
        })
    }

    /// The names that the peer has announced and nobody has connected to, each with its address.
    ///
    /// Each takes the room of an endpoint. A name that finds no room stays in its buffer until it
    /// is connected to or withdrawn, and receives are slower meanwhile. Such names get at most half
    /// of the ring's buffers, so that messages still pass. Further ones are dropped, and counted by
    /// [`undelivered`](Self::undelivered).
    pub fn offers(&self) -> impl Iterator<Item = (Name, u32)> {
        let offer = |slot: &Slot| {
            (slot.kind.get() == Kind::Offered).then(|| (Name(slot.name()), slot.remote.get()))
        };
        let kept = move |place| {
            let is_there = self.virtio.state().is_ok() && place < self.sorted.get();
            let Heard { name, remote, .. } = is_there.then(|| self.kept_at(place))?.ok()??;
            Some((Name(name), remote))
        };
        let hal = self.virtio.hal;
        let in_slots = self.slots.iter().filter_map(move |slot| hal.masked(|| offer(slot)));
        let places = 0..hal.masked(|| self.sorted.get());
        in_slots.chain(places.filter_map(move |place| hal.masked(|| kept(place))))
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

    /// The announcement in hand, if it is one.
    #[inline(never)]
    fn heard(&self) -> Option<Heard> {
        let (mut words, hand) = ([0; 10], &self.virtio.hand);
        self.virtio.read(bytemuck::bytes_of_mut(&mut words));
        let [name @ .., remote, flags] = words;
        (hand.destination.get() == NAME_SERVICE
            && hand.len.get() == size_of_val(&words)
            && remote != NOWHERE)
            .then(|| Heard {
                name: Name::heard(name).0,
                remote,
                is_withdrawn: flags & DESTROY != 0,
            })
    }

    /// Takes a held message in hand, and gives it if it is an announcement.
    fn kept_at(&self, place: usize) -> Result<Option<Heard>, Error> {
        self.virtio.open(place).map(|()| self.heard())
    }

    /// Releases the oldest kept announcement that is `wanted`, and gives its address. If there is none, it
    /// gives how many are kept.
    fn take_kept(
        &self,
        wanted: &dyn Fn([u32; 8], u32) -> bool,
    ) -> Result<Result<u32, usize>, Error> {
        let mut count = 0;
        for place in 0..self.sorted.get() {
            let Some(Heard { name, remote, .. }) = self.kept_at(place)? else { continue };
            if wanted(name, remote) {
                self.release();
                return Ok(Ok(remote));
            }
            count += 1;
        }
        Ok(Err(count))
    }

    /// Releases or keeps the new message in hand, which is to the name service.
    pub(super) fn hear(&self) -> Result<(), Error> {
        let is_kept = match self.heard() {
            Some(heard) => {
                // This one withdraws or repeats such a one.
                let is_same = |name, remote| (name, remote) == (heard.name, heard.remote);
                let others = self.take_kept(&is_same)?.err().unwrap_or(0);
                self.virtio.open(self.sorted.get())?;
                if self.note(heard) {
                    self.release();
                    return Ok(());
                }
                // Nobody may ever want these, so half of the buffers are left for messages.
                others < self.virtio.rx.count() / 2
            }
            None => false,
        };
        if is_kept {
            self.keep(false);
        } else {
            self.count_undelivered();
            self.release();
        }
        Ok(())
    }

    /// Notes an announcement in a slot, unless that needs a free one and there is none.
    fn note(&self, Heard { name, remote, is_withdrawn }: Heard) -> bool {
        let bound_to = |remote| {
            let is_peers = |slot: &Slot| matches!(slot.kind.get(), Kind::Offered | Kind::Connected);
            self.slots
                .iter()
                .find(|slot| is_peers(slot) && slot.remote.get() == remote && slot.name() == name)
        };
        match (is_withdrawn, bound_to(remote)) {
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
                None => {
                    let Some(slot) = self.free_slot() else { return false };
                    let mut announcement = [0; 10];
                    announcement[..8].copy_from_slice(&name);
                    slot.announcement.set(announcement);
                    slot.remote.set(remote);
                    slot.address.set(NOWHERE);
                    slot.kind.set(Kind::Offered);
                }
            },
        }
        true
    }
}
