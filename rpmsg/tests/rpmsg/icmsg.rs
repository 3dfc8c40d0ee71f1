//! ICMsg against itself, and against the `icmsg` crate.

use std::future::ready;

use embassy_futures::block_on;
use icmsg::transport::{RecvError, SendError};
use moc_rpmsg::{Error, Fault, Flaw, Icmsg, IcmsgConfig};

use crate::rig::{Chip, Core, FOUR, TABLE, assert_state_is_guarded, drain, pattern, take};

const REGION: usize = 256;

pub fn open(chip: &Chip, rank: usize, config: IcmsgConfig) -> Icmsg<Core> {
    let region = |index: usize| {
        chip.cores[rank].memory(TABLE + index * REGION..TABLE + (index + 1) * REGION)
    };
    Icmsg::new(chip.cores[rank], region(rank), region(1 - rank), config, 1 - rank).unwrap()
}

pub fn chip() -> Chip {
    Chip::with_bytes(FOUR, TABLE + 2 * REGION)
}

pub fn bind(links: [&Icmsg<Core>; 2]) {
    let states = [0, 1, 0, 1, 0].map(|rank| links[rank].poll());
    assert_eq!(states[3..], [Ok(()); 2]);
}

#[test]
fn every_length_goes_both_ways_from_every_place_in_the_ring() {
    for (has_sessions, dcache_alignment, longest) in
        [(false, 0, 240), (true, 0, 236), (false, 32, 212), (true, 32, 212)]
    {
        let (chip, config) =
            (chip(), IcmsgConfig { has_sessions, dcache_alignment, longest: 1_000 });
        let first = open(&chip, 0, config);
        assert_eq!(first.endpoint().send(&[1], chip.in_millis(5)), Err(Error::Down));
        let second = open(&chip, 1, config);
        bind([&first, &second]);
        let ends = [first.endpoint(), second.endpoint()];
        for (number, len) in (1..=longest).cycle().take(9 * longest).enumerate() {
            let message = pattern(number, len);
            assert_eq!(ends.map(|end| end.try_send(&message)), [Ok(()); 2]);
            assert_eq!(ends.map(take), [(); 2].map(|()| Ok(Some(message.clone()))));
        }
        let refused = [0, longest + 1].map(|len| ends[0].try_send(&vec![0; len]));
        assert_eq!(refused, [Err(Error::NoBytes), Err(Error::TooLong { limit: longest as u32 })]);
        let count = (0..).take_while(|&number| ends[0].try_send(&[number]).is_ok()).count();
        assert_eq!((count, drain(ends[1])), ((longest + 4) / 8, Vec::from_iter(0..count as u8)));
    }
}

#[test]
fn a_sender_finds_room_although_nothing_kicks() {
    let chip = chip();
    let (sender, receiver) =
        (open(&chip, 0, IcmsgConfig::PLAIN), open(&chip, 1, IcmsgConfig::PLAIN));
    bind([&sender, &receiver]);
    assert_eq!(sender.endpoint().try_send(&[0; 129]), Err(Error::TooLong { limit: 128 }));
    chip.cores[0].meanwhile.replace(Some(Box::new(move || _ = take(receiver.endpoint()))));
    (0..9).for_each(|_| sender.endpoint().send(&[0; 128], moc_rpmsg::Deadline::NEVER).unwrap());
    assert!(chip.ram.now.get() < 10_000);
}

#[test]
fn with_sessions_either_side_restarts_and_nothing_old_is_delivered() {
    let chip = chip();
    let lasting = open(&chip, 0, IcmsgConfig::SESSIONS);
    for boot in 0..70_000u32 {
        let other = open(&chip, 1, IcmsgConfig::SESSIONS);
        let ends = [lasting.endpoint(), other.endpoint()];
        assert_eq!(take(ends[1]), Ok(None));
        assert_eq!(take(ends[0]), if boot == 0 { Ok(None) } else { Err(Error::Restarted) });
        bind([&lasting, &other]);
        for number in [1, 2] {
            assert_eq!(ends.map(|end| end.try_send(&[number])), [Ok(()); 2]);
        }
        assert_eq!(
            (ends.map(take), lasting.restarts()),
            ([Ok(Some(vec![1])), Ok(Some(vec![1]))], boot)
        );
    }
    let other = open(&chip, 1, IcmsgConfig::SESSIONS);
    bind([&lasting, &other]);
    assert_eq!(
        [1, 2].map(|it| lasting.endpoint().try_send(&[it])),
        [Err(Error::Restarted), Ok(())]
    );
    assert_eq!(
        (take(lasting.endpoint()), drain(other.endpoint())),
        (Err(Error::Restarted), vec![2])
    );
    lasting.close();
    assert_eq!(
        [&lasting, &other].map(|link| link.endpoint().try_send(&[1])),
        [Err(Error::Closed), Err(Error::Restarted)]
    );
}

#[test]
fn without_sessions_a_restart_is_an_error_until_the_link_is_opened_again() {
    // After 19 messages of that length the index is back at 0.
    for messages in [1, 19] {
        let chip = chip();
        let (lasting, other) =
            (open(&chip, 0, IcmsgConfig::PLAIN), open(&chip, 1, IcmsgConfig::PLAIN));
        bind([&lasting, &other]);
        for _ in 0..messages {
            assert_eq!(
                (other.endpoint().try_send(&[1; 8]), drain(lasting.endpoint())),
                (Ok(()), vec![1])
            );
        }
        let other = open(&chip, 1, IcmsgConfig::PLAIN);
        assert_eq!(
            [(); 2].map(|()| take(lasting.endpoint())),
            [Err(Error::Restarted), Err(Error::Restarted)]
        );
        assert_eq!(other.poll(), Err(Error::Down));
        lasting.reopen();
        bind([&lasting, &other]);
        assert_eq!((other.endpoint().try_send(&[2]), drain(lasting.endpoint())), (Ok(()), vec![2]));
    }
}

#[test]
fn bad_words_and_bad_regions_are_refused_with_the_cause() {
    for (offset, word, fault) in
        [(8, 244, Fault::Index), (8, 6, Fault::Index), (12, 5 << 8, Fault::Length)]
    {
        let chip = chip();
        let links = [0, 1].map(|rank| open(&chip, rank, IcmsgConfig::SESSIONS));
        bind(links.each_ref());
        links[0].endpoint().try_send(b"four").unwrap();
        assert_eq!(
            [0, 8, 12, 16].map(|at| chip.word(at).get()),
            [0, 8, 4 << 8, u32::from_le_bytes(*b"four")]
        );
        chip.word(offset).set(word);
        assert_eq!(
            [take(links[1].endpoint()).err(), links[1].poll().err()],
            [Some(Error::Failed { fault }); 2]
        );
    }
    let (chip, config) = (chip(), IcmsgConfig::PLAIN);
    let core = chip.cores[0];
    let refusal = |len, kick| {
        Icmsg::new(core, core.memory(0..len), core.memory(256..512), config, kick).err()
    };
    assert_eq!([refusal(28, 1), refusal(32, 1)], [Some(Error::TooSmall { needed: 32 }), None]);
    assert_eq!(refusal(32, 0), Some(Error::BadLayout { flaw: Flaw::Doorbell }));
    core.line.set(32);
    assert_eq!(refusal(64, 1), Some(Error::BadLayout { flaw: Flaw::Alignment }));
}

#[test]
fn safe_code_gets_at_a_links_state_only_with_interrupts_masked() {
    let chip = chip();
    let links = [0, 1].map(|rank| open(&chip, rank, IcmsgConfig::SESSIONS));
    bind(links.each_ref());
    assert_state_is_guarded(chip.cores[1], &links[1], links[0].endpoint(), links[1].endpoint());
}

/// The doorbell and timer of the `icmsg` crate. Whenever it waits, the other side has a turn.
#[derive(Clone, Copy)]
struct Theirs<'a>(&'a Chip, &'a dyn Fn());

impl icmsg::Notifier for Theirs<'_> {
    fn notify(&mut self) {}
}

impl icmsg::WaitForNotify for Theirs<'_> {
    fn wait_for_notify(&mut self) -> impl Future<Output = ()> {
        let kicks = self.0.ram.rings[1].get();
        self.1();
        assert_ne!(self.0.ram.rings[1].get(), kicks, "it was not kicked");
        ready(())
    }
}

impl embedded_hal_async::delay::DelayNs for Theirs<'_> {
    async fn delay_ns(&mut self, _: u32) {}
}

#[test]
fn the_icmsg_crate_binds_and_talks_whichever_starts_first() {
    for is_first in [false, true] {
        let (chip, ours) = (chip(), std::cell::OnceCell::new());
        let ours = || ours.get_or_init(|| open(&chip, 0, IcmsgConfig::PLAIN));
        if is_first {
            assert_eq!(ours().poll(), Err(Error::Down));
        }
        let region = |index: usize| {
            chip.ram.words.as_ptr().wrapping_byte_add(TABLE + index * REGION).cast_mut().cast()
        };
        let len = REGION as u32 - 8;
        let config = icmsg::MemoryConfig {
            send_region: region(1),
            recv_region: region(0),
            send_buffer_len: len,
            recv_buffer_len: len,
        };
        let port = Theirs(&chip, &|| ours().poll().unwrap());
        // SAFETY: the regions are cells of that length, which outlast it.
        let mut theirs =
            block_on(unsafe { icmsg::IcMsg::<_, _, 4>::init(config, port, port, port) }).unwrap();
        let (end, mut buffer) = (ours().endpoint(), [0; 128]);
        for len in (1..=128).cycle().take(1_000) {
            let messages = || (0..).map(|number| pattern(number, len));
            let sent = messages().take_while(|it| end.try_send(it).is_ok()).count();
            let come = messages()
                .take_while(|it| !matches!(theirs.send(it), Err(SendError::InsufficientCapacity)))
                .count();
            assert!(sent == come && sent != 0);
            for message in messages().take(sent) {
                assert_eq!(
                    theirs.try_recv(&mut buffer).ok().map(|len| &buffer[..len]),
                    Some(&message[..])
                );
                assert_eq!(take(end), Ok(Some(message)));
            }
            assert!(matches!(
                (theirs.try_recv(&mut buffer), take(end)),
                (Err(RecvError::Empty), Ok(None))
            ));
        }
    }
}

/// Zephyr shows its session before it enables its mailbox, and then waits for a kick.
#[test]
fn a_peer_that_has_missed_the_kick_for_its_session_gets_another() {
    let chip = chip();
    let links = [0, 1].map(|rank| open(&chip, rank, IcmsgConfig::SESSIONS));
    let kicks = [(); 3].map(|()| {
        let before = chip.ram.rings[0].get();
        assert_eq!(links[1].poll(), Err(Error::Down));
        chip.ram.rings[0].get() != before
    });
    assert_eq!(kicks, [true; 3]);
}

#[test]
fn regions_that_overlap_are_refused() {
    let chip = chip();
    let [tx, rx] = [0, 64].map(|at| chip.cores[0].memory(TABLE + at..TABLE + at + REGION));
    let refused = Icmsg::new(chip.cores[0], tx, rx, IcmsgConfig::PLAIN, 1).err();
    assert_eq!(refused, Some(Flaw::Ring.into()));
}
