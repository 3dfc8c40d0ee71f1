//! What a link keeps for each endpoint.

use core::cell::Cell;

use crate::endpoint::NOWHERE;
use crate::error::Error;

/// What a slot is used for. Those from `Plain` on are open endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u16)]
pub(super) enum Kind {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(super) enum Duty {
    None,
    /// Its announcement, or that it is withdrawn.
    Name,
    /// Zephyr's empty message.
    Greeting,
}

/// The bits of a slot's news. The others count the messages that were dropped.
const RESTARTED_FOR_SEND: u32 = 1 << 31;
const RESTARTED_FOR_RECEIVE: u32 = 1 << 30;
pub(super) const RESTARTED: u32 = RESTARTED_FOR_SEND | RESTARTED_FOR_RECEIVE;
pub(super) const WITHDRAWN: u32 = 1 << 29;
const LOST: u32 = WITHDRAWN - 1;

/// One endpoint's state.
#[derive(Debug)]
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
    /// How much of its oldest message a stream has read.
    pub(super) read: Cell<u32>,
    pub(super) kind: Cell<Kind>,
    pub(super) duty: Cell<Duty>,
    /// For how many ticks it may stop the others.
    pub(super) grace: Cell<u64>,
    /// Its announcement: name, address, and whether it is withdrawn.
    pub(super) announcement: Cell<[u32; 10]>,
}

impl Slot {
    /// It is all zeros.
    pub(super) const fn free() -> Self {
        Self {
            address: Cell::new(0),
            remote: Cell::new(0),
            unread: Cell::new(0),
            news: Cell::new(0),
            dropped: Cell::new(0),
            read: Cell::new(0),
            kind: Cell::new(Kind::Free),
            duty: Cell::new(Duty::None),
            grace: Cell::new(0),
            announcement: Cell::new([0; 10]),
        }
    }

    /// A word of its announcement.
    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> &Cell<u32> {
        let words: &Cell<[u32]> = &self.announcement;
        &words.as_slice_of_cells()[index]
    }

    pub(super) fn is_open(&self) -> bool {
        self.kind.get() >= Kind::Plain
    }

    pub(super) fn name(&self) -> [u32; 8] {
        let [name @ .., _, _] = self.announcement.get();
        name
    }

    /// Whether a message tells it where its own go. A host does not announce its names again to a device that
    /// has been reset, so that holds for a connected one too, unless the name is withdrawn.
    #[inline(always)]
    pub(super) fn seeks_peer(&self) -> bool {
        self.remote.get() == NOWHERE && self.news.get() & WITHDRAWN == 0
    }

    pub(super) fn is_losing(&self) -> bool {
        self.news.get() & LOST != 0
    }

    /// Counts one message as dropped for the others' sake.
    pub(super) fn lose(&self) {
        self.dropped.set(self.dropped.get().wrapping_add(1));
        self.news.set(self.news.get() + u32::from(self.news.get() & LOST != LOST));
    }

    /// Whether its next send has to tell of a restart. One that a receive has told of is known.
    #[inline(always)]
    pub(super) fn has_news_for_send(&self) -> bool {
        self.news.get() & RESTARTED_FOR_SEND != 0
    }

    /// Does that. The next receive still tells of it, since another task may make that.
    #[inline(always)]
    pub(super) fn tell_sender(&self) -> Result<(), Error> {
        let had_news =
            self.news.replace(self.news.get() & !RESTARTED_FOR_SEND) & RESTARTED_FOR_SEND != 0;
        if had_news { Err(Error::Restarted) } else { Ok(()) }
    }

    /// Whether its next receive has news to tell. That a name is withdrawn comes after its messages.
    #[inline(always)]
    pub(super) fn has_news(&self) -> bool {
        self.news.get() & if self.unread.get() == 0 { u32::MAX } else { !WITHDRAWN } != 0
    }

    /// Gives the first piece of that.
    #[inline(always)]
    pub(super) fn tell_news(&self) -> Error {
        let news = self.news.get();
        let (told, error) = match (news & RESTARTED, news & LOST) {
            (1.., _) => (RESTARTED, Error::Restarted),
            (_, 0) => (WITHDRAWN, Error::Withdrawn),
            (_, count) => (LOST, Error::Lost { count }),
        };
        self.news.set(news & !told);
        error
    }
}
