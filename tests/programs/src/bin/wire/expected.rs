//! What the conversation leaves in the two windows, worked out from `kernel/wire-format.md`. All other
//! words are zero. A change here parts new firmware from old, so it needs a new format.

/// Where rank 0's lane, rank 1's lane, the arena and the chunk buffers start in either window.
const LANE: [usize; 2] = [80, 352];
const ARENA: usize = 624;
const CHUNKS: usize = 688;

/// Where the replies, the offsets of chunks and the envelopes start in a lane.
const REPLIES: usize = 32;
const OFFSETS: usize = 72;
const ENVELOPES: usize = 96;

/// The incarnation and its copy, the magic, the format, the settings, the spacing, and two versions.
const HEADER: [u32; 12] = [1, 1, 0x2143_4f4d, 0x0002_0002, 2, 16, 4, 5, 32, 752, 9, 9];

/// Each entry is a window, an offset in it, and the words from there on.
pub const WORDS: &[(usize, usize, &[u32])] = &[
    (0, 0, &HEADER),
    (1, 0, &HEADER),
    // The length of a lane, and where the first starts.
    (0, 56, &[272, 80]),
    (1, 56, &[272, 80]),
    // Each has greeted incarnation 1 of itself and of the other.
    (0, 64, &[1, 1]),
    (1, 64, &[1, 1]),
    // The lanes to themselves hold only a greeting.
    (0, LANE[0], &[1]),
    (1, LANE[1], &[1]),
    // From rank 0: a greeting, no want, one notice, and that its first envelope is number 0.
    (1, LANE[0], &[1, 0, 1, 7]),
    // Five bytes in the envelope. Each header names the next.
    (1, LANE[0] + ENVELOPES, &[0x0008_0001, 0x1122_3344, 5, 0x0403_0201, 0x05]),
    // Staged in the window.
    (1, LANE[0] + ENVELOPES + 28, &[0x0010_0003, 1, 20, 0, 0, ARENA as u32]),
    (0, ARENA, &[0xaaaa_aaaa; 5]),
    // Lent from region 0.
    (1, LANE[0] + ENVELOPES + 56, &[0x0018_0005, 2, 24, 0, 8, 0, 0]),
    // Chunked and cancelled. The second answer has put the last 8 bytes over the first chunk.
    (1, LANE[0] + ENVELOPES + 84, &[0x0020_0017, 3, 40, 8 << 2, 32, CHUNKS as u32]),
    (0, CHUNKS, &[0xcccc_cccc; 8]),
    // From rank 1: a greeting, its own first envelope, and that it has opened rank 0's.
    (0, LANE[1], &[1, 0, 0, 7, 7]),
    // Messages 1, 0 and 2 were delivered, and it has asked twice for a chunk of 3, last from byte 32.
    (0, LANE[1] + REPLIES, &[0x11, 0x01, 0x21, 0x37, 0x37]),
    (0, LANE[1] + OFFSETS, &[0, 0, 0, 32]),
    // The first message of a barrier: the world's collective context, epoch 0.
    (0, LANE[1] + ENVELOPES, &[0x0008_0021, 0x0007_fff8, 0]),
];
