//! Fetches from a sender that does not answer.

use std::fs;
use std::pin::pin;
use std::process::{self, Command};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use moc_kernel::{Error, Rank, Tag};

use crate::{FIRST, NEVER, Outcome, SECOND, TAG, World, compute_until, marker};

/// Too long to be staged but no longer than a chunk, and longer than a step of progress.
const SHORT: usize = 2000;
const LONG: usize = 200_000;

const OTHER_TAG: Tag = Tag::new(2);
const THIRD: Rank = Rank::new(2);

struct Executor;

impl Wake for Executor {
    fn wake(self: Arc<Self>) {
        moc_rt::wake();
    }
}

fn signal(name: &str, process: u32) -> Outcome {
    Ok(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().map(drop)?)
}

fn stop(process: u32) -> Outcome {
    signal("STOP", process)?;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let status = thread?.path().join("status");
        while !fs::read_to_string(&status)?.contains("(stopped)") {
            std::thread::yield_now();
        }
    }
    Ok(())
}

/// For three ranks. A call that waited for the stopped sender would in the end give its fetch up,
/// and the message could then not be had while that sender computes.
pub fn no_call_waits_for_a_stopped_sender(world: &World) -> Outcome {
    let long = Vec::from_iter((0..LONG).map(|at| (at % 251) as u8));
    world.barrier(NEVER)?;
    if world.rank() == FIRST {
        world.send(SECOND, TAG, &[process::id()], NEVER)?;
        return Ok(world.scope(NEVER, |scope| {
            let short = scope.send(SECOND, TAG, &long[..SHORT])?;
            let long = scope.send(SECOND, OTHER_TAG, &long[..])?;
            compute_until("received");
            short.wait(NEVER)?;
            Ok(long.wait(NEVER).map(drop)?)
        })?);
    } else if world.rank() == THIRD {
        return Ok(world.send(SECOND, TAG, &long[..], NEVER)?);
    }
    let (mut sender, mut short) = ([0], [0u8; SHORT]);
    let (mut later, mut other) = (vec![0u8; LONG], vec![0u8; LONG]);
    world.receive(FIRST, TAG, &mut sender, NEVER)?;
    world.probe(FIRST, OTHER_TAG, NEVER)?;
    stop(sender[0])?;

    let now = world.kernel().after(Duration::ZERO);
    assert_eq!(world.receive(FIRST, TAG, &mut short, now).err(), Some(Error::TimedOut));
    let waker = Waker::from(Arc::new(Executor));
    let task = &mut Context::from_waker(&waker);
    // The first future is dropped with its fetch under way.
    assert!(pin!(world.receive_async(FIRST, OTHER_TAG, &mut other[..])).poll(task).is_pending());
    {
        let mut future = pin!(world.receive_async(FIRST, OTHER_TAG, &mut later[..]));
        assert!(future.as_mut().poll(task).is_pending());
        world.receive(THIRD, TAG, &mut other[..], NEVER)?;
        assert!(other == long);
        other.fill(0);

        signal("CONT", sender[0])?;
        world.receive(FIRST, TAG, &mut short, NEVER)?;
        loop {
            match future.as_mut().poll(task) {
                Poll::Ready(received) => break assert_eq!(received?.len, LONG),
                Poll::Pending => moc_rt::idle(),
            }
        }
    }
    assert!(short == long[..SHORT] && later == long && other == [0; LONG]);
    Ok(fs::write(marker("received"), "")?)
}
