//! Safe code stays safe when it panics or forgets: a buffer that is handed back is never touched
//! again, and no table's entry leaks unless its owner does.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::Poll;

use moc_hal::SharedRam;
use moc_kernel::{Any, Error, Kernel, Outbox, Request, Scope, Small, Standard};

use crate::rig::{
    FIRST, NEVER, NOW, OTHER, SECOND, TAG, World, message, poll_once, settle, worlds,
};

type Config = Standard<2>;

/// In an envelope, in the arena, and in several chunks.
const SIZES: [usize; 3] = [8, 200, 5000];
/// More than any table holds, so that a leak would show.
const ROUNDS: usize = 40;

/// Unwinds as a panic does, but prints nothing.
fn unwind<T>() -> T {
    resume_unwind(Box::new(()))
}

fn assert_unwinds<T>(body: impl FnOnce() -> T) {
    assert!(catch_unwind(AssertUnwindSafe(body)).is_err_and(|cause| cause.is::<()>()));
}

/// Receives what must be the next message.
#[track_caller]
fn expect(receiver: &World<Config>, data: &[u8]) {
    let mut into = vec![0u8; data.len() + 1];
    let status = receiver.receive(Any, Any, &mut into[..], NEVER).unwrap();
    assert!(into[..status.len] == *data);
}

#[test]
fn a_panic_in_a_scope_releases_its_receives_and_loses_no_message() {
    let [sender, receiver] = worlds::<Config, 2>();
    for round in 0..ROUNDS {
        let (data, mut half_fetched, mut unmatched) = (message(round, 5000), [0; 5000], [0; 5000]);
        let result = sender.scope(NEVER, |sends| {
            sends.send(SECOND, TAG, &data[..])?;
            assert_unwinds(|| {
                receiver.scope::<()>(NEVER, |scope| {
                    forget(scope.receive(FIRST, TAG, &mut half_fetched)?);
                    let _held = scope.receive(Any, Any, &mut unmatched)?;
                    sender.kernel().progress();
                    receiver.kernel().progress();
                    unwind()
                })
            });
            assert_eq!(half_fetched[..100], data[..100]);
            half_fetched.fill(0u8);
            expect(receiver, &data);
            Ok(())
        });
        assert_eq!((result, half_fetched, unmatched), (Ok(()), [0; 5000], [0u8; 5000]));
    }
}

#[test]
fn a_panic_in_a_scope_withdraws_its_sends() {
    let [sender, receiver] = worlds::<Config, 2>();
    for _ in 0..ROUNDS {
        let (data, mut into) = ([1u8; 5000], [0u8; 5000]);
        let result = receiver.scope(NEVER, |receives| {
            receives.receive(FIRST, TAG, &mut into)?;
            assert_unwinds(|| {
                sender.scope::<()>(NEVER, |scope| {
                    forget(scope.send(SECOND, TAG, &data)?);
                    scope.send_synchronous(SECOND, OTHER, &data[..8])?;
                    receiver.kernel().progress();
                    unwind()
                })
            });
            Ok(())
        });
        assert_eq!(result, Err(Error::Withdrawn { peer: FIRST }));
        assert_eq!(receiver.try_probe(Any, Any), Ok(None));
    }
}

#[test]
fn a_scope_waits_for_a_request_that_was_forgotten_inside_its_future() {
    let [sender, receiver] = worlds::<Config, 2>();
    let (data, mut into) = (message(1, 5000), [0u8; 5000]);
    let result = sender.scope(NEVER, |sends| {
        sends.send(SECOND, TAG, &data[..])?;
        receiver.scope(NEVER, |scope| {
            let mut future = Box::pin(scope.receive(FIRST, TAG, &mut into)?.finished());
            assert!(poll_once(future.as_mut()).is_pending());
            forget(future);
            Ok(())
        })
    });
    assert!(result.is_ok() && into[..] == data);
}

#[test]
fn the_33rd_open_scope_is_refused() {
    fn deepest(world: &World<Config>) -> usize {
        world.scope(NEVER, |_| Ok(deepest(world) + 1)).unwrap_or_else(|error| {
            assert_eq!(error, Error::TooManyScopes);
            0
        })
    }
    let [world] = worlds::<Config, 1>();
    assert_eq!([deepest(world), deepest(world)], [32; 2]);
}

#[test]
fn a_panic_or_an_error_while_filling_in_place_sends_nothing() {
    let [sender, receiver] = worlds::<Config, 2>();
    for (round, len) in [8, 4000].into_iter().cycle().take(ROUNDS).enumerate() {
        assert_unwinds(|| {
            sender.send_in_place(SECOND, TAG, len, NEVER, |draft| {
                draft.set_word(0, 7)?;
                unwind()
            })
        });
        let past_end = sender.send_in_place(SECOND, TAG, len, NEVER, |at| at.set_word(len / 4, 7));
        assert_eq!(past_end, Err(Error::TooLong));
        let data = message(round, len);
        sender.send_in_place(SECOND, TAG, len, NEVER, |draft| draft.write(0, &data)).unwrap();
        expect(receiver, &data);
    }
}

#[test]
fn a_panic_while_reading_in_place_leaves_the_message_first_in_line() {
    let [sender, receiver] = worlds::<Config, 2>();
    for (round, len) in SIZES.into_iter().cycle().take(3 * ROUNDS).enumerate() {
        let data = message(round, len);
        let result = sender.scope(NEVER, |scope| {
            scope.send(SECOND, TAG, &data[..])?;
            scope.send(SECOND, TAG, b"next")?;
            assert_unwinds(|| {
                // A wildcard does not read in the slot.
                let from = (round % 2 == 0).then_some(FIRST);
                receiver.receive_in_place::<()>(from, TAG, NEVER, |view| {
                    assert_eq!(view.word(1)?.to_le_bytes(), data[4..8]);
                    unwind()
                })
            });
            expect(receiver, &data);
            expect(receiver, b"next");
            Ok(())
        });
        assert_eq!(result, Ok(()));
    }
}

#[test]
fn a_forgotten_receive_future_never_writes_its_buffer_and_blocks_no_other_message() {
    let [sender, receiver] = worlds::<Config, 2>();
    for len in SIZES {
        let mut buffer = [0u8; 5000];
        let mut future = Box::pin(receiver.receive_async(FIRST, TAG, &mut buffer));
        assert!(poll_once(future.as_mut()).is_pending());
        forget(future);
        forget(sender.send_owned(SECOND, TAG, vec![1u8; len].leak()).unwrap());
        settle(&[sender, receiver]);

        forget(sender.send_owned(SECOND, TAG, message(len, 5000).leak()).unwrap());
        expect(receiver, &message(len, 5000));
        assert_eq!(buffer, [0; 5000]);
    }
}

#[test]
fn a_forgotten_send_future_never_reads_its_buffer() {
    let [sender, receiver] = worlds::<Config, 2>();
    let (mut data, mut into) = ([1u8; 5000], [0u8; 5000]);
    let mut future = Box::pin(sender.send_async(SECOND, TAG, &data));
    assert!(poll_once(future.as_mut()).is_pending());
    forget(future);
    data.fill(2);
    let soon = receiver.kernel().after(std::time::Duration::from_millis(50));
    assert_eq!(receiver.receive(FIRST, TAG, &mut into, soon), Err(Error::TimedOut));
    assert_eq!(into, [0; 5000]);

    let result = receiver.scope(NEVER, |scope| {
        scope.receive(FIRST, OTHER, &mut into)?;
        sender.send(SECOND, OTHER, &data, NEVER)
    });
    assert_eq!((result, into), (Ok(()), [2; 5000]));
}

#[test]
fn owned_buffers_move_between_polls_and_come_back() {
    let [sender, receiver] = worlds::<Config, 2>();
    for len in SIZES {
        let (data, into) = (message(len, len).leak(), vec![0u8; 5000].leak());
        let addresses = (data.as_ptr(), into.as_ptr());
        let mut receive = pin!(receiver.receive_owned(Any, Any, into).unwrap().finished());
        assert!(poll_once(receive.as_mut()).is_pending());
        let send = sender.send_owned(SECOND, TAG, data).unwrap();
        settle(&[sender, receiver]);
        let Poll::Ready(Ok((into, status))) = poll_once(receive) else { panic!("not received") };
        let Poll::Ready(Ok((data, _))) = poll_once(pin!(send.finished())) else { panic!("unsent") };
        assert_eq!((status.source, status.tag, &into[..status.len]), (FIRST, TAG, &*data));
        assert_eq!((data.as_ptr(), into.as_ptr()), addresses);
    }
}

#[test]
fn an_owned_request_that_fails_gives_its_buffer_back() {
    let [world] = worlds::<Config, 1>();
    let refused = world.send_owned(SECOND, TAG, vec![5u8].leak()).err().unwrap();
    assert_eq!(refused.error, Error::NoSuchRank { rank: SECOND });
    let late = world.receive_owned(Any, Any, refused.buffer).unwrap().wait(NOW).unwrap_err();
    assert_eq!((late.error, &*late.buffer), (Error::TimedOut, &[5][..]));
}

#[test]
fn a_dropped_owned_request_is_given_up() {
    let [sender, receiver] = worlds::<Config, 2>();
    for _ in 0..ROUNDS {
        drop(receiver.receive_owned(Any, Any, vec![0u8; 8].leak()).unwrap());
        drop(sender.send_owned(SECOND, TAG, vec![1u8; 5000].leak()).unwrap().finished());
        sender.send(SECOND, TAG, b"next", NEVER).unwrap();
        expect(receiver, b"next");
    }
}

/// Compiles only if the type lacks the trait: otherwise two impls fit, and `_` is ambiguous.
macro_rules! assert_lacks {
    ($bound:path: $($type:ty),*) => {
        const _: () = {
            trait Which<Marker> {
                const ONE: () = ();
            }
            impl<T> Which<()> for T {}
            impl<T: $bound> Which<u8> for T {}
            $(let () = <$type as Which<_>>::ONE;)*
        };
    };
}

/// A port that any thread may use, so that only the kernel's own types can be the obstacle.
struct Anywhere;

impl moc_hal::Doorbell for Anywhere {
    fn ring(&self, _peer: usize) {}
    fn sleep(&self, _deadline: moc_kernel::Deadline) {}
}

impl moc_hal::Clock for Anywhere {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

type Hal = SharedRam<Anywhere>;
type Comm = moc_kernel::Communicator<Small, Hal>;
type Sending = Request<'static, &'static [u8], Small, Hal>;

assert_lacks!(Send: Kernel<Small, Hal>, Comm, Scope<'static, Small, Hal>, Sending);
assert_lacks!(Sync: Kernel<Small, Hal>, Comm, Scope<'static, Small, Hal>, Sending, Outbox<Small, 1>);
