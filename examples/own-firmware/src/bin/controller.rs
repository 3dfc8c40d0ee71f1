//! Core 0: starts the other core, and asks it for samples.
#![no_std]
#![no_main]

use core::time::Duration;

use moc_kernel::Error;
use own_firmware::{MEASURE, MOST_SAMPLES, SAMPLES, SENSOR};

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: these registers give core 1 its vector table, as in `memory.x`, and let it run.
    unsafe {
        (0x5002_1114 as *mut u32).write_volatile(0x1010_0000);
        (0x5002_1118 as *mut u32).write_volatile(0);
    }
    control().unwrap_or_else(|error| panic!("{error}"));
    semihosting::process::exit(0)
}

fn control() -> Result<(), Error> {
    let world = own_firmware::start();
    let mut samples = [0u16; MOST_SAMPLES];
    for count in [1, 100, MOST_SAMPLES] {
        // Other work, during which the sensor sleeps.
        let pause = world.kernel().after(Duration::from_millis(20));
        while !pause.has_passed(world.kernel().hal()) {
            cortex_m::asm::wfi();
        }
        let deadline = world.kernel().after(Duration::from_secs(10));
        world.send(SENSOR, MEASURE, &[count as u32], deadline)?;
        let status = world.receive(SENSOR, SAMPLES, &mut samples, deadline)?;
        let sum: usize = samples[..status.count::<u16>()].iter().map(|&x| usize::from(x)).sum();
        assert_eq!(sum, count * (count + 1) / 2);
        semihosting::println!("a ramp of {count} from the sensor adds up to {sum}");
    }
    Ok(())
}
