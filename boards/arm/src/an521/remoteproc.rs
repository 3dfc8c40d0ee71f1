//! What the board `remoteproc` adds to the chip: kicks to Linux and from it.

use moc_board::remoteproc::{BASE, KICKED, REGISTERS};

use super::{An521, Board, uart};
use crate::{Chip, Register};

// SAFETY: QEMU maps the shared file here, and nothing is linked into its registers.
const KICK: Register = unsafe { Register::new(BASE + REGISTERS + KICKED) };

pub fn kick(ring: usize) {
    KICK.at(4 * ring).write(1);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __pre_init() {
    if An521::core() == 0 {
        uart::listen();
    }
    // SAFETY: the reset code calls this, before it initialises the statics. The UART's handler uses none.
    unsafe { Board::before_statics() }
}

#[unsafe(no_mangle)]
extern "C" fn DefaultHandler() {
    uart::on_exception::<An521>();
}
