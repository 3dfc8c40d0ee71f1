//! The Thumb instructions that the emulator needs help with.

/// An instruction's first halfword, and the next, which a short one does not use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Instruction(pub u16, pub u16);

impl Instruction {
    /// `nop.w`.
    pub(super) const NOTHING: Self = Self(0xf3af, 0x8000);
    /// `clrex`.
    pub(super) const DROP_RESERVATION: Self = Self(0xf3bf, 0x8f2f);

    /// For a load-acquire or a store-release, the same access with no ordering. The emulator takes
    /// them for `ldrd` and `strd`, and keeps every access in order anyway.
    pub(super) fn unordered(self) -> Option<Self> {
        const EXCLUSIVE: u16 = 1 << 6;
        const WORD: u16 = 2;
        let Self(first, second) = self;
        if first & 0xffe0 != 0xe8c0 || second & 0x0f80 != 0x0f80 {
            return None;
        }
        let (load_and_base, data, size) = (first & 0x1f, second & 0xf000, second >> 4 & 3);
        Some(match (second & EXCLUSIVE, size) {
            (0, _) => Self(0xf880 | size << 5 | load_and_base, data),
            (_, WORD) => Self(0xe840 | load_and_base, data | (second & 0xf) << 8),
            _ => Self(first, second & !0x80),
        })
    }

    /// For an exclusive load, the address of the word that it reserves.
    pub(super) fn reserves(self, registers: &[u32; 16]) -> Option<u32> {
        let Self(first, second) = self;
        let offset = match (first & 0xfff0, second & 0x0fef) {
            (0xe850, _) => u32::from(second & 0xff) * 4,
            (0xe8d0, 0x0f4f) => 0,
            _ => return None,
        };
        Some(registers[usize::from(first & 0xf)].wrapping_add(offset) & !3)
    }

    /// Whether it is a `bx`, or a `pop` of the program counter.
    pub(super) fn may_return(self) -> bool {
        matches!(self, Self(0x4700..=0x4778 | 0xbd00..=0xbdff, _))
            || matches!(self, Self(0xe8bd, 0x8000..) | Self(0xf85d, 0xfb04))
    }
}
