//! Physical memory protection. Locked entries bind machine mode too, and last until the chip is
//! reset: a rank that reboots finds the same ones in place, and its writes are ignored.

use core::arch::asm;
use core::ops::Range;

const READ: usize = 1;
const WRITE: usize = 2;
const EXECUTE: usize = 4;
const TOP_OF_RANGE: usize = 1 << 3;
const POWER_OF_TWO: usize = 3 << 3;
const LOCKED: usize = 1 << 7;

/// Makes `code` read-only, with entries 0 and 1.
pub(crate) fn protect_code(code: Range<usize>) {
    let config = (LOCKED | TOP_OF_RANGE | READ | EXECUTE) << 8;
    // SAFETY: nothing that is sound writes to code or constants.
    unsafe {
        asm!(
            "csrw pmpaddr0, {}",
            "csrw pmpaddr1, {}",
            "csrs pmpcfg0, {}",
            in(reg) code.start >> 2,
            in(reg) code.end >> 2,
            in(reg) config,
            options(nostack),
        );
    }
}

/// Makes every access to `ram` outside `store` trap, with entries 2 and 3. Each is a power of two
/// in size, and aligned to that.
pub fn confine(store: Range<usize>, ram: Range<usize>) {
    let address = |range: Range<usize>| (range.start | (range.len() / 2 - 1)) >> 2;
    let config = (LOCKED | POWER_OF_TWO | READ | WRITE) << 16 | (LOCKED | POWER_OF_TWO) << 24;
    // SAFETY: an access that is denied traps, and a trap never returns.
    unsafe {
        asm!(
            "csrw pmpaddr2, {}",
            "csrw pmpaddr3, {}",
            "csrs pmpcfg0, {}",
            in(reg) address(store),
            in(reg) address(ram),
            in(reg) config,
            options(nostack),
        );
    }
}
