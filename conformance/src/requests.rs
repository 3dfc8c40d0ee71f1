//! The modes of sending, and the life of a request.

use moc_hal::Hal;
use moc_kernel::list::Gather;
use moc_kernel::{Any, Communicator, Config, Error, Tag};

use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, each_way, inline, large, pattern, soon};

pub fn synchronous<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    for len in each_way::<C>() {
        if pair.rank() == RECEIVER {
            pair.probe(SENDER, TAG, NEVER)?;
            pair.barrier(NEVER)?;
            pair.barrier(NEVER)?;
            assert_eq!(pair.receive(SENDER, TAG, buffer, NEVER)?.len, len);
            pattern::check(&buffer[..len], len);
            continue;
        }
        let data = pattern::fill(&mut buffer[..len], len);
        pair.scope(NEVER, |scope| {
            let send = scope.send_synchronous(RECEIVER, TAG, data)?;
            pair.barrier(NEVER)?;
            assert!(!send.test(), "a synchronous send ended before its receive");
            pair.barrier(NEVER)?;
            send.wait(NEVER)?;
            Ok(())
        })?;
    }
    Ok(())
}

pub fn buffered<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (buffer, len) = (bytes(workspace), (C::ARENA / 2).min(4000).max(inline::<C>() + 1));
    if pair.rank() == RECEIVER {
        pair.barrier(NEVER)?;
        assert_eq!(pair.receive(SENDER, TAG, buffer, NEVER)?.len, len);
        pattern::check(&buffer[..len], 5);
        return Ok(());
    }
    pair.send_buffered(RECEIVER, TAG, pattern::fill(&mut buffer[..len], 5), NEVER)?;
    buffer[..len].fill(0);
    assert_eq!(pair.kernel().flush(soon(pair)), Err(Error::TimedOut));
    if let Some(huge) = buffer.get(..C::ARENA + 1) {
        assert_eq!(pair.send_buffered(RECEIVER, TAG, huge, NEVER), Err(Error::TooLong));
    }
    pair.barrier(NEVER)?;
    pair.kernel().flush(NEVER)
}

pub fn cancelling<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (buffer, mut word) = (&mut bytes(workspace)[..large::<C>()], [0u32]);
    let is_sender = pair.rank() == SENDER;
    pair.scope(NEVER, |scope| {
        let failure = if is_sender {
            let send = scope.send(RECEIVER, Tag::new(2), &*buffer)?;
            send.cancel();
            send.wait(NEVER).err().map(Error::from)
        } else {
            let receive = scope.receive(Any, TAG, &mut word)?;
            receive.cancel();
            receive.wait(NEVER).err().map(Error::from)
        };
        assert_eq!(failure, Some(Error::Cancelled));
        pair.barrier(NEVER)
    })?;
    // A cancel that comes after the match changes nothing.
    if is_sender {
        let data = pattern::fill(buffer, 1);
        return pair.scope(NEVER, |scope| {
            let send = scope.send(RECEIVER, TAG, data)?;
            pair.barrier(NEVER)?;
            send.cancel();
            Ok(send.wait(NEVER).map(drop)?)
        });
    }
    assert_eq!(pair.probe(SENDER, Any, NEVER)?.tag, TAG, "a cancelled message is still there");
    pair.scope(NEVER, |scope| {
        let receive = scope.receive(SENDER, TAG, buffer)?;
        receive.cancel();
        pair.barrier(NEVER)?;
        pattern::check(receive.wait(NEVER)?.0, 1);
        Ok(())
    })
}

pub fn deadlines<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = &mut bytes(workspace)[..large::<C>()];
    if pair.rank() == SENDER {
        // More withdrawals than there are IDs: each must come back.
        for _ in 0..<C::Ids as moc_kernel::Capacity>::N.min(20) + 1 {
            let passed = pair.kernel().after(core::time::Duration::ZERO);
            let missed = pair.send(RECEIVER, Tag::new(2), buffer, passed);
            assert!(matches!(missed, Err(Error::Unconfirmed | Error::TimedOut)), "{missed:?}");
        }
        pair.barrier(NEVER)?;
        return pair.send(RECEIVER, TAG, &Gather::new([pattern::fill(buffer, 8)]), NEVER);
    }
    assert_eq!(pair.receive(SENDER, TAG, buffer, soon(pair)), Err(Error::TimedOut));
    assert_eq!(pair.probe(Any, TAG, soon(pair)), Err(Error::TimedOut));
    pair.barrier(NEVER)?;
    assert_eq!(pair.probe(SENDER, Any, NEVER)?.tag, TAG, "a withdrawn message is still there");
    // Given up half way, the message is still there, whole.
    let passed = pair.kernel().after(core::time::Duration::ZERO);
    if pair.receive(SENDER, TAG, buffer, passed) == Err(Error::TimedOut) {
        pair.receive(SENDER, TAG, buffer, NEVER)?;
    }
    pattern::check(buffer, 8);
    Ok(())
}

pub fn waiting<C: Config, H: Hal>(pair: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    if pair.rank() == SENDER {
        for tag in [2u32, 0, 1] {
            pair.barrier(NEVER)?;
            pair.send(RECEIVER, Tag::new(tag), &[tag + 10], NEVER)?;
        }
        return Ok(());
    }
    let [first, second, third] = &mut [[0u32]; 3];
    pair.scope(NEVER, |scope| {
        let mut requests = [None, None, None];
        for (tag, into) in [first, second, third].into_iter().enumerate() {
            requests[tag] = Some(scope.receive(SENDER, Tag::new(tag as u32), into)?);
        }
        assert_eq!(pair.wait_any(&requests, soon(pair)), Err(Error::TimedOut));
        pair.barrier(NEVER)?;
        assert_eq!(pair.wait_any(&requests, NEVER), Ok(Some(2)));
        assert_eq!(pair.wait_all(&requests, soon(pair)), Err(Error::TimedOut));
        pair.barrier(NEVER)?;
        pair.barrier(NEVER)?;
        pair.wait_all(&requests, NEVER)?;
        for (request, expected) in requests.iter_mut().filter_map(Option::take).zip(10..) {
            assert!(request.test());
            assert_eq!(*request.wait(NEVER)?.0, [expected]);
        }
        assert_eq!(pair.wait_any(&requests, NEVER), Ok(None));
        Ok(())
    })
}

pub fn forgetting<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = &mut bytes(workspace)[..large::<C>()];
    if pair.rank() == SENDER {
        pair.barrier(NEVER)?;
        let data = pattern::fill(buffer, 4);
        pair.scope(NEVER, |scope| Ok(scope.send(RECEIVER, TAG, data).map(core::mem::forget)?))?;
        buffer.fill(0);
        return Ok(());
    }
    let forget = |deadline, into: &mut [u8]| {
        pair.scope(deadline, |scope| Ok(scope.receive(SENDER, TAG, into).map(core::mem::forget)?))
    };
    // Had the first stayed posted, it would take the message from the second.
    assert_eq!(forget(soon(pair), &mut [0; 4]), Err(Error::TimedOut));
    pair.barrier(NEVER)?;
    forget(NEVER, buffer)?;
    pattern::check(buffer, 4);
    Ok(())
}
