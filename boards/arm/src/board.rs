//! The runtime's view of a Cortex-M chip: one image for each core, laid out by `moc.x`.

use core::arch::naked_asm;
use core::marker::PhantomData;
use core::time::Duration;

use cortex_m_rt as _;
use moc_board::{Board, Needs, console, linked, waiting};

use crate::cpu::{self, Masked};
use crate::waiting::ThisCore;
use crate::{CORES, Chip, Layout, Port, fault};

/// Words that start-up leaves alone, and that are noise at power-on.
#[repr(C)]
struct Lasting {
    /// [`REBOOTING`] from a reboot until the start-up that follows it.
    reason: u32,
    boot_count: u32,
}

const REBOOTING: u32 = 0x6d6f_6321;

unsafe extern "C" {
    static mut _moc_lasting: Lasting;
}

/// What one board adds to the shared start-up code.
pub trait Startup: Chip {
    /// See [`Board::NAME`].
    const NAME: &str;
    /// The start of rank 0's RAM, as in `board.x`. Rank 1's follows it.
    const RAM: usize;
    /// The length of one rank's RAM, as in `board.x`.
    const RAM_LEN: usize;

    /// Readies the chip, and starts core 1 if there are two `ranks`.
    ///
    /// # Safety
    ///
    /// Called once after the chip's reset, on core 0. It must use no static.
    unsafe fn power_on(ranks: usize);

    /// Stops whatever the DMA channels of `core` are doing, and takes them.
    ///
    /// # Safety
    ///
    /// No driver that an earlier call gave is used again.
    unsafe fn claim_dma(core: usize) -> Self::Dma;

    /// Shows that this rank has ended, to somebody who has no debugger.
    fn show_end(status: u8) {
        let _ = status;
    }
}

/// Defines the hooks of `cortex-m-rt` for a chip that is [`Startup`].
#[macro_export]
macro_rules! start_up {
    ($chip:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn __pre_init() {
            // SAFETY: the reset code calls this, before it initialises the statics.
            unsafe { $crate::Arm::<$chip>::before_statics() }
        }

        #[unsafe(no_mangle)]
        extern "C" fn DefaultHandler() {
            $crate::Arm::<$chip>::on_exception();
        }
    };
}

/// The [`Board`] made of chip `C`.
#[derive(Debug)]
pub struct Arm<C>(PhantomData<C>);

impl<C: Startup> Arm<C> {
    fn ram(rank: usize) -> usize {
        C::RAM + rank * C::RAM_LEN
    }

    /// # Safety
    ///
    /// Only the reset code calls it.
    #[doc(hidden)]
    pub unsafe fn before_statics() {
        // SAFETY: no Rust static is used, and no kernel runs as this rank, whose RAM starts with
        // its window. Every interrupt line is disabled, so unmasking runs nothing yet.
        unsafe {
            fault::mark_stack();
            let lasting = &raw mut _moc_lasting;
            let Lasting { reason, boot_count } = lasting.read_volatile();
            let boot_count = if reason == REBOOTING { boot_count.wrapping_add(1) } else { 0 };
            lasting.write_volatile(Lasting { reason: 0, boot_count });
            moc_hal::void_incarnation(Self::ram(linked::rank()));
            if reason != REBOOTING && linked::rank() == 0 {
                C::power_on(linked::ranks());
            }
            cpu::unmask();
        }
    }

    #[doc(hidden)]
    pub fn on_exception() {
        let _masked = Masked::new();
        let number = fault::exception_number();
        match number.checked_sub(16).and_then(|line| C::lines(C::core()).checked_shr(line)) {
            Some(lines) if lines & 1 != 0 => waiting::on_interrupt::<ThisCore<C>>(),
            _ => fault::fail(format_args!("took exception {number}, which has no handler")),
        }
    }
}

/// Runs the reset code in thread mode, from there or from a handler.
#[unsafe(naked)]
unsafe extern "C" fn restart() -> ! {
    // Only a return from the exception leaves a handler, so this makes a frame to return to.
    naked_asm!(
        "ldr r0, =Reset
        mrs r1, ipsr
        cmp r1, #0
        bne 1f
        bx r0
    1:  ldr r1, =_stack_start - 32
        mov sp, r1
        subs r0, #1
        str r0, [sp, #24]
        ldr r0, ={thumb_state}
        str r0, [sp, #28]
        ldr r0, ={to_thread_mode}
        bx r0
        .ltorg",
        thumb_state = const 1 << 24,
        to_thread_mode = const 0xffff_fff9_u32,
    )
}

// SAFETY: one core runs the image, and `mask` sets its PRIMASK.
unsafe impl<C: Startup> Board for Arm<C> {
    type Hal = Port<C>;

    const NAME: &str = C::NAME;
    const MOST_RANKS: usize = CORES;

    fn rank() -> usize {
        linked::rank()
    }

    fn ranks() -> usize {
        linked::ranks()
    }

    fn arguments() -> &'static [u8] {
        linked::arguments()
    }

    unsafe fn start(Needs { window_bytes: window_len, .. }: Needs) -> Port<C> {
        let windows = [0, 1].map(Self::ram);
        let regions = windows.map(|window| (window + window_len, C::RAM_LEN - window_len));
        let layout = Layout { windows, window_len, regions };
        // SAFETY: `moc.x` starts each rank's RAM with its window, and the caller comes here once
        // for each boot. `reboot` stops the DMA, and `before_statics` voids the incarnation.
        unsafe { Port::new(Self::rank(), Self::ranks(), layout).with_dma(C::claim_dma(C::core())) }
    }

    fn report(record: &[u8]) {
        fault::check_stack();
        console::write(record);
    }

    fn read_input(into: &mut [u8]) -> usize {
        console::read(into)
    }

    fn halt(status: u8) -> ! {
        C::show_end(status);
        fault::halt()
    }

    fn reboot() -> ! {
        cpu::mask();
        Self::set_timer(None);
        cpu::DISABLE.write(u32::MAX);
        // SAFETY: nothing of this boot runs again: the reset code takes a fresh stack and
        // initialises every static.
        unsafe {
            C::claim_dma(C::core());
            (&raw mut _moc_lasting.reason).write_volatile(REBOOTING);
            restart()
        }
    }

    fn boot_count() -> u32 {
        // SAFETY: only start-up writes it.
        unsafe { (&raw const _moc_lasting.boot_count).read_volatile() }
    }

    #[inline]
    fn mask() -> bool {
        cpu::mask()
    }

    #[inline]
    unsafe fn unmask() {
        // SAFETY: the caller's promise.
        unsafe { cpu::unmask() }
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        waiting::set_timer::<ThisCore<C>>(timer, C::TICKS_PER_SECOND);
    }

    fn idle() {
        waiting::idle::<ThisCore<C>>();
    }

    fn wake() {
        waiting::wake::<ThisCore<C>>();
    }
}
