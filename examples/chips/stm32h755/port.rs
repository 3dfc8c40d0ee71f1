//! The STM32H755's port. A core rings by taking and freeing the hardware semaphore that has its
//! rank's number. Nobody else takes that one, so a ring never has to wait for it.
//!
//! The Cortex-M7 is rank 0, and the shared memory is SRAM4.
//!
//! The example is for the NUCLEO-H755ZI-Q, with both cores booting at reset from their own flash
//! banks. **It selects that board's power supply, the SMPS alone. The wrong supply stops the
//! chip**, so for another board first change `SUPPLY` in `cm7/main.rs`.
//!
//! ```sh
//! cd examples/chips/stm32h755
//! cargo build --release --features cm4,conformance
//! cargo build --release --features cm7,conformance
//! cd ../target/thumbv7em-none-eabihf/release
//! probe-rs download --chip STM32H755ZITx stm32h755-cm4
//! probe-rs run --chip STM32H755ZITx stm32h755-cm7
//! ```
//!
//! | hazard | what the example does |
//! |---|---|
//! | The M7's data cache | It is on, and the MPU keeps SRAM4 out of it, so there is no cache maintenance. The MPU also closes `0x6000_0000` to `0xdfff_ffff` to speculative reads: open what you use of external memory. |
//! | RAM with ECC | Once the supply has settled, each core writes all of its own RAM in whole words, and the M7 writes SRAM4. |
//! | Boot order | The M4 waits until the M7 has set the clocks and taken semaphore 2. Only then does it read the HAL's hand-over in SRAM4, which may be stale until then. |
//! | A ring that blocks or is lost | Each core takes and frees a semaphore of its own, and the other has the interrupt for its being freed. If it was left taken, the next ring frees it. |
//! | One core resets alone | It resets the chip, since `embassy-stm32` hands the clocks over only once. |
//!
//! Leave semaphores 0 to 2 alone, and do not create `embassy_stm32::hsem::HardwareSemaphore`, which
//! resets them all. The HAL's clocks are TIM5 on the M7 and TIM2 on the M4. Its critical sections
//! hold off only their own core, so do not let both cores set up peripherals at the same time.
//!
//! # Sources
//!
//! ST's sources here are its CMSIS device package 1.10.7, its HAL driver 1.11, and STM32CubeH7's
//! template `BootCM4_CM7` for the NUCLEO-H745ZI-Q. The chip's reference manual, RM0399, and its
//! errata sheet were not consulted.
//!
//! | fact | checked against |
//! |---|---|
//! | the addresses of the memories, HSEM, RCC and PWR; the offsets and bits that are used; interrupts 125 and 126; core IDs 3 and 1 | `stm32h755xx.h` |
//! | taking and freeing a semaphore, and enabling and clearing its interrupt | `stm32h7xx_hal_hsem.c` |
//! | a core may take a semaphore that it holds already | `LL_HSEM_2StepLock` in `stm32h7xx_ll_hsem.h` |
//! | each core turns the semaphores' clock on for itself, at the same address | both cores' `main.c` in the template; `__HAL_RCC_HSEM_CLK_ENABLE`; the enable registers for each core in `stm32h755xx.h` |
//! | either core's software reset is a system reset | the reset flags in `stm32h7xx_hal_rcc.h`; `stm32h7xx_hal_cortex.c` |
//! | the bits of each supply, and choosing it before any RAM is written | `stm32h7xx_hal_pwr_ex.h`; `ExitRun0Mode` and `startup_stm32h755xx.s`; for the board's supply, Zephyr's configuration of it |
//! | voltage scale 1, since scale 0 needs the LDO | `stm32h7xx_hal_pwr_ex.c`; the template |
//! | the 64 MHz internal clock, with no flash wait state | `stm32h7xx_ll_utils.c`, against the source of `embassy-stm32` 0.6.0 |
//! | the MPU's closed region, and setting the MPU before the caches | `MPU_Config` in the template; CMSIS's `MPU_RASR` definitions |
//! | a semaphore as the signal to boot; initialising ECC | the template, whose M4 waits in Stop mode where this one polls; Zephyr's `stm32h7x/soc_m7.c` and `soc_m4.c` |
//! | the hand-over | the source of `embassy-stm32` 0.6.0 |

use core::mem::MaybeUninit;

use common::Core;
use embassy_stm32::pac::{HSEM, RCC};
use embassy_stm32::{SharedData, interrupt};

use crate::RANK;

const PEER: usize = 1 - RANK;
/// The semaphores know the M7 and the M4 by these numbers.
const CORE_ID: u8 = [3, 1][RANK];
/// The M7 takes this semaphore for good once the chip is set up. Unlike a flag in RAM, it is sure
/// to be free after a reset of the chip.
pub const READY: usize = 2;

pub static CORE: Core = Core {
    rank: RANK as u8,
    line: [interrupt::HSEM1, interrupt::HSEM2][RANK] as u16,
    listen: || HSEM.ier(RANK).modify(|enabled| enabled.set_ise(PEER, true)),
    ring,
    wait: common::wait_for_interrupt,
};

/// If this core holds it already, as when a handler cuts in, the first write has no effect and the
/// second still rings.
fn ring() {
    set_held(RANK, true);
    set_held(RANK, false);
}

/// Each image binds its own line to this.
pub fn on_interrupt() {
    HSEM.icr(RANK).write(|clear| clear.set_isc(PEER, true));
    // Reading back makes the write land before the kernel looks at shared memory.
    HSEM.isr(RANK).read();
    common::on_ring();
}

/// Each core turns the clock on for itself. The HAL's driver would also reset the semaphores.
pub fn enable_semaphores() {
    RCC.ahb4enr().modify(|clocks| clocks.set_hsemen(true));
    // The clock takes a moment to start.
    RCC.ahb4enr().read();
}

pub fn set_held(semaphore: usize, is_held: bool) {
    HSEM.r(semaphore).write(|state| {
        state.set_coreid(CORE_ID);
        state.set_lock(is_held);
    });
}

pub fn is_held(semaphore: usize) -> bool {
    HSEM.r(semaphore).read().lock()
}

/// Where the M7's HAL tells the M4's how the clocks are set.
pub fn handover() -> &'static MaybeUninit<SharedData> {
    const { assert!(size_of::<SharedData>() <= 1024, "enlarge HANDOVER in shared.x") };
    unsafe extern "Rust" {
        static _handover: MaybeUninit<SharedData>;
    }
    // SAFETY: `shared.x` keeps the room, and the type is made to be shared between the cores.
    unsafe { &_handover }
}
