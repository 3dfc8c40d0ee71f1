//! What the conversation leaves in the two windows, worked out from `docs/wire-format.md`. All other
//! words are zero. A change here parts new firmware from old, so it needs a new format.

/// Where rank 0's lane, rank 1's lane and the arena start in either window.
const LANE: [usize; 2] = [80, 320];
const ARENA: usize = 560;

/// The incarnation and its copy, the magic, the format, the settings, the spacing, and two versions.
const HEADER: [u32; 14] = [1, 1, 0x2143_4f4d, 0x0002_0002, 2, 16, 4, 4, 5, 32, 32, 624, 9, 9];

/// Each entry is a window, an offset in it, and the words from there on.
pub const WORDS: &[(usize, usize, &[u32])] = &[
    (0, 0, &HEADER),
    (1, 0, &HEADER),
    // Each has greeted incarnation 1 of itself and of the other.
    (0, 64, &[1, 1]),
    (1, 64, &[1, 1]),
    // The lanes to themselves: a greeting, no slot withheld, and no envelope taken.
    (0, LANE[0], &[1]),
    (0, LANE[0] + 48, &[0x00f8]),
    (1, LANE[1], &[1]),
    (1, LANE[1] + 48, &[0x00f8]),
    // From rank 0: a greeting, no want, one cancel flag raised, and the first chunk request answered.
    (1, LANE[0], &[1, 0, 1, 1]),
    // It has taken one envelope, which holds one of its places and so withholds a slot.
    (1, LANE[0] + 48, &[0x01f9]),
    // It asks for its send 2 back.
    (1, LANE[0] + 84, &[0, 0, 1]),
    // Five bytes in the envelope.
    (1, LANE[0] + 112, &[0xf840_0005, 0x1122_3344, 0x0403_0201, 0x05]),
    // Offers: staged in the window, lent from region 0, and to be requested in chunks.
    (1, LANE[0] + 136, &[0xf980_0000, 1, 20, 0x0101_0000, ARENA as u32, 0]),
    (1, LANE[0] + 160, &[0xfa80_0000, 2, 24, 0x0201_0001, 8, 0]),
    (1, LANE[0] + 184, &[0xfb80_0000, 3, 40, 0x0001_0002, 0, 0]),
    (1, LANE[0] + 208, &[0xcccc_cccc; 8]),
    (0, ARENA, &[0xaaaa_aaaa; 5]),
    // From rank 1: a greeting, and its second chunk request, for send 2 from byte 32.
    (0, LANE[1], &[1, 0, 0, 0, 0x0002_0002, 32]),
    (0, LANE[1] + 48, &[0x00fc]),
    // Generation 1 of sends 0 and 1 was delivered.
    (0, LANE[1] + 64, &[0x0101, 0x0101]),
    // The first message of a barrier: the world's collective context, epoch 0.
    (0, LANE[1] + 112, &[0xf840_0200, 0x0007_fff8]),
];
