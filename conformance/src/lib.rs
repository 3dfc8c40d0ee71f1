//! Checks that a port keeps the kernel's promises. Every rank calls [`run`], and then
//! [`run_interrupts`] if the port lets handlers send. Here two threads stand for the cores:
//!
//! ```
//! # #[cfg(target_os = "linux")]
//! moc_host::run_threads(2, |world| {
//!     let mut workspace = [0; moc_conformance::WORKSPACE_WORDS];
//!     let mut choose = |name| {
//!         println!("checking that {name}");
//!         true
//!     };
//!     moc_conformance::run(world, &mut workspace, &mut choose).unwrap();
//! });
//! ```
//!
//! A broken promise is a panic that says what was wrong.
//!
//! Firmware depends on this crate without its default features, and should build it for size, since
//! the checks call everything in the kernel. Put the workspace where the application's buffers will
//! be, because that decides whether peers fetch large messages directly or get them in chunks.
#![no_std]

mod collectives;
mod communicators;
#[allow(unsafe_code)]
mod executor;
mod futures;
mod in_place;
mod interrupts;
mod matching;
mod pattern;
mod requests;
mod sizes;
mod tables;

use core::time::Duration;

use moc_hal::Hal;
use moc_kernel::{Communicator, Config, Deadline, Error, Rank, Tag};

pub use crate::interrupts::{Handler, run_interrupts};

/// A workspace of this many words takes the default configuration past its every threshold.
pub const WORKSPACE_WORDS: usize = 17 * 1024;

const NEVER: Deadline = Deadline::NEVER;
const SENDER: Rank = Rank::new(0);
const RECEIVER: Rank = Rank::new(1);
const TAG: Tag = Tag::new(1);

/// Two ranks are enough to check a pair, so larger worlds stop at this many.
const PAIRED_RANKS: usize = 6;

type Outcome = Result<(), Error>;
type Check<C, H> = (&'static str, fn(&Communicator<C, H>, &mut [u32]) -> Outcome);

/// Runs each check for whose name `choose` says yes, as it must on all ranks alike. `workspace`
/// has at least 4,096 words; sizes that do not fit it are left out.
pub fn run<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
    choose: &mut dyn FnMut(&'static str) -> bool,
) -> Outcome {
    assert!(workspace.len() >= 4096, "the workspace needs at least 4,096 words");
    let in_pairs: &[Check<C, H>] = &[
        ("every size arrives whole at every alignment", sizes::every_size_arrives),
        ("a long message is truncated and consumed", sizes::truncation),
        ("lists and tiles need no common shape", sizes::lists),
        ("messages match in send order, whatever their sizes", matching::send_order),
        ("receives match in posting order", matching::posting_order),
        ("a probe describes a message and leaves it", matching::probing),
        ("a synchronous send waits for its receive", requests::synchronous),
        ("a buffered send needs no receiver, and flush waits for one", requests::buffered),
        ("a cancelled request has no effect", requests::cancelling),
        ("a missed deadline loses nothing", requests::deadlines),
        ("wait-any and wait-all see requests end", requests::waiting),
        ("a scope ends its forgotten requests", requests::forgetting),
        ("a full set of envelopes refuses, then resumes", tables::envelopes),
        ("the last of a full table of sends is matched first", tables::ids),
        ("unmatched messages do not block a later one", tables::unmatched),
        ("a full table of receives stops no collective", tables::receives),
        ("a full arena refuses, then resumes", tables::arena),
        ("futures carry every size, several at once", futures::several_at_once),
        ("a dropped receive loses no message", futures::dropped_receive),
        ("a dropped send arrives whole or not at all", futures::dropped_send),
        ("an idle future blocks no other message", futures::idle_future),
        ("a stream carries bytes both ways", futures::streams),
        ("messages are written and read in place", in_place::every_place),
        ("a closure that holds an envelope may call the kernel", in_place::nested_calls),
    ];
    let together: &[Check<C, H>] = &[
        ("a rank can send to itself", sizes::to_self),
        ("send-receive goes round a ring", sizes::round_a_ring),
        ("a wildcard serves peers in turn", matching::fairness),
        ("collective traffic never matches a receive", matching::internal_traffic),
        ("a full peer holds up no other", tables::other_peers),
        ("bad arguments are refused", communicators::bad_arguments),
        ("communicators keep their messages apart", communicators::isolation),
        ("split and subgroup order their ranks", communicators::splitting),
        ("contexts run out and are reused", communicators::reuse),
        ("collectives recover from a missed deadline", communicators::recovery),
        ("a barrier holds every rank", collectives::barrier),
        ("the collective broadcast reaches all from any root", collectives::broadcast),
        ("the collective reductions go in rank order", collectives::reductions),
        ("the collective all-reduce gives the same float bits", collectives::float_bits),
        ("the collective gathers and scatters place each block", collectives::rooted_blocks),
        ("the collective all-gather and all-to-all place each block", collectives::shared_blocks),
        ("collectives run as futures", futures::collectives),
    ];
    // Shifted by one, the pairs take in both directions and both kinds of core.
    let pairs = [pair(world, 0)?, pair(world, 1)?];
    for &(name, check) in in_pairs {
        if choose(name) {
            for pair in &pairs {
                if let Some(pair) = pair {
                    check(pair, workspace)?;
                }
                settle(world)?;
            }
        }
    }
    for &(name, check) in together {
        if choose(name) {
            check(world, workspace)?;
            settle(world)?;
        }
    }
    Ok(())
}

/// This rank's pair, if it has one, in which the ranks are [`SENDER`] and [`RECEIVER`].
fn pair<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    shift: i32,
) -> Result<Option<Communicator<C, H>>, Error> {
    let place = world.neighbour(shift).index();
    let colour = (place | 1 < world.size().min(PAIRED_RANKS)).then_some(place as u32 / 2);
    world.split(colour, place as i32, NEVER)
}

/// Waits until every rank's earlier messages are out of the tables.
fn settle<C: Config, H: Hal>(comm: &Communicator<C, H>) -> Outcome {
    comm.barrier(NEVER)?;
    comm.kernel().flush(NEVER)
}

/// A deadline that is meant to be missed.
fn soon<C: Config, H: Hal>(comm: &Communicator<C, H>) -> Deadline {
    comm.kernel().after(Duration::from_millis(2))
}

/// Two byte buffers that are each half of the workspace.
fn halves(workspace: &mut [u32]) -> (&mut [u8], &mut [u8]) {
    let (first, second) = workspace.split_at_mut(workspace.len() / 2);
    (bytemuck::cast_slice_mut(first), bytemuck::cast_slice_mut(second))
}

fn bytes(workspace: &mut [u32]) -> &mut [u8] {
    bytemuck::cast_slice_mut(workspace)
}

/// The most bytes that fit an envelope.
const fn inline<C: Config>() -> usize {
    4 * <C::InlineWords as moc_kernel::Capacity>::N
}

/// A length that is neither in an envelope nor staged, and takes several chunks if those are small.
fn large<C: Config>() -> usize {
    (2 * C::PIECE + 1).min(2500).max(C::STAGED + 3).max(inline::<C>() + 3)
}

/// A length for each way to send.
fn each_way<C: Config>() -> [usize; 4] {
    [0, 8, inline::<C>() + 1, large::<C>()]
}
