//! The port's clock: SysTick, counting milliseconds.

use core::cell::Cell;

use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::{SYST, syst::SystClkSource};
use moc_hal::Clock;

use crate::port::Port;

static MILLISECONDS: Mutex<Cell<u64>> = Mutex::new(Cell::new(0));

pub fn start(mut systick: SYST) {
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(20_000 - 1);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();
}

#[cortex_m_rt::exception]
fn SysTick() {
    interrupt::free(|cs| MILLISECONDS.borrow(cs).update(|count| count + 1));
}

impl Clock for Port {
    fn now(&self) -> u64 {
        interrupt::free(|cs| MILLISECONDS.borrow(cs).get())
    }
    fn ticks_per_second(&self) -> u32 {
        1000
    }
}
