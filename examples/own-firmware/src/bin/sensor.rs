//! Core 1: sleeps in a future until it is asked for samples. Its signal is a ramp.
#![no_std]
#![no_main]

use core::convert::Infallible;

use moc_kernel::Error;
use own_firmware::{CONTROLLER, MEASURE, MOST_SAMPLES, SAMPLES, block_on};

#[cortex_m_rt::entry]
fn main() -> ! {
    let Err(error) = serve();
    panic!("{error}")
}

fn serve() -> Result<Infallible, Error> {
    let world = own_firmware::start();
    let (mut count, mut samples) = ([0u32], [0u16; MOST_SAMPLES]);
    loop {
        let (request, polls) = block_on(world.receive_async(CONTROLLER, MEASURE, &mut count));
        request?;
        assert!(polls < 20, "{polls} polls: the core did not sleep until it was rung");
        let samples = &mut samples[..MOST_SAMPLES.min(count[0] as usize)];
        samples.iter_mut().zip(1..).for_each(|(sample, level)| *sample = level);
        block_on(world.send_async(CONTROLLER, SAMPLES, samples)).0?;
    }
}
