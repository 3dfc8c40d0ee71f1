//! What becomes of messages that their endpoint is slow to read, or never reads.

use std::time::Duration;

use moc_rpmsg::{Endpoint, Error, Link, Transport};
use moc_services::Ready;

use crate::rig::{Chip, Core, FOUR, drain, facing, kinds, take};

type Way<'a, S, R> = (Endpoint<'a, S>, Endpoint<'a, R>);

fn flood<S: Transport, const R: bool>(
    chip: &Chip,
    unread: Way<'_, S, Link<Core, R, 4>>,
    read: Way<'_, S, Link<Core, R, 4>>,
) {
    // While there is a buffer to spare, nothing is lost however long that lasts.
    (0..3).for_each(|number| unread.0.try_send(&[number]).unwrap());
    for number in 0..20 {
        chip.pass_millis(5_000);
        assert_eq!((read.0.try_send(&[number]), drain(read.1)), (Ok(()), vec![number]));
    }
    unread.0.try_send(&[3]).unwrap();
    assert_eq!(read.1.receive(&mut [], chip.in_millis(990)), Err(Error::TimedOut));
    assert_eq!((read.0.try_send(&[1]), unread.1.dropped()), (Err(Error::Full), 0));
    assert_eq!(read.1.receive(&mut [], chip.in_millis(20)), Err(Error::TimedOut));
    // From then on the others do not wait again.
    for number in 4..100 {
        assert_eq!((read.0.try_send(&[number]), drain(read.1)), (Ok(()), vec![number]));
        assert_eq!((unread.0.try_send(&[number]), drain(read.1)), (Ok(()), vec![]));
    }
    assert_eq!((take(unread.1), unread.1.dropped()), (Err(Error::Lost { count: 97 }), 97));
    // Once it reads, it has its grace again.
    assert_eq!((unread.0.try_send(&[100]), drain(read.1)), (Ok(()), vec![]));
    assert_eq!(drain(unread.1), [97, 98, 99, 100]);
}

#[test]
fn an_endpoint_that_nobody_reads_stops_the_others_once_and_keeps_its_newest() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let (unread, read) = (facing(&host, &device, 1), facing(&host, &device, 2));
        flood(&chip, unread, read);
        flood(&chip, (unread.1, unread.0), (read.1, read.0));
    }
}

#[test]
fn a_slow_reader_loses_nothing_while_another_endpoint_waits() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (slow, idle) = (facing(&host, &device, 1), facing(&host, &device, 2));
    let mut numbers = (0..).peekable();
    for expected in 0..50 {
        while numbers.next_if(|&number| slow.0.try_send(&[number]).is_ok()).is_some() {}
        assert_eq!(idle.1.receive(&mut [], chip.in_millis(900)), Err(Error::TimedOut));
        assert_eq!(take(slow.1), Ok(Some(vec![expected])));
    }
}

#[test]
fn nothing_is_lost_while_nobody_waits_or_with_an_endless_grace() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (unread, idle) = (facing(&host, &device, 1), facing(&host, &device, 2));
    (0..4).for_each(|number| unread.0.try_send(&[number]).unwrap());
    for _ in 0..3 {
        assert_eq!((device.poll(), idle.1.try_send(&[0])), (Ok(()), Ok(())));
        chip.pass_millis(5_000);
    }
    unread.1.set_grace(Duration::MAX);
    assert_eq!(idle.1.receive(&mut [], chip.in_millis(60_000)), Err(Error::TimedOut));
    assert!(chip.cores[1].sleeps.get() <= 2);
    assert_eq!(drain(unread.1), [0, 1, 2, 3]);
}

#[test]
fn the_endpoint_with_most_buffers_is_the_one_that_loses() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let [few, many, idle] = [1, 2, 3].map(|address| facing(&host, &device, address));
    (0..)
        .zip([few, many, many, many])
        .for_each(|(number, ends)| ends.0.try_send(&[number]).unwrap());
    many.1.set_grace(Duration::ZERO);
    assert_eq!((drain(idle.1), drain(few.1)), (vec![], vec![0]));
    assert_eq!((take(many.1), drain(many.1)), (Err(Error::Lost { count: 1 }), vec![2, 3]));
}

#[test]
fn each_endpoint_has_its_messages_in_order_however_they_are_read() {
    fn shuffle<S: Transport, R: Transport>(ways: [Way<'_, S, R>; 3], random: &mut moc_sim::Random) {
        let (mut sent, mut taken) = ([0u8; 3], [0u8; 3]);
        for _ in 0..2_000 {
            let index = random.below(3);
            if random.one_in(2) {
                sent[index] =
                    sent[index].wrapping_add(ways[index].0.try_send(&[sent[index]]).is_ok().into());
            } else {
                let expected = (taken[index] != sent[index]).then(|| vec![taken[index]]);
                taken[index] = taken[index].wrapping_add(expected.is_some().into());
                assert_eq!(take(ways[index].1), Ok(expected));
            }
        }
    }
    let mut random = moc_sim::Random::new(2);
    for (kind, count) in
        [1, 2, 8].into_iter().flat_map(|count| kinds(count, 4).map(|kind| (kind, count)))
    {
        let chip = Chip::new(kind, count);
        let (host, device) = (chip.host(), chip.device());
        let ways = [1, 2, 3].map(|address| facing(&host, &device, address));
        shuffle(ways, &mut random);
        shuffle(ways.map(|(host, device)| (device, host)), &mut random);
    }
}

#[test]
fn each_stall_has_its_own_grace_also_when_the_counts_have_wrapped() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (slow, idle) = (facing(&host, &device, 1), facing(&host, &device, 2));
    for _ in 0..2 {
        (0..4).for_each(|number| slow.0.try_send(&[number]).unwrap());
        assert_eq!((drain(idle.1), drain(slow.1)), (vec![], vec![0, 1, 2, 3]));
        for _ in 4..1 << 16 {
            slow.0.try_send(&[0]).unwrap();
            slow.1.try_receive(&mut [0]).unwrap();
        }
        chip.pass_millis(5_000);
    }
}

#[test]
fn a_wait_outlasts_a_grace_although_a_handler_looks_at_the_unread_endpoint() {
    fn after_masks(core: &'static Core, masks: usize, handler: impl FnOnce() + 'static) {
        core.interrupt.set(Some(match masks {
            0 => Box::new(handler),
            _ => Box::new(move || after_masks(core, masks - 1, handler)),
        }));
    }
    for masks in 0..4 {
        let chip = Chip::new(FOUR, 4);
        let (host, device) = (&*Box::leak(chip.host().into()), &*Box::leak(chip.device().into()));
        let (unread, idle) = (facing(host, device, 1), facing(host, device, 2));
        (0..4).for_each(|number| unread.0.try_send(&[number]).unwrap());
        assert_eq!(idle.1.receive(&mut [], chip.in_millis(5)), Err(Error::TimedOut));
        after_masks(chip.cores[1], masks, move || assert!(unread.1.is_ready()));
        let sleeps = chip.cores[1].sleeps.get();
        assert_eq!(idle.1.receive(&mut [], chip.in_millis(500)), Err(Error::TimedOut));
        assert!(chip.cores[1].sleeps.get() - sleeps > 400, "after {masks}");
    }
}

#[test]
fn a_sender_that_waits_for_room_sleeps_through_a_grace() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (unread, idle) = (facing(&host, &device, 1), facing(&host, &device, 2));
    (0..4)
        .for_each(|it| assert_eq!([unread.0.try_send(&[it]), idle.1.try_send(&[it])], [Ok(()); 2]));
    assert_eq!(take(idle.1), Ok(None));
    assert_eq!(idle.1.send(&[1], chip.in_millis(60_000)), Err(Error::TimedOut));
    assert!(chip.cores[1].sleeps.get() <= 2);
}

#[test]
fn an_endpoint_with_no_grace_does_not_stop_a_peer_of_firmware_that_only_polls() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    ends.1.set_grace(Duration::ZERO);
    (0..20).for_each(|number| {
        assert_eq!((ends.0.try_send(&[number]), device.poll()), (Ok(()), Ok(())))
    });
    assert_eq!((take(ends.1), drain(ends.1)), (Err(Error::Lost { count: 17 }), vec![17, 18, 19]));
}

#[test]
fn a_loss_from_before_a_restart_is_not_told_after_it() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    ends.1.set_grace(Duration::ZERO);
    (0..6).for_each(|number| {
        assert_eq!((ends.0.try_send(&[number]), device.poll()), (Ok(()), Ok(())))
    });
    assert_eq!((host.restart(), take(ends.0)), (Ok(()), Err(Error::Restarted)));
    ends.0.try_send(&[9]).unwrap();
    assert_eq!(
        (take(ends.1), drain(ends.1), ends.1.dropped()),
        (Err(Error::Restarted), vec![9], 6)
    );
}
