//! Either side starts late, or starts again.

use moc_rpmsg::{Error, LiteConfig};

use crate::rig::{Chip, FOUR, Kind, TABLE, TestDevice, drain, facing, kinds, take};

#[test]
fn a_device_waits_for_its_host_and_writes_nothing_whatever_the_memory_holds() {
    for (kind, fill) in kinds(4, 4)
        .into_iter()
        .flat_map(|kind| [None, Some(0), Some(u32::MAX)].map(|fill| (kind, fill)))
    {
        let chip = Chip::new(kind, 4);
        fill.into_iter()
            .for_each(|fill| chip.ram.words[TABLE / 4..].iter().for_each(|word| word.set(fill)));
        let device = chip.device();
        let end = device.announce("it").unwrap();
        assert_eq!(end.receive(&mut [], chip.in_millis(5)), Err(Error::Down), "{kind:?} {fill:?}");
        assert_eq!(chip.cores[1].stores_left.get(), usize::MAX);
    }
}

#[test]
fn a_device_that_sees_its_host_half_way_through_setting_up_waits_for_the_rest() {
    for kind in kinds(2, 4)
        .into_iter()
        .filter(|kind| !matches!(kind, Kind::Lite(LiteConfig { vring_size: Some(_), .. })))
    {
        for (stores, overtakes) in (0..).flat_map(|stores| [(stores, true), (stores, false)]) {
            let chip = Chip::new(kind, 2);
            chip.cores[0].overtakes.set(overtakes);
            chip.cores[0].stores_left.set(stores);
            let (host, device) = (chip.host(), chip.device());
            if device.poll().is_ok() {
                assert!(chip.cores[0].stores_left.replace(usize::MAX) == 0 && stores > 40);
                let ends = facing(&host, &device, 1);
                assert_eq!((ends.0.try_send(&[1]), ends.1.try_send(&[2])), (Ok(()), Ok(())));
                assert_eq!((drain(ends.1), drain(ends.0)), (vec![1], vec![2]), "{kind:?}");
                break;
            }
        }
    }
}

#[test]
fn a_host_that_starts_anew_is_told_the_names_again_and_nothing_old_is_delivered() {
    for kind in kinds(4, 4) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let (connected, offered) = (host.connect("it").unwrap(), device.announce("it").unwrap());
        (0..2).for_each(|number| connected.try_send(&[number]).unwrap());
        device.poll().unwrap();
        let host = chip.host();
        let connected = host.connect("it").unwrap();
        assert_eq!([take(offered), take(offered)], [Err(Error::Restarted), Ok(None)], "{kind:?}");
        assert_eq!((offered.dropped(), device.restarts(), offered.remote()), (2, 1, None));
        assert_eq!((connected.try_send(&[7]), drain(offered)), (Ok(()), vec![7]));
    }
}

#[test]
fn a_host_that_detaches_takes_the_link_down() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    ends.1.try_send(&[1]).unwrap();
    // SAFETY: the port checks each access.
    unsafe { FOUR.load(chip.cores[0], chip.cores[0].base()) };
    assert_eq!([2, 2].map(|it| ends.1.try_send(&[it])), [Err(Error::Restarted), Err(Error::Down)]);
    assert_eq!([take(ends.1), take(ends.1)], [Err(Error::Restarted), Ok(None)]);
    host.restart().unwrap();
    assert_eq!(
        (take(ends.0), ends.1.try_send(&[3]), drain(ends.0)),
        (Err(Error::Restarted), Ok(()), vec![3])
    );
}

#[test]
fn an_rpmsg_lite_device_does_not_take_an_earlier_runs_rings_for_live_ones() {
    let chip = Chip::new(Kind::Lite(LiteConfig::MCU), 2);
    let (host, device) = (chip.host(), chip.device());
    facing(&host, &device, 1).0.try_send(&[1]).unwrap();
    let device = chip.device();
    assert_eq!(device.poll(), Err(Error::Down));
    let _host = chip.host();
    assert_eq!((device.poll(), take(device.endpoint_at(1).unwrap())), (Ok(()), Ok(None)));
}

/// Reads and sends out of order, and gives each message that it has had whole before its reset, with its address.
fn work_until_reset(chip: &Chip, device: &TestDevice) -> Vec<(u32, u8)> {
    let (ends, mut had) =
        ([1, 2].map(|address| device.endpoint_at(address).unwrap().to(address)), vec![]);
    let mut note = |address, first: Option<u8>| {
        had.extend(
            first.filter(|_| chip.cores[1].stores_left.get() != 0).map(|first| (address, first)),
        );
    };
    let first_draft = ends[0].try_draft();
    let kept = ends[0].try_receive_in_place().ok().flatten();
    let mut first = [0];
    note(1, kept.as_ref().and_then(|kept| kept.read(0, &mut first).ok()).map(|_| first[0]));
    for _ in 0..3 {
        let _ = ends[1].try_send(&[9]);
        note(2, take(ends[1]).ok().flatten().map(|message| message[0]));
    }
    drop((kept, first_draft));
    note(1, take(ends[0]).ok().flatten().map(|message| message[0]));
    had
}

#[test]
fn a_device_that_is_reset_at_any_store_loses_no_buffer_and_repeats_no_message() {
    const SENT: [(u32, u8); 8] = [(1, 0), (1, 1), (1, 2), (2, 3), (1, 4), (2, 5), (2, 6), (1, 7)];
    for kind in kinds(8, 4)
        .into_iter()
        .filter(|kind| !matches!(kind, Kind::Lite(LiteConfig { vring_size: Some(_), .. })))
    {
        for (stores, overtakes) in (0..).flat_map(|stores| [(stores, false), (stores, true)]) {
            let chip = Chip::new(kind, 8);
            chip.cores[1].overtakes.set(overtakes);
            let host = chip.host();
            let ends = [1, 2].map(|address| host.endpoint_at(address).unwrap().to(address));
            SENT.iter().for_each(|&(address, number)| {
                ends[address as usize - 1].try_send(&[number]).unwrap()
            });
            chip.cores[1].stores_left.set(stores);
            let mut had = work_until_reset(&chip, &chip.device());
            let is_done = chip.cores[1].stores_left.get() != 0;

            let device = chip.device_again();
            let again = [1, 2].map(|address| device.endpoint_at(address).unwrap().to(address));
            had.extend(
                again
                    .iter()
                    .flat_map(|end| drain(*end).into_iter().map(|number| (end.address(), number))),
            );
            had.sort_by_key(|&(address, _)| address);
            // Only a call whose last store was the core's last has taken a message for nobody.
            assert!(
                had.is_sorted_by(|a, b| a < b) && had.len() >= 7,
                "{kind:?} after {stores}: {had:?}"
            );
            assert!(drain(ends[1]).iter().all(|&number| number == 9));
            for _ in 0..2 {
                let all = Vec::from_iter(0..8);
                all.iter().for_each(|&it| {
                    assert_eq!([ends[0].try_send(&[it]), again[0].try_send(&[it])], [Ok(()); 2])
                });
                assert_eq!(
                    [drain(again[0]), drain(ends[0])],
                    [all.clone(), all],
                    "{kind:?} after {stores}"
                );
            }
            if is_done {
                assert!(stores > 60 && had.len() == 8);
                break;
            }
        }
    }
}

#[test]
fn a_second_reset_while_the_device_mends_its_rings_loses_no_buffer() {
    for (stores, more) in (0..40).flat_map(|stores| (0..8).map(move |more| (stores, more))) {
        let chip = Chip::new(FOUR, 4);
        let (host, device) = (chip.host(), chip.device());
        let ends = facing(&host, &device, 1);
        let [first, second, last] = [(); 3].map(|()| ends.1.try_draft().unwrap());
        chip.cores[1].stores_left.set(stores);
        let _ = last.send();
        std::mem::forget((first, second));
        chip.cores[1].stores_left.set(more);
        let _ = chip.device().poll();

        let device = chip.device_again();
        let end = device.endpoint_at(1).unwrap().to(1);
        while take(ends.0).unwrap().is_some() {}
        (0..4).for_each(|number| end.try_send(&[number]).unwrap());
        assert_eq!(drain(ends.0), [0, 1, 2, 3], "after {stores} and {more}");
    }
}

#[test]
fn a_name_of_the_host_before_a_restart_is_not_connected_to() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let _listening = (device.connect("other").unwrap(), host.announce("it").unwrap());
    assert_eq!((device.poll(), device.offers().count()), (Ok(()), 1));
    let _host = chip.host();
    assert_eq!(device.connect("it").unwrap().remote(), None);
}

#[test]
fn a_device_that_starts_kicks_for_what_it_may_have_passed_before_its_reset() {
    let chip = Chip::new(FOUR, 4);
    let _host = chip.host();
    assert_eq!((chip.device().poll(), chip.ram.rings[0].get()), (Ok(()), 2));
}

#[test]
fn a_device_that_sees_its_host_half_way_through_starting_anew_finds_no_fault_and_no_message() {
    for kind in kinds(2, 4)
        .into_iter()
        .filter(|kind| !matches!(kind, Kind::Lite(LiteConfig { vring_size: Some(_), .. })))
    {
        for (stores, overtakes) in (1..120).flat_map(|stores| [(stores, false), (stores, true)]) {
            let chip = Chip::new(kind, 2);
            let (host, device) = (chip.host(), chip.device());
            let ends = facing(&host, &device, 1);
            assert_eq!((ends.0.try_send(&[1]), drain(ends.1)), (Ok(()), vec![1]));
            chip.cores[0].overtakes.set(overtakes);
            chip.cores[0].stores_left.set(stores);
            host.restart().unwrap();
            let found = [take(ends.1), take(ends.1)];
            assert!(
                matches!(found, [Ok(None) | Err(Error::Restarted), Ok(None)]),
                "{kind:?} after {stores}: {found:?}"
            );
            let is_done = chip.cores[0].stores_left.get() != 0;
            assert!(is_done || stores < 119);
            // It goes on with the old rings only while nothing of them has changed.
            if device.poll().is_ok() && device.restarts() == 0 {
                assert!(stores <= 2, "{kind:?} after {stores}");
            }
        }
    }
}

#[test]
fn a_device_does_not_take_a_new_ring_0_with_the_old_ring_1() {
    let kind = kinds(4, 4)[3];
    let Kind::Lite(LiteConfig { vring_size: Some(ring), .. }) = kind else { unreachable!() };
    let chip = Chip::new(kind, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    ends.0.try_send(b"old").unwrap();
    assert_eq!(device.poll(), Ok(()));
    let second = &chip.ram.words[(TABLE + ring) / 4..][..ring / 4];
    let old = second.to_vec();
    let host = chip.host();
    let swap = || second.iter().zip(&old).for_each(|(now, other)| now.swap(other));

    swap();
    let device = chip.device_again();
    assert_eq!(device.poll(), Err(Error::Down));
    swap();
    let ends = facing(&host, &device, 1);
    ends.0.try_send(&[7]).unwrap();
    assert_eq!(drain(ends.1), [7]);
}

#[test]
fn a_connected_endpoint_of_a_device_that_was_reset_binds_when_the_host_speaks() {
    for (kind, receives) in kinds(4, 4).into_iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        let chip = Chip::new(kind, 4);
        let (host, device) = (chip.host(), chip.device());
        let (before, offered) = (device.connect("it").unwrap(), host.announce("it").unwrap());
        assert_eq!((before.try_send(&[1]), drain(offered)), (Ok(()), vec![1]), "{kind:?}");
        let device = chip.device_again();
        let after = device.connect("it").unwrap();
        assert_eq!((device.poll(), offered.try_send(&[3])), (Ok(()), Ok(())));
        if receives {
            assert_eq!(drain(after), [3]);
        }
        assert_eq!((after.try_send(&[4]), drain(offered)), (Ok(()), vec![4]), "{kind:?}");
    }
}
