//! The word in which an end keeps its line of tasks.

/// How many tasks can wait in line for one end.
pub const PLACES: u32 = 16;

/// From the lowest: a bit for each place; a bit that says that the first in line has been passed, and a
/// count of its polls after that; the number of the first; and a count of the futures started.
#[derive(Clone, Copy)]
pub struct Line(pub u32);

impl Line {
    pub const PASSED: u32 = 1 << PLACES;
    const POLLS: u32 = 3 * (Self::PASSED << 1);
    pub const FIRST: u32 = Self::PASSED << 3;
    pub const STARTED: u32 = Self::FIRST << 8;

    #[inline(always)]
    pub fn places(self) -> u32 {
        self.0 % Self::PASSED
    }

    #[inline(always)]
    pub fn first(self) -> u8 {
        (self.0 / Self::FIRST) as u8
    }

    /// It changes when the first in line does, or has been polled after it was passed.
    #[inline(always)]
    pub fn front(self) -> u16 {
        (self.0 % Self::STARTED / (Self::PASSED << 1)) as u16
    }

    /// The line after a poll of its first task, if that had been passed.
    #[inline(always)]
    pub fn polled(self) -> Option<Self> {
        let polls = self.0.wrapping_add(Self::PASSED) & Self::POLLS;
        (self.0 & Self::PASSED != 0).then_some(Self(self.0 & !(Self::POLLS | Self::PASSED) | polls))
    }

    /// Whether the future that was last started is the one in 32 that lets other tasks run first.
    #[inline(always)]
    pub fn is_time_to_yield(self) -> bool {
        self.0 < Self::STARTED
    }
}
