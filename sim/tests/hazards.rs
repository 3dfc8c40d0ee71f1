//! Each hazard that the simulator models shows in a program that is open to it, and only there.
#![allow(unsafe_code)]

use std::cell::Cell;

use moc_hal::{
    Channel, Clock, Deadline, Direction, Dma, DmaLimits, DmaState, Doorbell, Event, Fence, Hal,
    Mask, Transfer, Wait,
};
use moc_sim::{Chip, Core, CoreKind, Failure, Fault, Fill, Report, When};

const LINE: usize = 32;
const ACCELERATOR: CoreKind =
    CoreKind::accelerator(DmaLimits { align: 16, longest: 64, get_above: 0, put_above: 0 });

fn pair(kind: CoreKind) -> Chip {
    let mut chip = Chip::uniform(2, kind, 8 * LINE, LINE);
    (chip.fill, chip.most_steps) = (Fill::Byte(0), 100_000);
    chip
}

fn run(chip: &Chip, seed: u64, program: impl Fn(Core)) -> Report {
    // SAFETY: these programs keep nothing beyond their own run.
    unsafe { moc_sim::run(chip, seed, &program) }
}

fn failures(chip: &Chip, program: impl Fn(Core)) -> usize {
    (0..300).filter(|&seed| run(chip, seed, &program).failure.is_some()).count()
}

fn complaint(chip: &Chip, program: impl Fn(Core)) -> String {
    run(chip, 0, program).failure.expect("the run fails").to_string()
}

fn line(core: Core, index: usize) -> usize {
    core.window(0).base + index * LINE
}

fn load(core: Core, address: usize) -> u32 {
    // SAFETY: the simulator checks the address.
    unsafe { core.load(address) }
}

fn store(core: Core, address: usize, value: u32) {
    // SAFETY: the simulator checks the address.
    unsafe { core.store(address, value) }
}

fn start_get(core: Core, offset: usize, len: usize) {
    let local = core.data().cast::<u8>().wrapping_add(offset);
    let get = Transfer { direction: Direction::Get, peer: 0, remote: line(core, 0), local, len };
    // SAFETY: the simulator checks both ends.
    unsafe { core.start(Channel::Bulk, get) }
}

fn expect(core: Core, condition: bool) {
    if !condition {
        core.fail("saw the wrong value".into());
    }
}

/// Passes a word and then a flag, leaving out the guard numbered `skip`.
fn pass_message(core: Core, writer: usize, skip: usize) {
    let (body, flag) = (line(core, 0), line(core, 1));
    let guard = |number, action: &dyn Fn()| (number != skip).then(action);
    // SAFETY: the reader stores nothing.
    let invalidate = |address| unsafe { core.invalidate(address, 4) };
    if core.rank() == writer {
        store(core, body, 7);
        guard(1, &|| core.clean(body, 4));
        guard(2, &|| core.fence(Fence::Release));
        store(core, flag, 1);
        core.clean(flag, 4);
        core.pause(20);
    } else {
        load(core, body);
        while load(core, flag) == 0 {
            invalidate(flag);
        }
        guard(3, &|| core.fence(Fence::Acquire));
        guard(4, &|| invalidate(body));
        expect(core, load(core, body) == 7);
    }
}

#[test]
fn a_message_needs_each_of_its_fences_and_cache_operations() {
    for (kind, needed) in [(CoreKind::PLAIN, &[2, 3][..]), (CoreKind::CACHED, &[1, 2, 4])] {
        for (writer, skip) in [0, 1].into_iter().flat_map(|rank| (0..5).map(move |n| (rank, n))) {
            let failed = failures(&pair(kind), |core| pass_message(core, writer, skip));
            assert_eq!(failed > 0, needed.contains(&skip), "{kind}, without guard {skip}");
        }
    }
}

#[test]
fn only_a_full_fence_keeps_a_load_behind_a_store() {
    let both_miss = |fences: &[Fence], seed| {
        let misses = Cell::new(0);
        run(&pair(CoreKind::PLAIN), seed, |core| {
            store(core, line(core, core.rank()), 1);
            fences.iter().for_each(|&fence| core.fence(fence));
            let missed = load(core, line(core, 1 - core.rank())) == 0;
            misses.set(misses.get() + u32::from(missed));
        });
        misses.get() == 2
    };
    assert!((0..300).any(|seed| both_miss(&[Fence::Release, Fence::Acquire], seed)));
    assert!(!(0..300).any(|seed| both_miss(&[Fence::Full], seed)));
}

#[test]
fn a_line_with_two_writers_fails_the_run() {
    let said = complaint(&pair(CoreKind::PLAIN), |core| {
        store(core, line(core, 1) + 4 * core.rank(), 1);
    });
    assert!(said.contains("wrote the cache line at offset 32 of rank 0's window"), "{said}");
}

#[test]
fn stray_unaligned_and_unreachable_accesses_fail_the_run() {
    let said = |kind, offset| {
        complaint(&pair(kind), |core| _ = load(core, core.window(1 - core.rank()).base + offset))
    };
    assert!(said(CoreKind::PLAIN, 8 * LINE).contains("outside shared memory"));
    assert!(said(CoreKind::PLAIN, 2).contains("unaligned"));
    assert!(said(ACCELERATOR, 0).contains("which its CPU cannot reach"));
}

#[test]
fn a_transfer_beyond_the_engines_limits_fails_the_run() {
    for (offset, len) in [(0, 80), (0, 24), (8, 16), (0, 0)] {
        let said = complaint(&pair(ACCELERATOR), |core| start_get(core, offset, len));
        assert!(said.contains("breaks DmaLimits"), "{said}");
    }
}

#[test]
fn dma_into_a_partial_or_dirty_line_fails_the_run() {
    let mut chip = pair(ACCELERATOR);
    chip.cores.iter_mut().for_each(|kind| kind.cached = true);
    assert!(complaint(&chip, |core| start_get(core, 0, 16)).contains("part of a cache line"));
    let said = complaint(&chip, |core| {
        // SAFETY: the data is this core's own.
        unsafe { core.data().cast::<u8>().write(1) };
        start_get(core, 0, LINE);
    });
    assert!(said.contains("dirty"), "{said}");
}

#[test]
fn a_transfer_may_land_its_end_before_its_start() {
    let mut chip = pair(ACCELERATOR);
    chip.fill = Fill::Byte(1);
    let out_of_order = failures(&chip, |core| {
        start_get(core, 0, 64);
        // SAFETY: the transfer is this test's.
        while unsafe { core.poll(Channel::Bulk) } == DmaState::Busy {
            // SAFETY: the data is this core's own, and the engine moves only during a step.
            let bytes = unsafe { core.data().cast::<[u8; 64]>().read_volatile() };
            expect(core, bytes.is_sorted_by(|earlier, later| earlier >= later));
        }
    });
    assert!(out_of_order > 0);
}

#[test]
fn releasing_a_buffer_that_dma_still_fills_fails_the_run() {
    let release = |core: Core, stops| {
        start_get(core, 0, 64);
        if stops {
            // SAFETY: the transfer is this test's.
            unsafe { core.stop(Channel::Bulk) };
        }
        core.trace(Event::Released { address: core.data().addr() + 63, len: 1 });
    };
    let chip = pair(ACCELERATOR);
    assert!(complaint(&chip, |core| release(core, false)).contains("DMA still uses"));
    assert_eq!(failures(&chip, |core| release(core, true)), 0);
}

#[test]
fn dma_that_outlives_a_reset_fails_the_run() {
    let program = |core: Core| {
        if core.rank() == 1 && core.restarts() == 0 {
            start_get(core, 0, 64);
            core.inject(1, When::Steps(0), Fault::RESTART);
        }
        core.pause(5_000);
    };
    let mut chip = pair(ACCELERATOR);
    assert_eq!(failures(&chip, program), 0);
    chip.reset_stops_dma = false;
    assert!(failures(&chip, program) > 0);
}

#[test]
fn a_restart_voids_the_incarnation_and_clears_the_data_but_keeps_the_window() {
    let checked = Cell::new(false);
    let report = run(&pair(CoreKind::PLAIN), 0, |core| {
        let data = core.data().cast::<u8>();
        if core.rank() == 0 && core.restarts() == 0 {
            store(core, line(core, 0), 5);
            store(core, line(core, 1), 6);
            core.fence(Fence::Release);
            // SAFETY: the data is this core's own.
            unsafe { data.write(9) };
            core.inject(0, When::Steps(0), Fault::RESTART);
            core.sleep(Deadline::NEVER);
        } else if core.rank() == 0 {
            // SAFETY: as above.
            let byte = unsafe { data.read() };
            checked.set((core.peek(0, 0), core.peek(0, LINE), byte) == (0, 6, 0));
        }
    });
    assert_eq!((report.failure, report.faults, checked.get()), (None, 1, true));
}

#[test]
fn a_deadlock_names_what_each_rank_waits_for() {
    let said = complaint(&pair(CoreKind::PLAIN), |core| {
        let peer = Some(1 - core.rank());
        core.trace(Event::Waiting(Wait::Receive { peer, tag: Some(7), collective: false }));
        core.sleep(Deadline::NEVER);
    });
    assert_eq!(
        said,
        "deadlock: every rank that is left sleeps with no deadline\n  \
         rank 0 waits for a message with tag 7 from rank 1\n  \
         rank 1 waits for a message with tag 7 from rank 0"
    );
}

#[test]
fn a_ring_before_the_start_is_lost_and_later_ones_merge() {
    let mut chip = pair(CoreKind::PLAIN);
    chip.cores[1].boots_at = Some(1_000);
    let wakes = Cell::new(0);
    let report = run(&chip, 0, |core| {
        if core.rank() == 0 {
            core.ring(1);
            core.pause(2_000);
            return (0..3).for_each(|_| core.ring(1));
        }
        loop {
            core.sleep(Deadline::NEVER);
            wakes.set(wakes.get() + 1);
            core.pause(100);
        }
    });
    assert!(matches!(report.failure, Some(Failure::Deadlock(_))));
    assert!((1..=2).contains(&wakes.get()));
}

#[test]
fn a_sleep_ends_at_its_deadline_across_the_wrap_of_the_clock() {
    let mut chip = pair(CoreKind::PLAIN);
    chip.first_tick = u64::MAX - 50;
    let report = run(&chip, 0, |core| core.sleep(core.after(std::time::Duration::from_secs(60))));
    assert_eq!((report.failure, report.ticks / 100), (None, 60_000_000));
}

#[test]
fn an_interrupt_waits_until_it_is_unmasked() {
    let report = run(&pair(CoreKind::PLAIN), 0, |core| {
        let fired = std::rc::Rc::new(Cell::new(0));
        let count = fired.clone();
        core.on_interrupt(move || count.set(count.get() + 1));
        core.masked(|| {
            core.inject(core.rank(), When::Steps(1), Fault::Interrupt);
            (0..5).for_each(|_| _ = core.now());
            assert_eq!(fired.get(), 0);
        });
        assert_eq!(fired.get(), 1);
    });
    assert_eq!(report.failure, None);
}

#[test]
fn a_seed_repeats_its_run_and_another_does_not() {
    let again = |seed| run(&pair(CoreKind::CACHED), seed, |core| pass_message(core, 0, 0));
    assert_eq!(again(3), again(3));
    assert_ne!(again(3).fingerprint, again(4).fingerprint);
}

#[test]
fn a_panic_and_an_endless_loop_end_the_run() {
    let chip = pair(CoreKind::PLAIN);
    let said = complaint(&chip, |core| assert!(core.rank() == 0, "on purpose"));
    assert_eq!(said, "rank 1 panicked: on purpose");
    let spin = |core: Core| while core.now() != u64::MAX {};
    assert_eq!(run(&chip, 0, spin).failure, Some(Failure::Endless));
}

/// Starts a transfer of a buffer `depth` frames down the stack, and leaves that frame.
#[inline(never)]
fn transfer_from_frame(core: Core, depth: usize, direction: Direction) {
    #[repr(align(64))]
    struct Aligned([u8; 64]);
    let mut buffer = std::hint::black_box(Aligned([0; 64]));
    if depth != 0 {
        transfer_from_frame(core, depth - 1, direction);
    } else {
        let (local, remote) = (buffer.0.as_mut_ptr(), core.window(1).base);
        core.clean(local as usize, 64);
        core.fence(Fence::Release);
        // SAFETY: the simulator checks the addresses, and what becomes of the buffer.
        unsafe {
            core.start(Channel::Control, Transfer { direction, peer: 1, remote, local, len: 64 });
            while direction == Direction::Put && core.poll(Channel::Control) == DmaState::Busy {}
        }
    }
    std::hint::black_box(&buffer);
}

/// How many of the runs fail in which the simulator's own frames then lie where that buffer did.
fn failures_after_leaving_a_frame(cached: bool, direction: Direction) -> usize {
    let mut kind = ACCELERATOR;
    kind.cached = cached;
    let runs = (0..12).map(|depth| {
        failures(&pair(kind), |core| {
            if core.rank() == 0 {
                transfer_from_frame(core, depth, direction);
                (0..100).for_each(|_| _ = core.now());
            }
        })
    });
    runs.sum()
}

#[test]
fn a_cache_leaves_alone_the_frames_that_lie_where_dma_has_read() {
    assert_eq!(failures_after_leaving_a_frame(true, Direction::Put), 0);
}

#[test]
fn dma_into_a_frame_that_was_left_fails_the_run_and_harms_no_other() {
    for cached in [false, true] {
        assert!(failures_after_leaving_a_frame(cached, Direction::Get) > 11 * 300);
    }
}
