//! What can be done to a core, and when.

/// The moment of a [`Fault`], counted from the call of [`Core::inject`](crate::Core::inject).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// Once the victim has taken this many more steps.
    Steps(u64),
    /// Once it has made this many more stores, copies or DMA puts to a window.
    Writes(u64),
    /// After this many ticks.
    Ticks(u64),
}

/// Something that befalls a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Fault {
    /// It stops for good. Its DMA goes on.
    Halt,
    /// It stops for `ticks`, then carries on.
    Freeze { ticks: u64 },
    /// It stops, and its DMA goes on. It is reset `reset_after` ticks later, and starts
    /// `boot_after` ticks after that.
    Restart { reset_after: u64, boot_after: u64 },
    /// It runs the handler given to [`Core::on_interrupt`](crate::Core::on_interrupt), once
    /// interrupts are unmasked.
    Interrupt,
    /// The word at `offset` in the window of `owner` becomes `word & keep ^ flip`.
    Corrupt { owner: usize, offset: usize, keep: u32, flip: u32 },
}

impl Fault {
    /// A restart with no delay.
    pub const RESTART: Self = Self::Restart { reset_after: 0, boot_after: 0 };
}
