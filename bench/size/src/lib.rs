//! The least port for two RISC-V harts, and an entry point with no runtime around it.
#![no_std]

use core::arch::asm;

use moc_hal::{Clock, Deadline, Doorbell, Mask};

const DOORBELLS: *mut u32 = 0x200_0000 as _;
const TIME: *const u32 = 0x200_bff8 as _;

/// The preset of the images that are measured with two.
#[cfg(feature = "packet")]
pub type Preset = moc_kernel::Packet<2>;
#[cfg(not(feature = "packet"))]
pub type Preset = moc_kernel::Standard<2>;

pub struct Port;

#[inline(always)]
pub fn hart() -> usize {
    let hart;
    // SAFETY: reading the hart's number has no effect.
    unsafe { asm!("csrr {}, mhartid", out(reg) hart, options(pure, nomem, nostack)) };
    hart
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        // SAFETY: it is the peer's software interrupt register.
        unsafe { DOORBELLS.add(peer).write_volatile(1) };
    }

    /// A periodic tick is taken to end the sleep for deadlines.
    fn sleep(&self, _: Deadline) {
        // SAFETY: it is this hart's software interrupt register.
        unsafe {
            asm!("wfi");
            DOORBELLS.add(hart()).write_volatile(0);
        }
    }
}

// SAFETY: each hart has an image of its own, and this masks its interrupts.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let status: usize;
        // SAFETY: masking is sound, and the second block puts back what the first found.
        unsafe {
            asm!("csrrci {}, mstatus, 8", out(reg) status);
            let result = run();
            asm!("csrs mstatus, {}", in(reg) status & 8);
            result
        }
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        loop {
            // SAFETY: reading the time has no effect.
            let half = |index| unsafe { TIME.add(index).read_volatile() };
            let (high, low) = (half(1), half(0));
            if half(1) == high {
                return u64::from(high) << 32 | u64::from(low);
            }
        }
    }

    fn ticks_per_second(&self) -> u32 {
        10_000_000
    }
}

/// Makes `$run` the program of one of two ranks with `$config`. The tool finds the memory by the
/// statics' names.
#[macro_export]
macro_rules! entry {
    ($config:ty, $run:ident) => {
        type World = moc_kernel::Communicator<$config, moc_hal::SharedRam<$crate::Port>>;

        #[unsafe(no_mangle)]
        static mut SHARED: core::mem::MaybeUninit<[u8; moc_kernel::shared_bytes::<$config>(2)]> =
            core::mem::MaybeUninit::uninit();
        #[unsafe(no_mangle)]
        static mut KERNEL: core::mem::MaybeUninit<
            moc_kernel::Kernel<$config, moc_hal::SharedRam<$crate::Port>>,
        > = core::mem::MaybeUninit::uninit();
        #[unsafe(no_mangle)]
        static mut WORLD: core::mem::MaybeUninit<World> = core::mem::MaybeUninit::uninit();

        #[unsafe(no_mangle)]
        extern "C" fn _start(shared: *mut u8, ram: *const u8, ram_len: usize) -> bool {
            use core::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};
            let (kernel, world) = (&raw mut KERNEL, &raw mut WORLD);
            let shared = slice_from_raw_parts_mut(shared, moc_kernel::shared_bytes::<$config>(2));
            // SAFETY: the image is only measured. A real one would pass its `SHARED` and its RAM.
            unsafe {
                let hal = moc_hal::SharedRam::new(shared, $crate::hart() as u8, 2, $crate::Port);
                let started = moc_kernel::Kernel::start(
                    &mut *kernel,
                    hal.lending(slice_from_raw_parts(ram, ram_len)),
                );
                core::hint::black_box(&raw mut SHARED);
                started.is_ok_and(|started| {
                    $run(core::hint::black_box((*world).write(started))).is_ok()
                })
            }
        }

        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
            loop {}
        }
    };
}
