//! Names, addresses, and what a call gives when it cannot be done.

use moc_rpmsg::{Error, Fault, Trace};

use crate::rig::{Chip, FOUR, Kind, TestHost, assert_state_is_guarded, drain, facing, kinds, take};

fn offers(host: &TestHost) -> Vec<(String, u32)> {
    host.poll().unwrap();
    host.offers().map(|(name, address)| (name.as_str().to_owned(), address)).collect()
}

#[test]
fn a_name_is_connected_to_before_or_after_it_is_announced() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let early = host.connect("early").unwrap();
        assert_eq!((early.try_send(b"x"), early.remote()), (Err(Error::Unbound), None));
        let served = ["late", "early", "late"].map(|name| device.announce(name).unwrap());
        assert_eq!(offers(&host), [("late".into(), 1_024), ("late".into(), 1_026)]);
        let ends = [host.connect("late").unwrap(), early, host.connect("late").unwrap()];
        assert_eq!(offers(&host), []);
        for (number, (end, served)) in (0..).zip(ends.into_iter().zip(served)) {
            assert_eq!(
                (end.try_send(&[number]), drain(served)),
                (Ok(()), vec![number]),
                "{kind:?}"
            );
            assert_eq!(
                (end.remote(), served.remote()),
                (Some(served.address()), Some(end.address()))
            );
            host.poll().unwrap();
        }
        assert_eq!([host.undelivered(), device.undelivered()], [0; 2]);
    }
}

#[test]
fn a_name_that_finds_no_room_is_kept_until_it_is_connected_to_or_withdrawn() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let plain = [1, 2, 3, 4].map(|address| host.endpoint_at(address).unwrap());
        let [gone, late] = ["gone", "late"].map(|name| device.announce(name).unwrap());
        assert_eq!(offers(&host), [("gone".into(), 1_024), ("late".into(), 1_025)]);
        gone.close();
        assert_eq!(offers(&host), [("late".into(), 1_025)]);
        plain[..2].iter().for_each(|end| end.close());
        let ends = ["gone", "late"].map(|name| host.connect(name).unwrap());
        assert_eq!(ends.map(|end| end.try_send(&[7])), [Err(Error::Unbound), Ok(())], "{kind:?}");
        assert_eq!((drain(late), offers(&host), host.undelivered()), (vec![7], vec![], 0));
    }
}

#[test]
fn names_that_nobody_wants_leave_half_of_the_buffers_for_messages() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let plain = [1, 2, 3, 4].map(|address| host.endpoint_at(address).unwrap());
    let sender = ["a", "b", "c", "d"].map(|name| device.announce(name).unwrap())[0].to(1);
    assert_eq!((offers(&host).len(), host.undelivered()), (2, 2));
    for _ in 0..5 {
        assert_eq!((0..).take_while(|&number| sender.try_send(&[number]).is_ok()).count(), 2);
        assert_eq!(drain(plain[0]), [0, 1]);
    }
}

#[test]
fn a_host_may_announce_too() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (connected, offered) =
        (device.connect("clock").unwrap(), host.announce_at("clock", 77).unwrap());
    assert_eq!(
        (connected.try_send(&[1]), drain(offered), connected.remote()),
        (Ok(()), vec![1], Some(77))
    );
}

#[test]
fn zephyrs_greeting_lets_the_device_speak_first_and_is_answered_once() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let (connected, offered) = (host.connect("it").unwrap(), device.announce("it").unwrap());
        host.poll().unwrap();
        let Kind::Zephyr(..) = kind else {
            assert_eq!(offered.send(&[1], chip.in_millis(5)), Err(Error::Unbound));
            continue;
        };
        // Its answer has taken one buffer.
        assert_eq!(
            [1, 2, 3, 4].map(|it| offered.try_send(&[it])),
            [Ok(()), Ok(()), Ok(()), Err(Error::Full)]
        );
        assert_eq!((drain(connected), drain(offered)), (vec![1, 2, 3], vec![]));
    }
}

#[test]
fn a_closed_name_is_withdrawn_after_its_messages_and_may_come_again() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (connected, offered) = (host.connect("it").unwrap(), device.announce("it").unwrap());
    (0..3).for_each(|number| connected.try_send(&[number]).unwrap());
    offered.try_send(&[9]).unwrap();
    offered.close();
    assert_eq!((offered.try_send(&[1]), take(offered)), (Err(Error::Closed), Err(Error::Closed)));
    assert_eq!((device.undelivered(), host.poll()), (3, Ok(())));
    assert_eq!(
        [(); 3].map(|()| take(connected)),
        [Ok(Some(vec![9])), Err(Error::Withdrawn), Ok(None)]
    );
    assert_eq!(connected.try_send(&[1]), Err(Error::Unbound));

    let again = device.announce("it").unwrap();
    offered.close();
    assert_ne!(again.address(), offered.address());
    assert_eq!((0..).take_while(|&number| connected.try_send(&[number]).is_ok()).count(), 4);
    assert_eq!((take(offered), drain(again)), (Err(Error::Closed), vec![0, 1, 2, 3]));
}

#[test]
fn announcements_wait_for_buffers_and_go_before_messages() {
    let chip = Chip::new(kinds(1, 4)[0], 1);
    let (host, device) = (chip.host(), chip.device());
    let ends = ["a", "b", "c"].map(|name| device.announce(name).unwrap());
    ends[0].close();
    ends[2].close();
    let mut seen = vec![];
    while ends[1].to(1).try_send(&[1]) == Err(Error::Full) {
        seen.push(Vec::from_iter(offers(&host).into_iter().map(|(name, _)| name)));
    }
    assert_eq!(seen, [&["a"][..], &[], &["b"]]);
}

#[test]
fn an_endpoint_answers_the_sender_of_what_it_has_read_unless_it_is_told_otherwise() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (server, clients) =
        (device.endpoint_at(0).unwrap(), [5, 6].map(|it| host.endpoint_at(it).unwrap().to(0)));
    clients.iter().for_each(|client| client.try_send(b"?").unwrap());
    for source in [5, 6] {
        assert_eq!(server.try_receive(&mut [0]).unwrap().map(|it| it.source), Some(source));
        server.try_send(&[source as u8]).unwrap();
    }
    server.to(5).try_send(&[7]).unwrap();
    server.to(8).try_send(&[8]).unwrap();
    assert_eq!((clients.map(drain), host.undelivered()), ([vec![5, 7], vec![6]], 1));
}

#[test]
fn bad_names_and_addresses_and_an_endpoint_too_many_are_refused() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    for name in ["", "a\0b", &"n".repeat(32)] {
        assert_eq!(
            [device.announce(name).err(), device.connect(name).err()],
            [Some(Error::BadName); 2]
        );
    }
    let fixed = device.announce_at(&"n".repeat(31), 1_024).unwrap();
    for address in [53, 1_024, u32::MAX] {
        assert_eq!(device.endpoint_at(address).err(), Some(Error::BadAddress { address }));
    }
    assert_eq!([(); 3].map(|()| device.announce("it").unwrap().address()), [1_025, 1_026, 1_027]);
    assert_eq!(device.endpoint_at(1).err(), Some(Error::TooManyEndpoints { limit: 4 }));
    host.endpoint_at(1).unwrap();
    assert_eq!((offers(&host)[0].0.len(), offers(&host).len(), host.undelivered()), (31, 4, 0));
    fixed.close();
    assert_eq!((offers(&host).len(), device.endpoint_at(1).is_ok()), (3, true));
}

#[test]
fn a_message_that_does_not_fit_is_cut_short_and_its_length_told() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (ends, mut buffer) = (facing(&host, &device, 1), [0; 3]);
    [&b"hello"[..], b"x"].into_iter().for_each(|message| ends.0.try_send(message).unwrap());
    assert_eq!(
        (ends.1.try_receive(&mut buffer), buffer),
        (Err(Error::Truncated { len: 5 }), *b"hel")
    );
    assert_eq!(drain(ends.1), b"x");
}

#[test]
fn a_deadline_names_what_was_lacking_and_linux_is_never_polled() {
    let chip = Chip::new(FOUR, 4);
    let device = chip.device();
    let end = device.endpoint_at(1).unwrap().to(1);
    assert_eq!(end.receive(&mut [], chip.in_millis(60_000)), Err(Error::Down));
    assert_eq!(end.send(&[0; 497], chip.in_millis(60_000)), Err(Error::TooLong { limit: 496 }));
    let _host = chip.host();
    assert_eq!(end.receive(&mut [], chip.in_millis(60_000)), Err(Error::TimedOut));
    (0..4).for_each(|_| end.try_send(&[1]).unwrap());
    assert_eq!(end.send(&[1], chip.in_millis(60_000)), Err(Error::TimedOut));
    assert_eq!(chip.ram.now.get() / 1_000, 180_000);
    assert!(chip.cores[1].sleeps.get() <= 4);
}

#[test]
fn room_is_kicked_for_only_while_a_sender_waits() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    let kicks_for = |messages: u8| {
        (0..messages).for_each(|number| _ = ends.0.try_send(&[number]));
        let before = chip.ram.rings[0].get();
        drain(ends.1);
        chip.ram.rings[0].get() - before
    };
    assert_eq!([4, 5, 1, 4].map(kicks_for), [0, 4, 0, 0]);
}

#[test]
fn each_kind_of_bad_word_cuts_the_peer_off_until_the_link_starts_anew() {
    // Ring 1 is at 192, and its last buffer is the first to be used.
    let (descriptor, available) = (192 + 48, 192 + 64);
    for (offset, change, fault) in [
        (available, 4 << 16, Fault::Index),
        (available + 4, 1, Fault::Index),
        (descriptor, 1 << 20, Fault::Address),
        (descriptor + 4, 1, Fault::Address),
        (descriptor + 8, 1 << 31, Fault::Address),
        (descriptor, 2u32.wrapping_neg(), Fault::Alignment),
        (descriptor + 8, 500u32.wrapping_neg(), Fault::Length),
        (descriptor + 8, 493u32.wrapping_neg(), Fault::Length),
    ] {
        let chip = Chip::new(FOUR, 4);
        let (host, device) = (chip.host(), chip.device());
        let ends = facing(&host, &device, 1);
        ends.0.try_send(b"four").unwrap();
        let old = chip.word(offset).replace(chip.word(offset).get().wrapping_add(change));
        assert_eq!(take(ends.1), Err(Error::Failed { fault }));
        chip.word(offset).set(old);
        assert_eq!(
            [take(ends.1).err(), ends.1.try_send(&[1]).err()],
            [Some(Error::Failed { fault }); 2]
        );
        host.restart().unwrap();
        assert_eq!(ends.0.try_send(&[1]), Err(Error::Restarted));
        assert_eq!(
            (take(ends.1), ends.0.try_send(&[2]), drain(ends.1)),
            (Err(Error::Restarted), Ok(()), vec![2])
        );
    }
}

#[test]
fn a_trace_keeps_its_newest_lines_whole_and_in_order() {
    use std::fmt::Write;
    let (chip, trace) = (Chip::new(FOUR, 4), Trace::<64>::new());
    for number in 0..200 {
        writeln!(trace.writer(chip.cores[1]), "line\0 {number}").unwrap();
        // SAFETY: the text ends with a zero, and nothing writes it meanwhile.
        let text = unsafe { std::ffi::CStr::from_ptr(trace.text().cast()) }.to_str().unwrap();
        let count = text.lines().count();
        assert!(
            text.lines().eq((number + 1 - count..=number).map(|it| format!("line {it}"))),
            "{text}"
        );
        assert!(count > number.min(2) && text.len() < 64);
    }
}

#[test]
fn safe_code_gets_at_a_links_state_only_with_interrupts_masked() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    assert_state_is_guarded(chip.cores[1], &device, ends.0, ends.1);
}

#[test]
fn a_name_is_withdrawn_before_it_is_announced_again_whichever_slots_they_have() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (first, old) = (device.endpoint_at(1).unwrap(), device.announce_at("it", 5).unwrap());
    let connected = host.connect("it").unwrap();
    while first.to(9).try_send(&[0]).is_ok() {}
    [first, old].into_iter().for_each(|end| end.close());
    let new = device.announce_at("it", 5).unwrap();
    assert_eq!(
        (host.poll(), device.poll(), take(connected)),
        (Ok(()), Ok(()), Err(Error::Withdrawn))
    );
    assert_eq!((connected.try_send(&[1]), drain(new)), (Ok(()), vec![1]));
}

#[test]
fn a_buffer_with_no_room_for_an_announcement_cuts_the_peer_off() {
    let chip = Chip::new(FOUR, 4);
    let (_host, device) = (chip.host(), chip.device());
    // The length in ring 0's first descriptor.
    chip.word(8).set(55);
    let (end, failed) =
        (device.announce("it").unwrap().to(1), Error::Failed { fault: Fault::Length });
    assert_eq!(take(end), Err(failed));
    assert_eq!(embedded_io::Write::write(&mut end.stream(), &[1]), Err(failed));
}
