//! How a run ends.

const LED: u32 = 1 << 25;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A core told the debugger to exit, with this status.
    Exited(u8),
    /// Both cores are asleep, and nothing is left to wake them.
    Asleep {
        /// Whether the Pico's LED is on.
        led: bool,
    },
}

impl End {
    /// Asleep, with these pins driven high.
    pub(crate) fn asleep(pins: u32) -> Self {
        Self::Asleep { led: pins & LED != 0 }
    }
}
