//! Messages that are not copied, and streams.

use std::fmt::Write as _;
use std::time::Duration;

use embassy_futures::block_on;
use embedded_io::{Read, ReadReady, Write};
use moc_rpmsg::{Deadline, Draft, Endpoint, Error, Link};

use crate::rig::{Chip, Core, FOUR, drain, facing, kinds, pattern, take};

type End<'a, const IS_HOST: bool> = Endpoint<'a, Link<Core, IS_HOST, 4>>;

fn out_of_order<const S: bool, const R: bool>(from: End<'_, S>, to: End<'_, R>) {
    let mut drafts = [0, 1, 2, 3].map(|number| {
        let mut draft = from.draft(Deadline::NEVER).unwrap();
        write!(draft, "{number}: {:>5}", 'x').unwrap();
        Some(draft)
    });
    assert_eq!(
        (from.try_draft().err(), from.try_send(&[1])),
        (Some(Error::Full), Err(Error::Full))
    );
    [2, 0].into_iter().for_each(|index| drafts[index].take().unwrap().send().unwrap());
    drafts[1] = None;
    from.try_send(b"4").unwrap();
    drafts[3].take().unwrap().send().unwrap();

    let (first, second) = (
        to.receive_in_place(Deadline::NEVER).unwrap(),
        to.try_receive_in_place().unwrap().unwrap(),
    );
    assert_eq!(drain(to), b"43");
    let mut rest = [0; 9];
    assert_eq!((second.read(1, &mut rest), &rest), (Ok(7), b":     x\0\0"));
    assert_eq!(
        (second.read(99, &mut rest), second.len(), second.source()),
        (Ok(0), 8, from.address())
    );
    drop(second);
    assert_eq!([5, 6, 7, 8].map(|it| from.try_send(&[it]).is_ok()), [true, true, true, false]);
    // SAFETY: the host does not start anew.
    assert_eq!((drain(to), unsafe { first.as_slice() }), (vec![5, 6, 7], &b"2:     x"[..]));
}

#[test]
fn buffers_are_sent_and_given_back_in_any_order() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let ends = facing(&host, &device, 1);
        for _ in 0..3 {
            out_of_order(ends.0, ends.1);
            out_of_order(ends.1, ends.0);
        }
    }
}

#[test]
fn a_draft_takes_pieces_of_any_length_up_to_its_capacity() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (ends, message) = (facing(&host, &device, 1), pattern(1, 496));
    for piece in 1..10 {
        let mut draft = block_on(ends.1.draft_async()).unwrap();
        message.chunks(piece).for_each(|piece| draft.push(piece).unwrap());
        assert_eq!(
            (draft.push(&[0]), draft.len()),
            (Err(Error::TooLong { limit: 496 }), draft.capacity())
        );
        assert_eq!((draft.send(), take(ends.0)), (Ok(()), Ok(Some(message.clone()))));
    }
    let mut draft = ends.0.try_draft().unwrap();
    // SAFETY: the host does not start anew.
    unsafe {
        assert_eq!(draft.as_mut_slice(497), Err(Error::TooLong { limit: 496 }));
        draft.as_mut_slice(2).unwrap().copy_from_slice(b"hi");
        draft.send().unwrap();
        assert_eq!(block_on(ends.1.receive_in_place_async()).unwrap().as_slice(), b"hi");
    }
}

#[test]
fn a_buffer_that_was_lent_before_a_restart_is_left_alone() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    ends.0.try_send(&[1]).unwrap();
    let (old, mut draft) =
        (ends.1.try_receive_in_place().unwrap().unwrap(), ends.1.try_draft().unwrap());
    host.restart().unwrap();
    assert_eq!([take(ends.0), take(ends.1)], [Err(Error::Restarted), Err(Error::Restarted)]);
    ends.0.try_send(&[2]).unwrap();
    let (new, _other) =
        (ends.1.try_receive_in_place().unwrap().unwrap(), ends.1.try_draft().unwrap());
    assert_eq!(
        [old.read(0, &mut [0]).err(), draft.push(&[3]).err(), draft.send().err()],
        [Some(Error::Restarted); 3]
    );
    drop(old);
    assert_eq!(
        ((0..).take_while(|_| ends.0.try_send(&[4]).is_ok()).count(), drain(ends.0)),
        (3, vec![])
    );
    assert_eq!(new.read(0, &mut [0]), Ok(1));
}

#[test]
fn a_stream_carries_any_bytes_in_reads_and_writes_of_any_size() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (ends, bytes) = (facing(&host, &device, 1), pattern(3, 1_400));
    let (mut writer, mut reader) =
        (ends.0.stream(), ends.1.stream().with_timeout(Duration::from_millis(5)));
    for size in [1, 7, 495, 496, 2_000] {
        ends.0.try_send(&[]).unwrap();
        assert_eq!((reader.read_ready(), reader.read(&mut [0])), (Ok(false), Err(Error::TimedOut)));
        assert_eq!((writer.write(&[]), reader.read(&mut [])), (Ok(0), Ok(0)));
        ends.0.try_send(&[]).unwrap();
        match size % 2 {
            0 => writer.write_all(&bytes).unwrap(),
            _ => block_on(embedded_io_async::Write::write_all(&mut writer, &bytes)).unwrap(),
        }
        let (mut taken, mut buffer) = (vec![], vec![0; size]);
        while taken.len() < bytes.len() {
            let len = match taken.len() % 3 {
                0 => reader.read(&mut buffer),
                _ => block_on(embedded_io_async::Read::read(&mut reader, &mut buffer)),
            };
            taken.extend_from_slice(&buffer[..len.ok().filter(|&len| len != 0).unwrap()]);
        }
        assert_eq!(taken, bytes);
    }
}

/// Writes `len` bytes through a slice of the device's, and has them stay in its cache.
fn write_cached(chip: &Chip, draft: &mut Draft<'_, Core, false, 4>, len: usize) {
    // SAFETY: the host does not start anew while the slice lives.
    let bytes = unsafe { draft.as_mut_slice(len) }.unwrap();
    bytes.fill(7);
    let start = chip.cores[1].base() + bytes.as_ptr().addr() - chip.ram.words.as_ptr().addr();
    chip.cores[1].dirty.borrow_mut().extend(start..start + len);
}

#[test]
fn what_is_written_through_a_slice_is_neither_dropped_from_the_cache_nor_left_there() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (ends, is_clean) = (facing(&host, &device, 1), || chip.cores[1].dirty.borrow().is_empty());
    let mut old = ends.1.try_draft().unwrap();
    host.restart().unwrap();
    assert_eq!([take(ends.0), take(ends.1)], [Err(Error::Restarted), Err(Error::Restarted)]);
    // It has the same buffer.
    let mut draft = ends.1.try_draft().unwrap();
    write_cached(&chip, &mut draft, 100);
    assert_eq!(old.push(&[1]), Err(Error::Restarted));
    drop(old);
    write_cached(&chip, &mut draft, 2);
    assert_eq!((draft.push(&[8]), draft.send(), is_clean()), (Ok(()), Ok(()), true));
    assert_eq!(take(ends.0), Ok(Some(vec![7, 7, 8])));
    write_cached(&chip, &mut ends.1.try_draft().unwrap(), 100);
    assert!(is_clean());
}

#[test]
fn what_a_dropped_stream_leaves_of_a_message_is_there_for_the_next() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    let read = || {
        let mut two = [0; 2];
        ends.1.stream().read(&mut two).map(|len| two[..len].to_vec())
    };
    for _ in 0..6 {
        [&b"abcde"[..], b"fg", b"hij"].iter().for_each(|it| ends.0.try_send(it).unwrap());
        assert_eq!(ends.1.stream().read_ready(), Ok(true));
        assert_eq!([(); 6].map(|()| read().unwrap()).concat(), b"abcdefghij");
    }
    ends.0.try_send(b"old").unwrap();
    assert_eq!(
        (read(), host.restart(), read()),
        (Ok(b"ol".to_vec()), Ok(()), Err(Error::Restarted))
    );
    assert_eq!((take(ends.0), ends.0.try_send(b"new")), (Err(Error::Restarted), Ok(())));
    assert_eq!(read(), Ok(b"ne".to_vec()));
}
