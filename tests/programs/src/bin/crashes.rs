//! Rank 1 crashes in another way at each boot, and rank 0 checks the report and resets it. With the argument
//! `unsupervised` rank 0 only waits, and with `deaf` rank 1 hangs with its interrupts masked.
#![no_std]
#![no_main]

use core::hint::{black_box, spin_loop};
use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_time::{Delay, Timer};
use moc_kernel::Rank;
use moc_services::{Error, Node, Reserve, ServicesOnly, WhenFull};

moc_embassy::main!(async |world, _| run(Node::new(world), world.rank()).await, config = Config);

type Config = ServicesOnly<2>;

const VICTIM: Rank = Rank::new(1);
const LOGGED: &str = "see the rank's last log line";
const NO_REGISTER: usize = 0xffff_fff0;

/// A way to crash, whether a handler does so, and how the report's message starts if it is not a bad address.
type Way = (fn(), bool, Option<&'static str>);

const WAYS: &[Way] = &[
    (panic, false, Some("on purpose, with 42")),
    (panic, true, Some("on purpose, with 42")),
    (fault, false, None),
    (fault, true, None),
    (|| critical_section::with(|_| fault()), false, None),
    (|| critical_section::with(|_| panic()), true, Some("on purpose, with 42")),
    #[cfg(all(target_os = "none", not(moc_board = "rp2040")))]
    (|| _ = black_box(recurse(0)), false, Some("stack overflow")),
    (|| defmt::panic!("last words"), false, Some(LOGGED)),
    // Handlers still run after all of those.
    (panic, true, Some("on purpose, with 42")),
];

fn panic() {
    defmt::warn!("last words");
    panic!("on purpose, with {}", black_box(42));
}

#[allow(unsafe_code)]
fn fault() {
    defmt::warn!("last words");
    // SAFETY: nothing of the program's lies there, on any board, so it faults.
    unsafe { (NO_REGISTER as *mut u32).write_volatile(1) };
}

#[cfg(all(target_os = "none", not(moc_board = "rp2040")))]
fn recurse(depth: u32) -> u32 {
    if depth == 0 {
        defmt::warn!("last words");
    }
    let mut frame = [depth; 8];
    if black_box(&mut frame)[0] == u32::MAX { 0 } else { recurse(depth + 1) + black_box(&frame)[1] }
}

async fn run(node: Node<Config, moc_rt::Hal>, rank: Rank) -> Result<(), Error> {
    match (rank == VICTIM, moc_rt::args().next()) {
        (true, Some("deaf")) => go_deaf(node).await,
        (true, _) => crash(node).await,
        (false, Some("deaf")) => reset_the_deaf(node).await,
        (false, Some(_)) => node.receiver::<()>("nothing")?.receive_async().await,
        (false, None) => supervise(node).await,
    }
}

async fn crash(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let log = node.log_writer(256)?;
    moc_rt::forward_logs(move |part, is_last| log.write(part, is_last));
    let boot = moc_rt::boot_count() as usize;
    assert_eq!(node.last_crash(VICTIM).is_some(), boot != 0);
    let hello = node.sender::<()>("hello", Reserve(1), WhenFull::Wait)?;
    // Its log can be read once the two are linked.
    let _ = hello.send_async(&()).await;
    let _ = hello.flush_async().await;
    match WAYS[boot] {
        (way, true, _) => moc_rt::start_timer(Duration::from_millis(1), way),
        (way, false, _) => way(),
    }
    core::future::pending().await
}

async fn supervise(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let (mut crashes, logs) = (node.crashes(), node.log_reader()?);
    let (hello, cores) = (node.receiver::<()>("hello")?, node.supervisor(moc_rt::Cores));
    for (boot, &(_, _, message)) in WAYS.iter().enumerate() {
        if boot != 0 {
            assert_eq!(cores.reset_async(VICTIM, &mut Delay).await, Ok(()));
        }
        hello.receive_async().await?;
        let crash = crashes.next_async().await;
        assert!(crash.peer == VICTIM && crash.is_halted && crashes.try_next().is_none());
        match (message, crash.cause.registers()) {
            (Some(message), _) => assert_eq!(crash.cause.message(), message),
            // An ARMv6-M has no register for the address.
            (None, Some(it)) => {
                assert!(it.pc != 0 && [0, NO_REGISTER as u64].contains(&it.address))
            }
            (None, None) => panic!("{crash}"),
        }
        assert!(message != Some(LOGGED) || crash.cause.place().is_none());
        assert!(logs.try_forward(moc_rt::print_log) && !logs.try_forward(moc_rt::print_log));
    }
    assert_eq!(cores.stop_async(VICTIM, &mut Delay).await, Ok(()));
    Ok(())
}

async fn go_deaf(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let deaf = node.sender::<()>("deaf", Reserve(1), WhenFull::Wait)?;
    deaf.send_async(&()).await?;
    deaf.flush_async().await?;
    critical_section::with(|_| {
        deaf.try_send(&())?;
        loop {
            spin_loop();
        }
    })
}

/// Another task goes on while a reset waits in vain.
async fn reset_the_deaf(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let (deaf, cores) = (node.receiver::<()>("deaf")?, node.supervisor(moc_rt::Cores));
    deaf.receive_async().await?;
    deaf.receive_async().await?;
    let mut turns = 0u32;
    let other_task = async {
        loop {
            Timer::after_millis(1).await;
            turns += 1;
        }
    };
    let Either::First(reset) = select(cores.reset_async(VICTIM, &mut Delay), other_task).await;
    // Each of the reset's pauses is a turn for the other task, however slow the machine is.
    assert!(turns >= 150);
    defmt::info!("{}", reset);
    moc_rt::abort(0)
}
