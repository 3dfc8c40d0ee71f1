//! An interrupt that one hart can raise on another, beside the doorbell.

const PRIORITIES: usize = 0xc00_0000;
const ENABLES: usize = 0xc00_2000;
const THRESHOLDS: usize = 0xc20_0000;

const UART_SOURCE: usize = 10;
const UART_INTERRUPTS: usize = 0x1000_0001;
const TRANSMITTER_EMPTY: u8 = 2;

/// Raises or lowers the external interrupt of `hart`. The UART is unused, so its transmitter is
/// always empty, and that interrupt need only be routed.
pub fn interrupt(hart: usize, is_raised: bool) {
    // Each hart has a context for machine mode, and then one for supervisor mode.
    let context = 2 * (hart % 32);
    // SAFETY: these are the controller's and the UART's registers, which touch no memory.
    unsafe {
        core::arch::asm!("fence", options(nostack, preserves_flags));
        ((PRIORITIES + 4 * UART_SOURCE) as *mut u32).write_volatile(1);
        (UART_INTERRUPTS as *mut u8).write_volatile(TRANSMITTER_EMPTY);
        ((ENABLES + 0x80 * context) as *mut u32)
            .write_volatile(u32::from(is_raised) << UART_SOURCE);
        // QEMU looks at the enables again only after this.
        ((THRESHOLDS + 0x1000 * context) as *mut u32).write_volatile(0);
    }
}
