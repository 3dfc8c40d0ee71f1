//! Contents that differ by message and by position, so that a misplaced byte shows.

/// What a buffer holds where no message should land.
pub const UNTOUCHED: u8 = 0xee;

pub fn byte(seed: usize, at: usize) -> u8 {
    ((at + (at >> 8) * 5 + seed * 29 + (seed >> 8)) as u8) ^ 0x5a
}

pub fn fill(buffer: &mut [u8], seed: usize) -> &[u8] {
    buffer.iter_mut().enumerate().for_each(|(at, place)| *place = byte(seed, at));
    buffer
}

#[track_caller]
pub fn check(buffer: &[u8], seed: usize) {
    let wrong = buffer.iter().enumerate().position(|(at, found)| *found != byte(seed, at));
    assert_eq!(wrong, None, "a wrong byte in message {seed} of {} bytes", buffer.len());
}

#[track_caller]
pub fn check_untouched(buffer: &[u8]) {
    assert!(buffer.iter().all(|byte| *byte == UNTOUCHED), "bytes outside the message changed");
}
