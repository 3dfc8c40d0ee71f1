//! The same as `blocking`, with futures.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use moc_kernel::{Any, Error, Rank, Tag};

moc_size::entry!(moc_size::Preset, run);

fn run(world: &World) -> Result<(), Error> {
    let (peer, tag) = black_box((Rank::new(0), Tag::new(0)));
    let buffer: &mut [u8] = black_box(&mut []);
    let mut task = pin!(async {
        world.send_async(peer, tag, buffer).await?;
        black_box(world.receive_async(peer, tag, buffer).await?);
        black_box(world.receive_async(Any, Any, buffer).await?);
        Ok(())
    });
    loop {
        let mut context = Context::from_waker(black_box(Waker::noop()));
        if let Poll::Ready(result) = task.as_mut().poll(&mut context) {
            return result;
        }
    }
}
