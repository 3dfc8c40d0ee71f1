//! What each message costs when many are under way at once and are served in order, with `Large`.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::pin::Pin;
use core::task::Context;

use moc_bench::pair::{NEVER, TAG};
use moc_bench::turns::{self, World};
use moc_bench::{count, report};
use moc_kernel::{Error, Large, Rank, Small};

moc_rt::main!(run, config = Small<32>);

const MOST: usize = 2000;
const SENDER: Rank = Rank::new(0);
const RECEIVER: Rank = Rank::new(1);

type Pair = [&'static World<Large<2>>; 2];
type Words = [[u32; 2]];

/// Neither rank ever sleeps here, so the other makes progress only when this lets it.
fn settle([sender, receiver]: Pair) {
    while sender.kernel().progress() | receiver.kernel().progress() {}
}

/// All sends start before the first receive.
fn backlog([sender, receiver]: Pair, data: &Words, into: &mut Words) -> Result<(), Error> {
    sender.scope(NEVER, |scope| {
        data.iter().try_for_each(|words| scope.send(RECEIVER, TAG, words).map(drop))?;
        into.iter_mut().try_for_each(|words| {
            sender.kernel().progress();
            receiver.receive(SENDER, TAG, words, NEVER).map(drop)
        })
    })
}

/// All receives are posted and all sends started, and the scopes wait for them.
fn scope(pair @ [sender, receiver]: Pair, data: &Words, into: &mut Words) -> Result<(), Error> {
    receiver.scope(NEVER, |receives| {
        sender.scope(NEVER, |sends| {
            for (words, room) in data.iter().zip(into) {
                receives.receive(SENDER, TAG, room)?;
                sends.send(RECEIVER, TAG, words)?;
            }
            settle(pair);
            Ok(())
        })
    })
}

/// Each future is polled once before the messages come, and once after all have.
fn futures(pair @ [sender, receiver]: Pair, data: &Words, into: &mut Words) -> Result<(), Error> {
    let waker = turns::waker(1);
    let (mut task, mut futures) =
        (Context::from_waker(&waker), [const { MaybeUninit::uninit() }; MOST]);
    for (place, room) in futures.iter_mut().zip(into) {
        // SAFETY: it stays here until it has ended.
        let future =
            unsafe { Pin::new_unchecked(place.write(receiver.receive_async(SENDER, TAG, room))) };
        assert!(future.poll(&mut task).is_pending());
    }
    sender.scope(NEVER, |scope| {
        data.iter().try_for_each(|words| scope.send(RECEIVER, TAG, words).map(drop))?;
        settle(pair);
        for place in &mut futures[..data.len()] {
            // SAFETY: it was written above, and has not moved.
            let mut future = unsafe { Pin::new_unchecked(place.assume_init_mut()) };
            // One that the arena had no room for comes in a chunk.
            while future.as_mut().poll(&mut task)?.is_pending() {
                sender.kernel().progress();
            }
        }
        Ok(())
    })
}

fn run(_: &'static moc_rt::World<Small<32>>) -> Result<(), Error> {
    type Workload = fn(Pair, &Words, &mut Words) -> Result<(), Error>;
    let workloads: [(&str, Workload); 3] =
        [("backlog", backlog), ("scope", scope), ("futures", futures)];
    let data: [[u32; 2]; MOST] = core::array::from_fn(|number| [number as u32, 1]);
    for (name, workload) in workloads {
        for messages in [MOST / 10, MOST] {
            let (data, mut into, mut result) = (&data[..messages], [[0; 2]; MOST], Ok(()));
            let lendable = core::ptr::slice_from_raw_parts(data.as_ptr().cast(), size_of_val(data));
            // SAFETY: the ranks of the last round are no longer used.
            let worlds = unsafe { turns::start::<Large<2>>(2, lendable) };
            let spent =
                count(|| result = workload([worlds[0], worlds[1]], data, &mut into[..messages]));
            result?;
            assert!(*data == into[..messages], "the messages of {name} are out of order");
            report(format_args!("growth_{name}_{messages}"), spent.div_ceil(messages));
        }
    }
    Ok(())
}
