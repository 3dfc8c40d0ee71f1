//! Where each layout has its parts, and what it refuses.

use moc_rpmsg::{
    Device, Endpoint, Error, Fault, Flaw, Host, Layout, LiteConfig, ResourceTable, Rings,
    Transport, ZephyrConfig,
};

use crate::rig::{BUS, Chip, FOUR, Kind, TABLE, facing, kinds, pattern, take};

fn pass_on<S: Transport, R: Transport>(
    from: Endpoint<'_, S>,
    to: Endpoint<'_, R>,
    number: usize,
    len: usize,
) {
    // The buffers start at every alignment.
    let (sent, mut taken) = (pattern(number, len + 3), [0; 500]);
    let (sent, into) = (&sent[number % 4..][..len], &mut taken[number / 4 % 4..]);
    assert_eq!(from.try_send(sent), Ok(()));
    assert_eq!(to.try_receive(into).unwrap().map(|it| it.len), Some(len));
    assert!(into[..len] == *sent && into[len..].iter().all(|&byte| byte == 0));
}

#[test]
fn every_length_goes_both_ways_in_every_layout() {
    for (kind, count) in
        [1, 2, 16, 256].into_iter().flat_map(|count| kinds(count, 4).map(|kind| (kind, count)))
    {
        let chip = Chip::new(kind, count);
        let device = chip.device();
        let offered = device.announce("echo").unwrap();
        assert_eq!(device.poll(), Err(Error::Down), "{kind:?}");
        let host = chip.host();
        let connected = host.connect("echo").unwrap();
        (0..3).for_each(|_| assert_eq!((device.poll(), host.poll()), (Ok(()), Ok(())), "{kind:?}"));
        for len in 1..=496 {
            pass_on(connected, offered, len / 3, len);
            pass_on(offered, connected, len / 5, len);
        }
        let too_long = Err(Error::TooLong { limit: 496 });
        assert_eq!([offered.try_send(&[0; 497]), connected.try_send(&[0; 497])], [too_long; 2]);
        let sent = [(); 2].map(|()| (0..).take_while(|_| offered.try_send(b"x").is_ok()).count());
        assert_eq!((sent, offered.try_send(b"x")), ([count, 0], Err(Error::Full)), "{kind:?}");
    }
}

#[test]
fn the_counts_wrap() {
    for kind in [kinds(2, 4)[0], kinds(2, 4)[2]] {
        let chip = Chip::new(kind, 2);
        let (host, device) = (chip.host(), chip.device());
        let (ends, unread) = (facing(&host, &device, 1), facing(&host, &device, 2));
        for number in 0..66_000 {
            if number == 65_000 {
                assert_eq!([unread.0.try_send(b"down"), unread.1.try_send(b"up")], [Ok(()); 2]);
            }
            pass_on(ends.0, ends.1, number, 4);
            pass_on(ends.1, ends.0, number, 4);
        }
        assert_eq!(
            [take(unread.0), take(unread.1)],
            [Ok(Some(b"up".into())), Ok(Some(b"down".into()))]
        );
    }
}

#[test]
fn an_empty_message_is_one_but_for_zephyr() {
    for kind in kinds(2, 4) {
        let chip = Chip::new(kind, 2);
        let (host, device) = (chip.host(), chip.device());
        let ends = facing(&host, &device, 1);
        let expected = match kind {
            Kind::Zephyr(..) => (Err(Error::NoBytes), Ok(None)),
            _ => (Ok(()), Ok(Some(vec![]))),
        };
        assert_eq!((ends.0.try_send(&[]), take(ends.1)), expected);
    }
}

/// The address and length in the first descriptor of the ring at `offset`, and the counts of its two parts.
fn ring_at(chip: &Chip, offset: usize, count: usize, used: usize) -> (u64, u32, [u32; 2]) {
    let word = |at| chip.word(offset + at).get();
    (
        u64::from(word(0)) + (u64::from(word(4)) << 32) - BUS,
        word(8),
        [word(16 * count) >> 16, word(used) >> 16],
    )
}

#[test]
fn rpmsg_lite_has_its_rings_first_and_fills_the_used_part_of_ring_1() {
    let chip = Chip::new(Kind::Lite(LiteConfig::MCU), 2);
    chip.host();
    assert_eq!(
        [0, 80].map(|at| ring_at(&chip, at, 2, 48)),
        [(160, 512, [2, 0]), (1_184, 512, [0, 2])]
    );
    let chip = Chip::new(Kind::Lite(LiteConfig::IMX), 2);
    chip.host();
    let rings = [0, 0x8000].map(|at| ring_at(&chip, at, 2, 0x1000));
    assert_eq!(rings, [(0x1_0000, 512, [2, 0]), (0x1_0400, 512, [0, 2])]);
}

#[test]
fn zephyr_has_a_status_then_the_buffers_then_ring_1_and_as_many_as_fit() {
    // Sixteen buffers each way take 17,248 bytes behind the status, and Zephyr wants more than that.
    for (len, count, used, ring) in [(17_256, 16, 296, 432), (17_252, 8, 152, 224)] {
        let chip = Chip::new(Kind::Zephyr(ZephyrConfig::DEFAULT, len), 0);
        chip.host();
        let rings = [ring, 0].map(|at| ring_at(&chip, 4 + 1_024 * count + at, count, used));
        assert_eq!(rings, [(4, 512, [count as u32, 0]), (4 + 512 * count as u64, 512, [0, 0])]);
        assert_eq!(chip.word(0).get() & 0xff, 7);
    }
}

#[test]
fn a_table_has_the_entries_that_remoteproc_reads() {
    let chip = Chip::new(FOUR, 4);
    let table = ResourceTable::new(Rings::new(8).at(0x1000, 0x2000).aligned_to(16));
    let table = table
        .carveout("heap", 0x3000, 64)
        .device_memory("uart", 0x4000, 0x5000, 32)
        .trace_at(0x6000, 16);
    table.copy_to(chip.cores[0], &chip.cores[0].memory(0..TABLE));
    let words = |at: u32, len| {
        Vec::from_iter(chip.ram.words[at as usize / 4..][..len].iter().map(|word| word.get()))
    };
    let [1, 4, 0, 0, carveout, uart, trace, device] = words(0, 8)[..] else {
        panic!("{:?}", words(0, 8))
    };
    let name = |text: &[u8; 4]| u32::from_le_bytes(*text);
    assert_eq!(words(carveout, 8), [0, 0x3000, u32::MAX, 64, 0, 0, name(b"heap"), 0]);
    assert_eq!(words(uart, 8), [1, 0x4000, 0x5000, 32, 0, 0, name(b"uart"), 0]);
    assert_eq!(words(trace, 6), [2, 0x6000, 16, 0, name(b"trac"), name(b"e\0\0\0")]);
    // The device's number is 2: OpenAMP's host drops the kicks of a ring that has the same.
    assert_eq!(
        words(device, 17),
        [3, 7, 2, 1, 0, 0, 0x200, 0x1000, 16, 8, 0, 0, 0x2000, 16, 8, 1, 0]
    );
}

#[test]
fn rings_may_have_fixed_addresses_apart_from_the_buffers_and_buffers_another_size() {
    let chip = Chip::with_bytes(Kind::OpenAmp(Rings::new(4).at(0x7100, 0x7000)), 4_096);
    let layout = |rank: usize| {
        let part = |range, address| chip.cores[rank].memory(range).seen_by_peer_at(address);
        let layout = Layout::openamp(part(0..TABLE, 0), part(3_072..4_096, 0x9000));
        layout.with_rings_in(part(TABLE..2_048, 0x7000)).with_buffer_size(128)
    };
    let host = Host::new(chip.cores[0], layout(0), [1; 2]).unwrap();
    let device = Device::new(chip.cores[1], layout(1).with_buffer_size(512), [0; 2]).unwrap();
    let ends = facing(&host, &device, 1);
    pass_on(ends.0, ends.1, 0, 112);
    pass_on(ends.1, ends.0, 0, 112);
    assert_eq!(
        [ends.0.try_send(&[0; 113]), ends.1.try_send(&[0; 113])],
        [Err(Error::TooLong { limit: 112 }); 2]
    );
    assert_eq!(embedded_io::Write::write(&mut ends.1.stream(), &[0; 300]), Ok(112));
}

#[test]
fn a_layout_that_cannot_work_is_refused_with_the_cause() {
    let refusal = |kind, bytes, line| {
        let chip = Chip::with_bytes(kind, bytes);
        chip.cores[0].line.set(line);
        chip.try_host().err()
    };
    let (lite, flawed) = (LiteConfig::MCU, |flaw| Some(Error::BadLayout { flaw }));
    assert_eq!(refusal(Kind::Lite(lite), TABLE + 2_208, 1), None);
    assert_eq!(
        refusal(Kind::Lite(lite), TABLE + 2_204, 1),
        Some(Error::TooSmall { needed: 2_208 })
    );
    assert_eq!(refusal(FOUR, TABLE + 4_096, 1), Some(Error::TooSmall { needed: 4_456 }));
    assert_eq!(refusal(FOUR, TABLE + 4_456, 1), None);
    assert_eq!(refusal(Kind::Lite(lite), 8_192, 32), flawed(Flaw::Alignment));
    for (config, flaw) in [
        (LiteConfig { buffer_count: 3, ..lite }, Flaw::Count),
        (LiteConfig { buffer_count: 0, ..lite }, Flaw::Count),
        (LiteConfig { buffer_count: 512, ..lite }, Flaw::Count),
        (LiteConfig { payload_size: 8, ..lite }, Flaw::BufferSize),
        (LiteConfig { payload_size: usize::MAX, ..lite }, Flaw::BufferSize),
        (LiteConfig { vring_align: 0, ..lite }, Flaw::Alignment),
        (LiteConfig { vring_align: 24, ..lite }, Flaw::Alignment),
        (LiteConfig { vring_size: Some(16), ..lite }, Flaw::Ring),
    ] {
        assert_eq!(refusal(Kind::Lite(config), 8_192, 1), flawed(flaw), "{config:?}");
    }
    let zephyr = Kind::Zephyr(ZephyrConfig::DEFAULT, 0);
    assert_eq!(refusal(zephyr, TABLE + 1_000, 1), Some(Error::TooSmall { needed: 1_112 }));
    assert_eq!(refusal(zephyr, TABLE + 1_112, 1), None);
    assert_eq!(refusal(Kind::OpenAmp(Rings::new(4).at(0, 256)), 8_192, 1), flawed(Flaw::Ring));

    let chip = Chip::new(FOUR, 4);
    assert_eq!(
        Device::<_, 1>::new(chip.cores[1], chip.layout(1), [0, 1]).err(),
        flawed(Flaw::Doorbell)
    );
    chip.ram.words[0].set(2);
    assert_eq!(chip.try_host().err(), flawed(Flaw::Table));
}

#[test]
fn a_device_that_has_the_wrong_address_for_the_buffers_says_so() {
    let chip = Chip::new(Kind::Lite(LiteConfig::MCU), 2);
    let _host = chip.host();
    let layout = Layout::rpmsg_lite(chip.cores[1].memory(TABLE..4_096), LiteConfig::MCU);
    let device = Device::<_, 1>::new(chip.cores[1], layout, [0; 2]).unwrap();
    assert_eq!(take(device.announce("it").unwrap()), Err(Error::Failed { fault: Fault::Address }));
}

#[test]
fn a_payload_size_of_rpmsg_lite_that_is_not_whole_words_is_the_limit() {
    let config = LiteConfig { buffer_count: 4, payload_size: 101, ..LiteConfig::MCU };
    let chip = Chip::new(Kind::Lite(config), 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    for number in 0..8 {
        pass_on(ends.0, ends.1, number, 101);
        pass_on(ends.1, ends.0, number, 101);
    }
    let refused = [ends.0.try_send(&[0; 102]), ends.1.try_send(&[0; 102])];
    assert_eq!(refused, [Err(Error::TooLong { limit: 101 }); 2]);
}
