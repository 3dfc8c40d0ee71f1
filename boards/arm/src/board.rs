//! The runtime's view of a Cortex-M chip: one image for each core, laid out by `moc.x`.

use core::arch::naked_asm;
use core::marker::PhantomData;
use core::ops::Range;
use core::time::Duration;

use cortex_m_rt as _;
use moc_board::{Board, Needs, Trap, console, linked, waiting};
use moc_hal::{CoreError, Deadline};

use crate::cpu::{self, Masked};
use crate::waiting::ThisCore;
use crate::{CORES, Chip, Layout, Port, fault};

/// Words that start-up leaves alone, and that are noise at power-on.
#[repr(C)]
struct Lasting {
    /// [`REBOOTING`] from a reboot until the start-up that follows it.
    reason: u32,
    boot_count: u32,
    /// For rank 1, the vector table of its program, or 0 while that is not whole. Rank 0 keeps it.
    vectors: u32,
}

const REBOOTING: u32 = 0x6d6f_6321;
const HARD_FAULT: u32 = 3;

unsafe extern "C" {
    static mut _moc_lasting: Lasting;
    fn Reset() -> !;
}

/// What one board adds to the shared start-up code.
pub trait Startup: Chip {
    /// See [`Board::NAME`].
    const NAME: &str;
    /// The start of rank 0's RAM, as in `board.x`. Rank 1's follows it.
    const RAM: usize;
    /// The length of one rank's RAM, as in `board.x`.
    const RAM_LEN: usize;
    /// The vector table of the program that rank 1 has at power-on, as in `board.x`.
    const CORE1_VECTORS: u32;
    /// Where a program for rank 1 is loaded, as in `board.x`.
    const PROGRAM_MEMORY: Range<u32>;
    /// For a chip that cannot reset core 1: the interrupt line that asks it to stop, and code that
    /// then waits for [`start_core1`](Self::start_core1), with no stack and outside the program memory.
    const PARKING: Option<(u32, unsafe extern "C" fn() -> !)> = None;

    /// Where the windows are. Each rank's RAM starts with its own, as in `moc.x`, and the rest is lent.
    #[inline(always)]
    fn layout(window_len: usize) -> Layout {
        let windows = [Self::RAM, Self::RAM + Self::RAM_LEN];
        let regions = windows.map(|window| (window + window_len, Self::RAM_LEN - window_len));
        Layout { windows, window_len, regions }
    }

    /// Stops core 1, and says whether it has.
    fn stop_core1() -> bool;

    /// See [`Board::request_stop`].
    fn request_stop(is_wanted: bool) {
        let _ = is_wanted;
    }

    /// See [`Board::is_stopping`].
    fn is_stopping() -> bool {
        false
    }

    /// # Safety
    ///
    /// Core 1 is stopped, and that is the vector table of a program for it.
    unsafe fn start_core1(vectors: u32);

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
    fn window(rank: usize) -> usize {
        C::layout(0).windows[rank % CORES]
    }

    /// Has the next [`before_statics`](Self::before_statics) count as a reboot, not as power-on.
    pub fn count_as_reboot() {
        // SAFETY: `moc.x` keeps the word for this, and no reference covers it.
        unsafe { (&raw mut _moc_lasting.reason).write_volatile(REBOOTING) }
    }

    /// Every image of a run has a window of the same length, and these words after it.
    fn lasting_of_core1() -> *mut Lasting {
        (&raw mut _moc_lasting).wrapping_byte_add(C::RAM_LEN)
    }

    /// On core 1 of a chip that has [`Startup::PARKING`], leaves the program for that.
    fn park() {
        if let (Some((line, wait)), 1) = (C::PARKING, linked::rank()) {
            cpu::mask();
            cpu::disable(u32::MAX);
            cpu::enable(1 << line);
            // A handler that has faulted is still active, and would keep the next boot's from running.
            let active = cpu::active();
            let is_nested = active != 0 && fault::exception_number() == HARD_FAULT;
            // SAFETY: nothing of this boot runs again.
            unsafe { leave_for(wait, if is_nested { 16 + active.trailing_zeros() } else { 0 }) }
        }
    }

    /// Counts this boot, voids the last one's window, and at power-on sets the chip up.
    ///
    /// # Safety
    ///
    /// Only the reset code calls it.
    pub unsafe fn before_statics() {
        // SAFETY: no Rust static is used, and no kernel runs as this rank. Unmasking can run
        // only the request to stop, whose handler uses no static either.
        unsafe {
            fault::mark_stack();
            let lasting = &raw mut _moc_lasting;
            let Lasting { reason, boot_count, .. } = lasting.read_volatile();
            let boot_count = if reason == REBOOTING { boot_count.wrapping_add(1) } else { 0 };
            (&raw mut (*lasting).reason).write_volatile(0);
            (&raw mut (*lasting).boot_count).write_volatile(boot_count);
            moc_hal::void_incarnation(Self::window(linked::rank()));
            if reason != REBOOTING && linked::rank() == 0 {
                let other = Lasting { reason: 0, boot_count: 0, vectors: C::CORE1_VECTORS };
                Self::lasting_of_core1().write_volatile(other);
                C::power_on(linked::ranks());
            }
            if let (Some((line, _)), 1) = (C::PARKING, linked::rank()) {
                cpu::unpend(1 << line);
                cpu::enable(1 << line);
            }
            cpu::unmask();
        }
    }

    /// Handles every interrupt, and each exception that has no handler of its own.
    pub fn on_exception() {
        let _masked = Masked::new();
        let number = fault::exception_number();
        if C::PARKING.is_some_and(|(line, _)| number == 16 + line) {
            Self::park();
        }
        match number.checked_sub(16).and_then(|line| C::lines(C::core()).checked_shr(line)) {
            Some(lines) if lines & 1 != 0 => waiting::on_interrupt::<ThisCore<C>>(),
            _ => fault::fail(Trap {
                what: "an exception that has no handler",
                pc: 0,
                status: number,
                address: 0,
            }),
        }
    }
}

/// Runs `code` in thread mode, from there or from a handler. `outer` is the exception that this handler has
/// interrupted, or 0.
#[unsafe(naked)]
unsafe extern "C" fn leave_for(code: unsafe extern "C" fn() -> !, outer: u32) -> ! {
    // Only a return from the exception leaves a handler, so this makes a frame to return to. One to the
    // outer handler comes back here, with the same code and no outer one.
    naked_asm!(
        "2:  mrs r2, ipsr
        cmp r2, #0
        bne 1f
        bx r0
    1:  ldr r2, =_stack_start - 32
        mov sp, r2
        str r0, [sp]
        movs r2, #0
        str r2, [sp, #4]
        ldr r3, ={to_thread_mode}
        cmp r1, #0
        beq 3f
        ldr r0, =2b + 1
        subs r3, #8
    3:  subs r0, #1
        str r0, [sp, #24]
        ldr r0, ={thumb_state}
        adds r0, r1
        str r0, [sp, #28]
        bx r3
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

    unsafe fn start(Needs { window_bytes: window_len, .. }: Needs) -> Port<C> {
        let layout = C::layout(window_len);
        // SAFETY: the board keeps that memory for the windows, and the caller comes here once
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
        Self::park();
        fault::halt()
    }

    fn reboot() -> ! {
        cpu::mask();
        Self::set_timer(None);
        cpu::disable(u32::MAX);
        // SAFETY: nothing of this boot runs again: the reset code takes a fresh stack and
        // initialises every static.
        unsafe {
            C::claim_dma(C::core());
            Self::count_as_reboot();
            leave_for(Reset, 0)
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
        // SAFETY: the caller has left every `mask` since the one that this undoes.
        unsafe { cpu::unmask() }
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        waiting::set_timer::<ThisCore<C>>(timer, C::TICKS_PER_SECOND);
    }

    fn idle(deadline: Deadline) {
        waiting::idle::<ThisCore<C>>(deadline);
    }

    fn wake() {
        waiting::wake::<ThisCore<C>>();
    }

    fn program_memory(_: usize) -> Option<Range<u32>> {
        Some(C::PROGRAM_MEMORY)
    }

    fn stop_core(_: usize) -> Result<(), CoreError> {
        if !C::stop_core1() {
            return Err(CoreError::Unresponsive);
        }
        // The next boot would not know that it is set, and so never lower it.
        C::set_alarm(1, None);
        // SAFETY: core 1 has stopped, and takes its DMA and starts its kernel anew if it runs again.
        unsafe {
            C::claim_dma(1);
            moc_hal::void_incarnation(Self::window(1));
        }
        Ok(())
    }

    fn request_stop(_: usize, is_wanted: bool) {
        C::request_stop(is_wanted);
    }

    fn is_stopping(_: usize) -> bool {
        C::is_stopping()
    }

    unsafe fn load_core(_: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        // SAFETY: the caller's bytes lie in the stopped core's program memory, and both cores see
        // that memory at the same address.
        unsafe {
            (&raw mut (*Self::lasting_of_core1()).vectors).write_volatile(0);
            (address as *mut u8).copy_from(bytes.as_ptr(), bytes.len());
        }
        Ok(())
    }

    unsafe fn start_core(_: usize, entry: Option<u32>) -> Result<(), CoreError> {
        let lasting = Self::lasting_of_core1();
        // SAFETY: the caller has stopped core 1, so nothing else uses those words.
        unsafe {
            let Lasting { boot_count, vectors, .. } = lasting.read_volatile();
            // No core can use a table that is not aligned, and this one may have to read it.
            let vectors = Some(entry.unwrap_or(vectors)).filter(|&at| at != 0 && at % 128 == 0);
            let vectors = vectors.ok_or(CoreError::NoProgram)?;
            lasting.write_volatile(Lasting { reason: REBOOTING, boot_count, vectors });
            cpu::barrier();
            C::start_core1(vectors);
        }
        Ok(())
    }
}
