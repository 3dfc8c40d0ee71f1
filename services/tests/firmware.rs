//! The logger and the crash report that firmware with its own runtime uses.
#![cfg(feature = "defmt")]
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use moc_kernel::{Deadline, Rank};
use moc_services::{Node, Registers, Reserve, Services, WhenFull};

moc_services::logger!(LOGGER);
defmt::timestamp!("");

/// How many critical sections are open.
static DEPTH: AtomicI32 = AtomicI32::new(0);

struct OneCore;
critical_section::set_impl!(OneCore);

// SAFETY: only the thread of rank 1 logs.
unsafe impl critical_section::Impl for OneCore {
    unsafe fn acquire() -> critical_section::RawRestoreState {
        DEPTH.fetch_add(1, Relaxed);
        Default::default()
    }

    unsafe fn release(_: critical_section::RawRestoreState) {
        DEPTH.fetch_sub(1, Relaxed);
    }
}

struct Talkative;

impl defmt::Format for Talkative {
    fn format(&self, _: defmt::Formatter<'_>) {
        defmt::println!("{=[u8]}", [9; 50]);
    }
}

#[test]
fn whole_frames_and_then_a_fault_reach_the_other_core() {
    let registers = Registers { pc: 0x1234, status: 0x8200, address: 0x40 };
    moc_host::run_threads_with::<Services<2>, _>(2, move |world| {
        let node = Node::new(world);
        if world.rank() == Rank::new(1) {
            defmt::println!("before there is a writer");
            LOGGER.start(node.log_writer(256).unwrap());
            let linked = node.sender("linked", Reserve(1), WhenFull::Wait).unwrap();
            defmt::println!("{=[u8]}", [7; 100]);
            defmt::println!("{}", Talkative);
            assert_eq!(DEPTH.load(Relaxed), 0);
            linked.send(&(), Deadline::NEVER).unwrap();
            linked.flush(Deadline::NEVER).unwrap();
            // SAFETY: it is this rank's node, which is not used again.
            return unsafe { node.for_handler().report_fault("hard fault", registers) };
        }
        let (logs, mut crashes) = (node.log_reader().unwrap(), node.crashes());
        node.receiver::<()>("linked").unwrap().receive(Deadline::NEVER).unwrap();
        let cause = crashes.next(Deadline::NEVER).unwrap().cause;
        assert_eq!((cause.message(), cause.registers()), ("hard fault", Some(registers)));

        // For each frame: whether it has the sevens, or the nines, and how many were dropped before it.
        let mut frames = Vec::new();
        while logs.try_forward(|_, frame, dropped| {
            assert_eq!(frame.last(), Some(&0));
            let has = |byte, run| frame.windows(run).any(|it| it.iter().all(|&it| it == byte));
            frames.push((has(7, 90), has(9, 10), dropped));
        }) {}
        assert_eq!(frames, [(true, false, 1), (false, false, 0)]);
    });
}
