//! Zero-copy sends and receives.

use moc_hal::Hal;
use moc_kernel::list::Gather;
use moc_kernel::{Any, Capacity, Communicator, Config, Error, Tag};

use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, each_way, inline, pattern, settle};

pub fn every_place<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    let drafted = [0, 8, 11, inline::<C>(), inline::<C>() + 4, C::ARENA.min(3000)];
    // A view also reads what ordinary sends offer: from their buffers, and in chunks.
    let ways = drafted.map(|len| (len, None)).into_iter();
    let sent = each_way::<C>().into_iter().flat_map(|len| [(len, Some(false)), (len, Some(true))]);
    for (seed, (len, listed)) in ways.chain(sent).enumerate() {
        if pair.rank() == SENDER {
            let data = pattern::fill(&mut buffer[..len], seed);
            match listed {
                Some(true) => pair.send(RECEIVER, TAG, &Gather::new([data]), NEVER)?,
                Some(false) => pair.send(RECEIVER, TAG, data, NEVER)?,
                None => pair.send_in_place(RECEIVER, TAG, len, NEVER, |draft| {
                    assert_eq!(draft.set_word(len.div_ceil(4), 0), Err(Error::TooLong));
                    assert_eq!(draft.write(len / 4, &[0u8; 5]), Err(Error::TooLong));
                    let Some((first, rest)) = data.split_first_chunk() else { return Ok(()) };
                    draft.set_word(0, u32::from_le_bytes(*first)).and(draft.write(1, rest))
                })?,
            }
            continue;
        }
        pair.receive_in_place(SENDER, Any, NEVER, |view| {
            assert_eq!((view.status().tag, view.status().len), (TAG, len));
            assert_eq!(view.word(len / 4), Err(Error::TooLong));
            assert_eq!(view.read(1, &mut buffer[..len]), Err(Error::TooLong));
            // The later part first, since a view may skip about.
            let (head, tail) = buffer[..len].split_at_mut(len / 3);
            view.read(head.len(), tail).and(view.read(0, head))?;
            pattern::check(&buffer[..len], seed);
            if len >= 8 {
                assert_eq!(view.word(1)?.to_le_bytes(), buffer[4..8]);
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn nested_calls<C: Config, H: Hal>(pair: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let mut value = [0u32];
    for _ in 0..2 * C::Ids::N.min(16) {
        if pair.rank() == SENDER {
            let refused = pair.send_in_place(RECEIVER, TAG, 4, NEVER, |_| Err(Error::Cancelled));
            assert_eq!(refused, Err(Error::Cancelled));
            pair.send_in_place(RECEIVER, TAG, 4, NEVER, |draft| {
                pair.send_buffered(RECEIVER, Tag::new(2), &[2u32], NEVER)?;
                draft.set_word(0, 1)
            })?;
        } else {
            let word = pair.receive_in_place(SENDER, TAG, NEVER, |view| {
                assert_eq!(pair.try_receive(SENDER, TAG, &mut value), Ok(None), "it is held");
                view.word(0)
            });
            pair.receive(SENDER, Tag::new(2), &mut value, NEVER)?;
            assert_eq!((word?, value), (1, [2]));
        }
        settle(pair)?;
    }
    Ok(())
}
