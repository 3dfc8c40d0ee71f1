//! A supervisor's calls as futures, during which the core's other tasks run.

use embassy_futures::yield_now;
use embedded_hal_async::delay::DelayNs;
use moc_hal::{CoreError, Cores};
use moc_kernel::Rank;

use super::{Loader, SpawnError, Supervisor};

/// In microseconds: how long a core has to stop, and the first and the longest pause between two looks.
const LONGEST_WAIT: u32 = 2_000_000;
const FIRST_PAUSE: u32 = 50;
const LONGEST_PAUSE: u32 = 10_000;

/// The bytes of an image that are checked or copied in one poll.
const STEP: usize = 1024;

/// A core that has been asked to stop. If it has by the time that this is dropped, its peers are told.
struct Request<'a, P: Cores>(&'a Supervisor<P>, Rank);

impl<P: Cores> Drop for Request<'_, P> {
    fn drop(&mut self) {
        let Self(supervisor, rank) = *self;
        if supervisor.cores.is_stopping(rank.index()) {
            supervisor.cores.request_stop(rank.index(), false);
        } else {
            let _ = supervisor.stop(rank);
        }
    }
}

impl<P: Cores> Supervisor<P> {
    /// [`stop`](Self::stop) as a future, with a timer of the executor's such as `embassy_time::Delay`. If
    /// it is dropped, the core is as it was, or parked.
    pub async fn stop_async(&self, rank: Rank, delay: &mut impl DelayNs) -> Result<(), SpawnError> {
        self.cores.request_stop(rank.index(), true);
        let (request, mut pause, mut waited) = (Request(self, rank), FIRST_PAUSE, 0);
        while self.cores.is_stopping(rank.index()) {
            if waited >= LONGEST_WAIT {
                return Err(CoreError::Unresponsive.into());
            }
            delay.delay_us(pause).await;
            (waited, pause) = (waited + pause, LONGEST_PAUSE.min(2 * pause));
        }
        core::mem::forget(request);
        self.stop(rank)
    }

    /// [`reset`](Self::reset) as such a future.
    pub async fn reset_async(
        &self,
        rank: Rank,
        delay: &mut impl DelayNs,
    ) -> Result<(), SpawnError> {
        self.stop_async(rank, delay).await?;
        // SAFETY: it has just been parked, and keeps its program.
        Ok(unsafe { self.cores.start(rank.index(), None) }?)
    }

    /// [`spawn`](Self::spawn) as such a future.
    pub async fn spawn_async(
        &self,
        rank: Rank,
        image: &[u8],
        delay: &mut impl DelayNs,
    ) -> Result<(), SpawnError> {
        for is_trial in [true, false] {
            if !is_trial {
                self.stop_async(rank, delay).await?;
            }
            let mut loader = Loader { is_trial, ..self.load(rank) };
            for part in image.chunks(STEP) {
                loader.write(part)?;
                yield_now().await;
            }
            loader.finish()?;
        }
        Ok(())
    }
}
