//! The two chips, and the boards that they are on.

/// A chip that can be emulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    /// On a Pico.
    Rp2040,
    /// On a Pico 2, with its Arm cores in secure state.
    Rp2350,
}

impl Chip {
    /// What `--board` takes.
    pub fn board(self) -> &'static str {
        match self {
            Self::Rp2040 => "rp2040",
            Self::Rp2350 => "rp2350",
        }
    }

    /// The maker's name for the board.
    pub fn product(self) -> &'static str {
        match self {
            Self::Rp2040 => "Pico",
            Self::Rp2350 => "Pico 2",
        }
    }

    pub(crate) fn flash_len(self) -> usize {
        match self {
            Self::Rp2040 => 2 << 20,
            Self::Rp2350 => 4 << 20,
        }
    }

    pub(crate) fn uf2_family(self) -> u32 {
        match self {
            Self::Rp2040 => 0xe48b_ff56,
            Self::Rp2350 => 0xe48b_ff59,
        }
    }

    /// The end of a refusal, which names the board of a chip that `would_take` the image, if any.
    pub(crate) fn hint(would_take: impl Fn(Self) -> bool) -> String {
        let chip = [Self::Rp2040, Self::Rp2350].into_iter().find(|&chip| would_take(chip));
        chip.map(|chip| format!("; try --board {}", chip.board())).unwrap_or_default()
    }
}
