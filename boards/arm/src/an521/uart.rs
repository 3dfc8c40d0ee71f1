//! UART 0 as a doorbell between the first core and something outside the chip.

use super::An521;
use crate::{Arm, Chip, Register, Startup};

// SAFETY: this is the secure address of UART 0, which touches no memory.
const UART: Register = unsafe { Register::new(0x5020_0000) };
const DATA: Register = UART;
const STATE: Register = UART.at(4);
const CONTROL: Register = UART.at(8);
const INTCLEAR: Register = UART.at(12);
const BAUDDIV: Register = UART.at(16);
const TX_FULL: u32 = 1;
const RX_FULL: u32 = 2;
const TX_RX_AND_RX_INTERRUPT: u32 = 0b1011;
const RX_INTERRUPT: u32 = 2;
const RX_LINE: u32 = 32;

// SAFETY: this is the core's NVIC and its control block. Only a line with a handler is enabled.
const NVIC: Register = unsafe { Register::new(0xe000_e000) };
const ENABLE_FROM_32: Register = NVIC.at(0x104);
const DISABLE_FROM_32: Register = NVIC.at(0x184);
const ICSR: Register = NVIC.at(0xd04);

/// Has each byte that arrives interrupt the calling core. It uses no static.
pub fn listen() {
    BAUDDIV.write(16);
    CONTROL.write(TX_RX_AND_RX_INTERRUPT);
    // Only a read tells QEMU that the UART takes bytes again.
    DATA.read();
    ENABLE_FROM_32.write(1 << (RX_LINE - 32));
}

/// For a core that halts, whose every `wfi` a byte would end.
pub fn stop_listening() {
    DISABLE_FROM_32.write(1 << (RX_LINE - 32));
}

/// Rings the other end.
pub fn ring() {
    if STATE.read() & TX_FULL == 0 {
        // A byte that has yet to leave serves as this ring too.
        DATA.write(0);
    }
}

/// The default handler of a board that listens. Bytes do not merge or latch as a doorbell does, so
/// they raise the core's own.
#[inline]
pub fn on_exception<C: Startup>() {
    if ICSR.read() & 0x1ff != 16 + RX_LINE {
        return Arm::<C>::on_exception();
    }
    INTCLEAR.write(RX_INTERRUPT);
    while STATE.read() & RX_FULL != 0 {
        DATA.read();
    }
    An521::ring(0);
}
