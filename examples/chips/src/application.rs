//! Rank 0 sends a block of readings every 10 ms. Rank 1 answers with their running totals, which
//! rank 0 checks. In between, both cores sleep.

use embassy_executor::Spawner;
use embassy_time::{Duration, Ticker, with_timeout};
use moc_kernel::{Rank, Tag};

use crate::{World, console};

const METER: Rank = Rank::new(0);
const ADDER: Rank = Rank::new(1);
const READINGS: Tag = Tag::new(1);
const TOTALS: Tag = Tag::new(2);

const BLOCKS: usize = 20;
const LONGEST: usize = 1000;

pub fn spawn(spawner: Spawner, world: &'static World) {
    if world.rank() == METER {
        spawner.spawn(meter(world).unwrap());
    } else {
        spawner.spawn(adder(world).unwrap());
    }
}

#[embassy_executor::task]
async fn meter(world: &'static World) {
    let (mut block, mut ticker) = ([0u32; LONGEST], Ticker::every(Duration::from_millis(10)));
    for count in (0..BLOCKS).map(|round| 1 + round * (LONGEST - 1) / (BLOCKS - 1)) {
        ticker.next().await;
        let block = &mut block[..count];
        block.iter_mut().zip(0..).for_each(|(reading, index)| *reading = 2 * index + 1);
        let exchange = async {
            world.send_async(ADDER, READINGS, block).await?;
            world.receive_async(ADDER, TOTALS, block).await
        };
        let answer = with_timeout(Duration::from_secs(1), exchange).await;
        let status = answer.expect("the other core does not answer: is its image loaded?").unwrap();
        assert_eq!(status.count::<u32>(), count);
        // Odd numbers add up to squares.
        assert!(block.iter().zip(1..).all(|(&total, root)| total == root * root));
    }
    console::say(format_args!("all {BLOCKS} blocks came back right"));
    console::exit(0)
}

#[embassy_executor::task]
async fn adder(world: &'static World) {
    let mut block = [0u32; LONGEST];
    loop {
        let status = world.receive_async(METER, READINGS, &mut block).await.unwrap();
        let (block, mut total) = (&mut block[..status.count::<u32>()], 0u32);
        for reading in block.iter_mut() {
            total = total.wrapping_add(*reading);
            *reading = total;
        }
        world.send_async(METER, TOTALS, block).await.unwrap();
    }
}
