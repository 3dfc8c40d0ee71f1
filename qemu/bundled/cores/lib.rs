//! The product. The first core runs [`supervisor`], and each other one [`worker`].
//! `src/bin` makes those into images, and `tests` runs them in the simulator.
#![no_std]

use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_time::{Delay, Ticker, Timer};
use moc_hal::{Cores, Interrupts};
use moc_kernel::{Config, Rank};
use moc_services::{Error, Event, Message, Node, Services, endpoint};

/// How many cores there are.
pub const CORES: usize = 2;

moc_kernel::config! {
    /// The kernel's settings, for every core.
    pub struct Settings: Services<CORES> { APP_VERSION: 1, ANNEX: 1024 * CORES }
}

/// What a worker publishes.
#[derive(Clone, Message)]
pub struct Status {
    pub level: u16,
}

endpoint! {
    /// Sets a worker's level, and gives the one that it had.
    pub SetLevel: u16 => u16
}

/// Sets the first worker's level and waits until that shows. It resets any core that hangs.
pub async fn supervisor(
    node: Node<impl Config, impl Interrupts>,
    cores: impl Cores,
) -> Result<u16, Error> {
    // Every worker has these names, so the ends say which one they mean.
    let worker = node.with_peer(Rank::new(1));
    let (set_level, mut status) =
        (worker.client::<SetLevel>()?, worker.subscriber::<Status>("status")?);
    let work = async {
        loop {
            // To set a level twice does no harm, so a call that is in doubt is simply repeated.
            match set_level.call_async(&42, Timer::after_millis(100)).await.map_err(Error::from) {
                Err(wrong @ (Error::Unknown | Error::Mismatch { .. })) => return Err(wrong),
                _ => Timer::after_millis(10).await,
            }
            if let Ok(reading) = status.latest()
                && reading.value.level == 42
            {
                return Ok(reading.value.level);
            }
        }
    };
    let (cores, others) = (node.supervisor(cores), (1..CORES as u8).map(Rank::new));
    let mut peers = node.watch().with_heartbeats(Duration::from_millis(200));
    for peer in others.clone() {
        peers = peers.expecting(peer, Duration::from_secs(1));
    }
    let supervise = async {
        loop {
            match peers.next_async(&mut Delay).await {
                Event::Silent { peer } => _ = cores.reset_async(peer, &mut Delay).await,
                // No reset mends settings that differ.
                Event::Failed { peer, fault } => break Err(Error::Failed { peer, fault }),
                _ => {}
            }
        }
    };
    let (Either::First(ended) | Either::Second(ended)) = select(work, supervise).await;
    others.for_each(|peer| _ = cores.stop(peer));
    ended
}

/// Answers calls, publishes its status, and shows that it is alive.
pub async fn worker(node: Node<impl Config, impl Interrupts>) -> Result<(), Error> {
    let (calls, status) = (node.server::<SetLevel>()?, node.publisher::<Status>("status")?);
    let (mut level, mut ticker) = (0, Ticker::every(embassy_time::Duration::from_millis(10)));
    loop {
        match select(ticker.next(), calls.next_async()).await {
            Either::First(()) => node.beat(),
            Either::Second((wanted, caller)) => {
                caller.reply(&core::mem::replace(&mut level, wanted))
            }
        }
        status.publish(&Status { level })?;
    }
}
