//! The mailbox, the timers and the start of the second core.
//!
//! The doorbell is MHU 0, and the clock is the FPGA's counters at 20 MHz. The registers were
//! checked against QEMU's device models, and the mailbox's also against Zephyr's driver.

use core::arch::naked_asm;
use core::ops::Range;

use moc_board::remoteproc::{BASE, KICKS, RAM};

use super::Pl081;
use crate::{CORES, Chip, Register, Startup};

const IS_REMOTEPROC: bool = cfg!(moc_board = "remoteproc");

// SAFETY: these are the secure addresses of the SSE-200's peripherals and of the FPGA's counters.
// Only the start of core 1 has an effect on memory, and that is done only to a stopped core.
const PERIPHERALS: Register = unsafe { Register::new(0x5000_0000) };

const CPU_IDENTITY: Register = PERIPHERALS.at(0x1_f000);
const INITSVTOR1: Register = PERIPHERALS.at(0x2_1114);
const CPUWAIT: Register = PERIPHERALS.at(0x2_1118);
const CLK1HZ: Register = PERIPHERALS.at(0x30_2010);
const COUNTER: Register = PERIPHERALS.at(0x30_2018);

/// The half of message handling unit 0 that interrupts `core`.
const fn mailbox(core: usize) -> Register {
    PERIPHERALS.at(0x3000 + 0x10 * core)
}
const MAILBOX_SET: usize = 4;
const MAILBOX_CLEAR: usize = 8;
const MAILBOX_LINE: u32 = 6;

/// The half of unit 1 that interrupts core 1, and its orders. The core clears each as it obeys.
/// The chip can hold a core only before its first start, so a stop is an interrupt.
const ORDERS: Register = PERIPHERALS.at(0x4010);
const ORDERS_LINE: u32 = 7;
const STOP: u32 = 1;
const GO: u32 = 2;

/// Core 1 while it is parked. It lies in RAM, since the program memory may be written meanwhile.
#[unsafe(naked)]
#[unsafe(link_section = ".data.moc_parked")]
unsafe extern "C" fn parked() -> ! {
    naked_asm!(
        "ldr r0, ={orders}
    1:  ldr r1, ={unpend}
        movs r2, #{line}
        str r2, [r1]
        ldr r1, [r0]
        cbnz r1, 2f
        wfi
        b 1b
    2:  str r1, [r0, #{clear}]
        cmp r1, #{go}
        bne 1b
        ldr r0, ={vectors}
        ldr r0, [r0]
        ldr r0, [r0, #4]
        dsb
        isb
        bx r0
        .ltorg",
        orders = const ORDERS.address(),
        unpend = const 0xe000_e280_u32,
        line = const 1 << ORDERS_LINE,
        clear = const MAILBOX_CLEAR,
        go = const GO,
        vectors = const INITSVTOR1.address(),
    )
}

/// Timer 0 or 1, which counts down at the rate of [`COUNTER`]. Its first register is its control.
const fn timer(core: usize) -> Register {
    PERIPHERALS.at(0x1000 * core)
}
const TIMER_VALUE: usize = 4;
const TIMER_RELOAD: usize = 8;
const TIMER_INTCLEAR: usize = 12;
const TIMER_ENABLE: u32 = 1;
const TIMER_INTERRUPT_ENABLE: u32 = 1 << 3;
const TIMER0_LINE: u32 = 3;

/// The chip. Core `n` has timer `n` and DMA controller `n`.
#[derive(Debug)]
pub enum An521 {}

// SAFETY: each core reads its own number in `CPU_IDENTITY`.
unsafe impl Chip for An521 {
    type Dma = Pl081;

    const TICKS_PER_SECOND: u32 = 20_000_000;
    const DOORBELLS: usize = if IS_REMOTEPROC { CORES + KICKS.len() } else { CORES };

    #[inline(always)]
    fn core() -> usize {
        CPU_IDENTITY.read() as usize & 1
    }

    fn now() -> u64 {
        // The fine counter wraps every 215 s. The seconds, which started with it, tell how often.
        let roughly = u64::from(CLK1HZ.read()) * u64::from(Self::TICKS_PER_SECOND);
        let ahead = COUNTER.read().wrapping_sub(roughly as u32).cast_signed();
        roughly.saturating_add_signed(ahead.into())
    }

    #[inline(always)]
    fn lines(core: usize) -> u32 {
        1 << MAILBOX_LINE | 1 << TIMER0_LINE << core
    }

    #[inline(always)]
    fn ring(core: usize) {
        #[cfg(moc_board = "remoteproc")]
        if let Some(ring) = KICKS.iter().position(|&kick| kick == core) {
            return super::remoteproc::kick(ring);
        }
        mailbox(core % 2).at(MAILBOX_SET).write(1);
    }

    fn take_ring(core: usize) -> bool {
        let mailbox = mailbox(core % 2);
        let rung = mailbox.read() & 1 != 0;
        if rung {
            mailbox.at(MAILBOX_CLEAR).write(1);
        }
        rung
    }

    fn set_alarm(core: usize, tick: Option<u64>) {
        let timer = timer(core % 2);
        timer.write(0);
        timer.at(TIMER_INTCLEAR).write(1);
        if let Some(tick) = tick {
            let wait = tick.saturating_sub(Self::now()).clamp(1, u32::MAX.into());
            timer.at(TIMER_RELOAD).write(u32::MAX);
            timer.at(TIMER_VALUE).write(wait as u32);
            timer.write(TIMER_ENABLE | TIMER_INTERRUPT_ENABLE);
        }
    }

    #[inline]
    fn must_watch(dma: &Pl081) -> bool {
        dma.is_running()
    }
}

impl Startup for An521 {
    const NAME: &str = if IS_REMOTEPROC { "remoteproc" } else { "an521" };
    const RAM: usize = if IS_REMOTEPROC { BASE + RAM } else { 0x3800_0000 };
    const RAM_LEN: usize = 2 << 20;
    const CORE1_VECTORS: u32 = 0x1020_0000;
    const PROGRAM_MEMORY: Range<u32> = 0x1020_0000..0x1040_0000;
    const PARKING: Option<(u32, unsafe extern "C" fn() -> !)> = Some((ORDERS_LINE, parked));

    fn stop_core1() -> bool {
        let end = Self::now() + moc_board::STOP_SECONDS * u64::from(Self::TICKS_PER_SECOND);
        Self::request_stop(true);
        while Self::is_stopping() && Self::now() < end {}
        let has_stopped = !Self::is_stopping();
        Self::request_stop(false);
        crate::barrier();
        has_stopped
    }

    fn request_stop(is_wanted: bool) {
        ORDERS.at(MAILBOX_CLEAR).write(if is_wanted { GO } else { STOP });
        ORDERS.at(MAILBOX_SET).write(if is_wanted { STOP } else { 0 });
    }

    fn is_stopping() -> bool {
        ORDERS.read() & STOP != 0
    }

    unsafe fn start_core1(vectors: u32) {
        INITSVTOR1.write(vectors);
        ORDERS.at(MAILBOX_SET).write(GO);
    }

    unsafe fn power_on(ranks: usize) {
        CLK1HZ.write(0);
        COUNTER.write(0);
        if ranks > 1 {
            INITSVTOR1.write(Self::CORE1_VECTORS);
            CPUWAIT.write(0);
        }
    }

    unsafe fn claim_dma(core: usize) -> Pl081 {
        // SAFETY: the caller uses no earlier driver again, and the other core has another
        // controller.
        unsafe { Pl081::claim(core) }
    }

    #[cfg(moc_board = "remoteproc")]
    fn show_end(_: u8) {
        super::uart::stop_listening();
    }
}

// Those boards have start-up code of their own.
#[cfg(not(any(moc_board = "linux-an521", moc_board = "remoteproc")))]
crate::start_up!(An521);
