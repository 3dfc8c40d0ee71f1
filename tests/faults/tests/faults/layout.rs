//! Where words lie in a lane of `Tiny`, worked out from `docs/wire-format.md`.

const LINE: usize = 32;
const SLOT: usize = 8 + 36;

pub const HELLO: usize = 0;
pub const CHUNK_REQUEST: usize = 16;
pub const CHUNK_OFFSET: usize = 20;
pub const ACK: usize = LINE;
pub const COMPLETIONS: usize = 2 * LINE;
pub const SLOTS: [usize; 2] = [3 * LINE, 3 * LINE + SLOT];

pub const FIRST_SEQUENCE: u32 = 0xf8;
pub const EAGER: u32 = 1 << 22;
pub const OFFER: u32 = 2 << 22;
