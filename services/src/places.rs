//! The word in which an end keeps its queue of tasks.

/// How many tasks can wait in the queue for one end.
const PLACES: u32 = 127;
/// So many of the first places have a bit that says whether they are taken. The others count as taken.
const MARKED: u32 = 9;
const LENGTH: u32 = 1 << MARKED;

/// From the lowest: those bits; the length of the queue; a bit that says that the first in the queue has been
/// passed, and a count of its polls after that; the number of the first; and a count of the futures started.
#[derive(Clone, Copy)]
pub struct WaitQueue(pub u32);

impl WaitQueue {
    /// The [`places`](Self::places) of a queue of one task.
    pub const ALONE: u32 = LENGTH | 1;
    pub const PASSED: u32 = LENGTH * (PLACES + 1);
    const POLLS: u32 = 3 * (Self::PASSED << 1);
    pub const FIRST: u32 = Self::PASSED << 3;
    pub const STARTED: u32 = Self::FIRST << 8;

    pub fn places(self) -> u32 {
        self.0 % Self::PASSED
    }

    pub fn len(self) -> u32 {
        self.places() / LENGTH
    }

    /// The queue with one more task at its back, unless it is full.
    pub fn joined(self) -> Option<Self> {
        let mark = if self.len() < MARKED { 1 << self.len() } else { 0 };
        (self.len() < PLACES).then_some(Self(self.0 + LENGTH + mark))
    }

    /// The queue without the task at `place`, and if it `overtakes`, without all those ahead of it.
    pub fn without(self, place: u32, overtakes: bool) -> Self {
        let (mut marks, mut len, mut gone) = (self.0 % LENGTH, self.len(), 0);
        if place < MARKED {
            marks &= !(1 << place);
        } else if place + 1 == len {
            len -= 1;
        }
        while len != 0 && (marks & 1 == 0 || overtakes && gone <= place) {
            (len, gone) = (len - 1, gone + 1);
            marks = marks >> 1 | u32::from(len >= MARKED) << (MARKED - 1);
        }
        while (1..=MARKED).contains(&len) && marks >> (len - 1) == 0 {
            len -= 1;
        }
        Self((self.0 - self.places() + len * LENGTH + marks).wrapping_add(gone * Self::FIRST))
    }

    pub fn first(self) -> u8 {
        (self.0 / Self::FIRST) as u8
    }

    /// It changes when the first in the queue does, or has been polled after it was passed.
    pub fn front(self) -> u16 {
        (self.0 % Self::STARTED / (Self::PASSED << 1)) as u16
    }

    /// The queue after a poll of its first task, if that had been passed.
    pub fn polled(self) -> Option<Self> {
        let polls = self.0.wrapping_add(Self::PASSED) & Self::POLLS;
        (self.0 & Self::PASSED != 0).then_some(Self(self.0 & !(Self::POLLS | Self::PASSED) | polls))
    }

    /// Whether the future that was last started is the one in 32 that lets other tasks run first.
    pub fn is_time_to_yield(self) -> bool {
        self.0 < Self::STARTED
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_of(tasks: u32) -> WaitQueue {
        (0..tasks).fold(WaitQueue(0), |queue, _| queue.joined().unwrap())
    }

    #[test]
    fn a_line_moves_one_place_at_a_time_until_it_is_empty() {
        let mut queue = line_of(PLACES);
        assert!(queue.joined().is_none());
        for gone in 1..=PLACES {
            queue = queue.without(0, false);
            assert_eq!((u32::from(queue.first()), queue.len()), (gone, PLACES - gone));
        }
        assert_eq!(queue.places(), 0);
    }

    #[test]
    fn places_that_were_given_up_are_skipped() {
        let queue = line_of(5).without(1, false).without(4, false).without(0, false);
        assert_eq!((queue.first(), queue.len()), (2, 2));
        let queue = line_of(20).without(15, true);
        assert_eq!((queue.first(), queue.places()), (16, line_of(4).places()));
        assert_eq!(line_of(20).without(19, true).places(), 0);
    }
}
