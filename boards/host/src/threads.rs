//! Ranks as threads, for unit tests.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use moc_hal::MAX_RANKS;
use moc_kernel::{Communicator, Config, Kernel, Standard};

use crate::hal::{Chip, Host};

/// As much as a process's main thread usually has.
const STACK: usize = 8 << 20;

/// How long one flush lasts before a finished rank sees whether all the others have finished too.
const FLUSH_STEP: Duration = Duration::from_millis(5);

/// The communicator of all ranks. It is the same type as `moc_rt::World` on this board.
pub type World<C = Standard<MAX_RANKS>> = Communicator<C, Host>;

/// Runs `program` as each of `ranks` ranks, and gives their results in rank order.
///
/// The ranks share the process's statics, and their memory is never freed.
///
/// ```
/// use moc_kernel::{Deadline, Rank};
///
/// let heard = moc_host::run_threads(3, |world| {
///     let mut value = [if world.rank() == Rank::new(0) { 42u32 } else { 0 }];
///     world.broadcast(Rank::new(0), &mut value, Deadline::NEVER).unwrap();
///     value[0]
/// });
/// assert_eq!(heard, [42, 42, 42]);
/// ```
///
/// # Panics
///
/// As soon as any rank does, with that rank's panic: ranks that wait for it are left asleep.
/// Also if the kernel cannot start with that many ranks.
pub fn run_threads<R: Send + 'static>(
    ranks: usize,
    program: impl Fn(&'static World) -> R + Send + Sync + 'static,
) -> Vec<R> {
    run_threads_with(ranks, program)
}

/// [`run_threads`] with the configuration `C`.
pub fn run_threads_with<C: Config + 'static, R: Send + 'static>(
    ranks: usize,
    program: impl Fn(&'static World<C>) -> R + Send + Sync + 'static,
) -> Vec<R> {
    assert!((1..=MAX_RANKS).contains(&ranks), "there can be 1 to {MAX_RANKS} ranks, not {ranks}");
    let chip = Chip::fresh(ranks, moc_kernel::window_bytes::<C>(ranks))
        .unwrap_or_else(|error| panic!("cannot map the ranks' shared memory: {error}"));
    let shared = Arc::new((program, AtomicUsize::new(ranks)));
    let (sender, outcomes) = mpsc::channel();
    for rank in 0..ranks {
        let (shared, sender) = (Arc::clone(&shared), sender.clone());
        let body = move || {
            let (program, running) = &*shared;
            // SAFETY: the chip is fresh, and this is the only thread for this rank.
            let hal = unsafe { Host::new(chip, rank) };
            let wakers = Arc::clone(&hal.bell.wakers);
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| run_rank(hal, program, running)));
            wakers.close(&chip.mailboxes[rank]);
            // The caller has gone if another rank panicked.
            if outcome.is_err() {
                running.store(0, Ordering::SeqCst);
            }
            let _ = sender.send((rank, outcome));
        };
        let thread = thread::Builder::new().name(format!("rank {rank}")).stack_size(STACK);
        thread.spawn(body).unwrap_or_else(|error| panic!("cannot start rank {rank}: {error}"));
    }
    let resume = |(rank, outcome): (usize, thread::Result<R>)| {
        (rank, outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)))
    };
    let mut results: Vec<_> = outcomes.iter().take(ranks).map(resume).collect();
    results.sort_by_key(|&(rank, _)| rank);
    results.into_iter().map(|(_, result)| result).collect()
}

fn run_rank<C: Config + 'static, R>(
    hal: Host,
    program: impl Fn(&'static World<C>) -> R,
    running: &AtomicUsize,
) -> R {
    let world = Kernel::<C, Host>::start(Box::leak(Box::new_uninit()), hal)
        .unwrap_or_else(|error| panic!("the kernel cannot start: {error}"));
    let world = &*Box::leak(Box::new(world));
    let result = program(world);
    let _ = running.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1));
    let kernel = world.kernel();
    while running.load(Ordering::SeqCst) > 0 {
        let deadline = kernel.after(FLUSH_STEP);
        if kernel.flush_to_stop(deadline).is_ok() || !deadline.has_passed(kernel.hal()) {
            break;
        }
    }
    result
}

/// These run on the calls of macOS and Windows. `moc-conformance` tests Linux's.
#[cfg(test)]
mod tests {
    use moc_kernel::{Deadline, Rank, Tag};

    use super::*;

    #[test]
    fn the_portable_calls_conform() {
        let checks = run_threads(3, |world| {
            let mut checks = 0;
            let mut workspace = vec![0; moc_conformance::WORKSPACE_WORDS];
            let mut count = |_: &str| {
                checks += 1;
                true
            };
            moc_conformance::run(world, &mut workspace, &mut count).unwrap();
            checks
        });
        assert!(checks[0] > 0);
    }

    #[test]
    fn a_message_far_larger_than_a_window_arrives_whole() {
        const WORDS: u32 = 1 << 18;
        let held = run_threads(2, |world| {
            let (sender, receiver, tag) = (Rank::new(0), Rank::new(1), Tag::new(1));
            let mut words: Vec<u32> = (0..WORDS).collect();
            if world.rank() == sender {
                world.send(receiver, tag, &words[..], Deadline::NEVER).unwrap();
            } else {
                words.fill(0);
                world.receive(sender, tag, &mut words[..], Deadline::NEVER).unwrap();
            }
            words
        });
        assert!(held[1].iter().copied().eq(0..WORDS));
    }
}
