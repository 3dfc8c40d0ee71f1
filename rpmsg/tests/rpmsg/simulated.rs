//! Both sides in the simulator, with caches that nobody keeps coherent, weak ordering, late starts and resets.
//! It fails a run in which both sleep for ever, so a lost kick shows.

use std::cell::Cell;
use std::time::Duration;

use moc_hal::Hal;
use moc_rpmsg::{
    Deadline, Device, Endpoint, Error, Host, Icmsg, IcmsgConfig, Link, LiteConfig, Memory,
    Transport,
};
use moc_sim::{Chip, Core, CoreKind, Fault, Random, When};

use crate::rig::{Kind, kinds, pattern};

const LINE: usize = 32;
const NEVER: Deadline = Deadline::NEVER;
/// A reset clears the first word of a window.
const START: usize = 4_096;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("MOC_SEEDS").map_or(200, |count| count.parse().expect("MOC_SEEDS is a number"))
}

/// Runs `program` with the address of `bytes` in the window of rank 0.
fn simulate(seed: u64, bytes: usize, program: impl Fn(&'static Core, usize)) {
    let (mut random, mut chip) = (
        Random::new(seed),
        Chip::uniform(2, CoreKind::PLAIN, START + bytes.next_multiple_of(LINE), LINE),
    );
    for core in &mut chip.cores {
        (core.cached, core.latches, core.spins) =
            (random.one_in(2), random.one_in(2), random.pick(&[0, 0, 3]));
        core.boots_at = Some(random.pick(&[0, 50, 5_000]));
    }
    (chip.checks_writers, chip.most_steps) = (false, 3_000_000);
    // SAFETY: a core and its links are used only by its own program, and nothing else points into a stack.
    let report = unsafe {
        moc_sim::run(&chip, seed, &|core| {
            program(Box::leak(Box::new(core)), core.window(0).base + START)
        })
    };
    assert_eq!(report.failure, None, "seed {seed}");
}

fn host(core: &'static Core, kind: Kind, base: usize, len: usize) -> Host<Core, 2> {
    // SAFETY: that part of the window is the link's.
    unsafe {
        kind.load(core, base);
        Host::new(core, kind.at(base, len, true), [1; 2]).unwrap()
    }
}

fn device(core: &'static Core, kind: Kind, base: usize, len: usize) -> Device<Core, 2> {
    // SAFETY: that part of the window is the link's.
    let layout = unsafe { kind.at(base, len, false) };
    Device::new(core, if core.restarts() == 0 { layout } else { layout.resuming() }, [0; 2])
        .unwrap()
}

/// The layouts, but for the one whose rings are far apart, which only takes longer to clear.
fn cases() -> impl Iterator<Item = (u64, Kind, usize)> {
    let all = |seed| {
        kinds([1, 2, 4, 8][seed as usize % 4], LINE)
            .map(|kind| (seed, kind, [1, 2, 4, 8][seed as usize % 4]))
    };
    seeds().flat_map(all).filter(|(seed, kind, _)| {
        seed % 10 == 1 || !matches!(kind, Kind::Lite(LiteConfig { vring_size: Some(_), .. }))
    })
}

fn message(number: usize, longest: usize) -> Vec<u8> {
    pattern(number, 1 + number * 67 % longest)
}

fn expect<L: Transport>(end: Endpoint<'_, L>, expected: &[u8]) {
    let mut buffer = [0; 496];
    assert_eq!(end.receive(&mut buffer, NEVER).map(|it| &buffer[..it.len]), Ok(expected));
}

/// Sends more than the ring holds, with a copy and in place, after one message that is read last.
fn speak<const IS_HOST: bool>(ends: [Endpoint<'_, Link<Core, IS_HOST, 2>>; 2], count: usize) {
    if count > 1 {
        ends[1].send(b"last", NEVER).unwrap();
    }
    for (number, message) in (0..20).map(|number| (number, message(number, 496))) {
        match number % 3 {
            0 => ends[0]
                .draft(NEVER)
                .and_then(|mut draft| draft.push(&message).and_then(|()| draft.send())),
            _ => ends[0].send(&message, NEVER),
        }
        .unwrap();
    }
}

fn listen<const IS_HOST: bool>(ends: [Endpoint<'_, Link<Core, IS_HOST, 2>>; 2], count: usize) {
    for (number, message) in (0..20).map(|number| (number, message(number, 496))) {
        if number % 4 == 0 {
            let mut buffer = [0; 496];
            let len = ends[0].receive_in_place(NEVER).unwrap().read(0, &mut buffer).unwrap();
            assert_eq!(buffer[..len], message);
        } else {
            expect(ends[0], &message);
        }
    }
    if count > 1 {
        expect(ends[1], b"last");
    }
}

#[test]
fn the_two_roles_talk_in_every_layout() {
    for (seed, kind, count) in cases() {
        let len = kind.bytes(count);
        simulate(seed, len, |core, base| {
            if core.rank() == 0 {
                let link = host(core, kind, base, len);
                let ends = [link.connect("it").unwrap(), link.endpoint_at(1).unwrap().to(1)];
                // The device has its endpoints once it has announced the first.
                ends[0].send(b"first", NEVER).unwrap();
                speak(ends, count);
                listen(ends, count);
            } else {
                let link = device(core, kind, base, len);
                let ends = [link.announce("it").unwrap(), link.endpoint_at(1).unwrap().to(1)];
                expect(ends[0], b"first");
                listen(ends, count);
                speak(ends, count);
            }
        });
    }
}

#[test]
fn a_device_that_is_reset_at_any_time_goes_on_with_every_buffer() {
    for (seed, kind, count) in cases().filter(|&(.., count)| count > 1) {
        let (len, next) = (kind.bytes(count), Cell::new(0));
        simulate(seed, len, |core, base| {
            if core.rank() == 0 {
                let link = host(core, kind, base, len);
                let ends = [1, 2].map(|address| link.endpoint_at(address).unwrap().to(address));
                (1..count).for_each(|number| ends[1].send(&[number as u8], NEVER).unwrap());
                (0..40).for_each(|number| ends[0].send(&[number], NEVER).unwrap());
                return expect(ends[1], b"done");
            }
            if core.restarts() < 4 {
                core.inject(
                    1,
                    When::Writes(3 + (seed * 7 + u64::from(core.restarts()) * 13) % 40),
                    Fault::RESTART,
                );
            }
            let link = device(core, kind, base, len);
            let (ends, mut buffer) =
                ([1, 2].map(|address| link.endpoint_at(address).unwrap().to(address)), [0]);
            ends[1].set_grace(Duration::MAX);
            let mut may_miss = core.restarts() != 0;
            while next.get() < 38 {
                ends[0].receive(&mut buffer, NEVER).unwrap();
                // A reset may come after a message is taken, and before its call has returned.
                assert!(
                    buffer[0] == next.get()
                        || may_miss && (1..=4).contains(&buffer[0].wrapping_sub(next.get()))
                );
                (may_miss, _) = (false, next.replace(buffer[0] + 1));
            }
            core.call_off_faults();
            (next.get()..40).for_each(|number| expect(ends[0], &[number]));
            (1..count).for_each(|number| expect(ends[1], &[number as u8]));
            ends[1].send(b"done", NEVER).unwrap();
        });
    }
}

fn icmsg(core: &'static Core, base: usize, has_sessions: bool) -> Icmsg<Core> {
    // SAFETY: that part of the window is the link's.
    let region = |index: usize| unsafe { Memory::new(base + 256 * index, 256) };
    let (config, rank) =
        (IcmsgConfig { has_sessions, dcache_alignment: LINE, longest: 128 }, core.rank());
    Icmsg::new(core, region(rank), region(1 - rank), config, 1 - rank).unwrap()
}

#[test]
fn icmsg_talks_with_and_without_sessions() {
    for seed in seeds().flat_map(|seed| 4 * seed..4 * seed + 4) {
        simulate(seed, 512, |core, base| {
            let link = icmsg(core, base, seed % 2 == 0);
            for turn in 0..2 {
                for message in (0..20).map(|number| message(number, 128)) {
                    match turn == core.rank() {
                        true => link.endpoint().send(&message, NEVER).unwrap(),
                        false => expect(link.endpoint(), &message),
                    }
                }
            }
        });
    }
}

#[test]
fn icmsg_with_sessions_outlasts_resets_and_never_mixes_two_boots() {
    for seed in seeds().flat_map(|seed| 8 * seed..8 * seed + 8) {
        simulate(seed, 512, |core, base| {
            let (boot, mut buffer) = (core.restarts() as u8, [0; 40]);
            if core.rank() == 1 && boot < 3 {
                core.inject(
                    1,
                    When::Steps(1 + seed * (17 + 20 * u64::from(boot)) % 300),
                    Fault::RESTART,
                );
            }
            let link = icmsg(core, base, true);
            let end = link.endpoint();
            if core.rank() == 1 {
                for number in 0..if boot < 3 { 255 } else { 10 } {
                    let message = [[boot, number]; 20].concat();
                    end.send(&message, NEVER).unwrap();
                    expect(end, &message);
                }
                return;
            }
            let mut next = 0;
            while buffer[..2] != [3, 9] {
                match end.receive(&mut buffer, NEVER) {
                    Err(Error::Restarted) => (next, buffer) = (0, [0; 40]),
                    received => {
                        assert_eq!(
                            (received.map(|it| it.len), &buffer[..]),
                            (Ok(40), &[[buffer[0], next]; 20].concat()[..])
                        );
                        // An answer that is meant for one boot must not wait for the next.
                        assert!(matches!(end.send(&buffer, NEVER), Ok(()) | Err(Error::Restarted)));
                        next += 1;
                    }
                }
            }
        });
    }
}
