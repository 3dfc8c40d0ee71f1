//! Where `moc.x` put things.

use core::ops::Range;

unsafe extern "C" {
    static _moc_memory_start: u8;
    static _moc_memory_end: u8;
    static _moc_code_start: u8;
    static _moc_code_end: u8;
}

/// All of this rank's memory. Its window comes first.
pub fn own_memory() -> Range<usize> {
    &raw const _moc_memory_start as usize..&raw const _moc_memory_end as usize
}

/// The pages that hold code and constants.
pub(crate) fn code() -> Range<usize> {
    &raw const _moc_code_start as usize..&raw const _moc_code_end as usize
}
