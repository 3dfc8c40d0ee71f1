//! What a link keeps for each endpoint.

use core::cell::Cell;

use crate::error::Error;

/// In place of an address.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// What a slot is used for. Those from `Plain` on are open endpoints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(super) enum Kind {
    #[default]
    Free,
    /// A name that the peer has announced, and nobody has connected to.
    Offered,
    /// A closed endpoint, whose name has yet to be withdrawn.
    Closing,
    /// An endpoint with no name.
    Plain,
    /// One whose name this core announces.
    Announced,
    /// One that is connected to a name of the peer's.
    Connected,
}

/// What an endpoint has to send for the link's sake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Duty {
    #[default]
    None,
    /// Its announcement, or that it is withdrawn.
    Name,
    /// Zephyr's empty message.
    Greeting,
}

/// The bits of a slot's news. The others count the messages that were dropped.
pub(super) const RESTARTED: u32 = 1 << 31;
pub(super) const WITHDRAWN: u32 = 1 << 30;
const LOST: u32 = WITHDRAWN - 1;

/// One endpoint's state.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Slot {
    pub(super) address: Cell<u32>,
    /// Where its messages go.
    pub(super) remote: Cell<u32>,
    /// How many of the held messages are its own, and not lent.
    pub(super) unread: Cell<u32>,
    /// What its next receive has to tell.
    pub(super) news: Cell<u32>,
    pub(super) dropped: Cell<u32>,
    pub(super) kind: Cell<Kind>,
    pub(super) duty: Cell<Duty>,
    /// For how many ticks it may stop the others.
    pub(super) grace: Cell<u64>,
    /// Its announcement: name, address, and whether it is withdrawn.
    pub(super) announcement: Cell<[u32; 10]>,
}

impl Slot {
    pub(super) fn is_open(&self) -> bool {
        self.kind.get() >= Kind::Plain
    }

    pub(super) fn name(&self) -> [u32; 8] {
        let [name @ .., _, _] = self.announcement.get();
        name
    }

    pub(super) fn is_losing(&self) -> bool {
        self.news.get() & LOST != 0
    }

    /// Counts one message as dropped for the others' sake.
    pub(super) fn lose(&self) {
        self.dropped.set(self.dropped.get().wrapping_add(1));
        self.news.set(self.news.get() + u32::from(self.news.get() & LOST != LOST));
    }

    /// Gives the next piece of news as an error. That a name is withdrawn comes after its messages.
    pub(super) fn tell_news(&self) -> Result<(), Error> {
        let news = self.news.get();
        let (told, error) = if news & RESTARTED != 0 {
            (RESTARTED, Error::Restarted)
        } else if news & LOST != 0 {
            (LOST, Error::Lost { count: news & LOST })
        } else if news != 0 && self.unread.get() == 0 {
            (WITHDRAWN, Error::Withdrawn)
        } else {
            return Ok(());
        };
        self.news.set(news & !told);
        Err(error)
    }
}
