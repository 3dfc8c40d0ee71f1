//! Core 1: sleeps until it is asked for samples. Its signal is a ramp.
#![no_std]
#![no_main]

use core::convert::Infallible;

use moc_kernel::{Deadline, Error};
use own_firmware::{CONTROLLER, MEASURE, MOST_SAMPLES, SAMPLES};

#[cortex_m_rt::entry]
fn main() -> ! {
    let Err(error) = serve();
    panic!("{error}")
}

fn serve() -> Result<Infallible, Error> {
    let world = own_firmware::start();
    let (mut count, mut samples) = ([0u32], [0u16; MOST_SAMPLES]);
    loop {
        world.receive(CONTROLLER, MEASURE, &mut count, Deadline::NEVER)?;
        let samples = &mut samples[..MOST_SAMPLES.min(count[0] as usize)];
        samples.iter_mut().zip(1..).for_each(|(sample, level)| *sample = level);
        world.send(CONTROLLER, SAMPLES, samples, Deadline::NEVER)?;
    }
}
