//! Core 1: sleeps in a future until it is asked for samples. Its signal is a ramp.
#![no_std]
#![no_main]

use core::convert::Infallible;
use core::future::poll_fn;
use core::pin::pin;

use embassy_executor::Spawner;
use moc_kernel::Error;
use own_firmware::{CONTROLLER, MEASURE, MOST_SAMPLES, SAMPLES};

#[embassy_executor::main]
async fn main(_spawner: Spawner) {
    let Err(error) = serve().await;
    panic!("{error}")
}

async fn serve() -> Result<Infallible, Error> {
    let world = own_firmware::start();
    let (mut count, mut samples) = ([0u32], [0u16; MOST_SAMPLES]);
    loop {
        let (request, polls) =
            count_polls(world.receive_async(CONTROLLER, MEASURE, &mut count)).await;
        request?;
        assert!(polls < 20, "{polls} polls: the core did not sleep until it was rung");
        let samples = &mut samples[..MOST_SAMPLES.min(count[0] as usize)];
        samples.iter_mut().zip(1..).for_each(|(sample, level)| *sample = level);
        world.send_async(CONTROLLER, SAMPLES, samples).await?;
    }
}

/// Awaits `future`, and says how often it was polled.
async fn count_polls<T>(future: impl Future<Output = T>) -> (T, u32) {
    let (mut future, mut polls) = (pin!(future), 0);
    poll_fn(|task| {
        polls += 1;
        future.as_mut().poll(task).map(|output| (output, polls))
    })
    .await
}
