//! Checks what the board `ucx` promises beyond conformance. The first argument names the checks, and
//! the second is an empty folder, whose files tell a rank things behind the network's back.
#![no_main]

mod faults;
mod fetches;
#[allow(unsafe_code)]
mod handlers;
mod services;

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use moc_kernel::{Deadline, Error, Rank, Tag};

type Config = moc_services::Services<8>;
type World = moc_rt::World<Config>;
type Outcome = Result<(), Box<dyn std::error::Error>>;

moc_rt::main!(run, config = Config);

const TAG: Tag = Tag::new(1);
const NEVER: Deadline = Deadline::NEVER;
const FIRST: Rank = Rank::new(0);
const SECOND: Rank = Rank::new(1);

fn run(world: &'static World) -> Outcome {
    match moc_rt::args().next() {
        Some("promises") => {
            services::all_work(world)?;
            a_message_is_taken_while_its_sender_computes(world)?;
            an_idle_rank_uses_no_cpu(world)
        }
        Some("stopped") => fetches::no_call_waits_for_a_stopped_sender(world),
        Some("handlers") => handlers::never_wait_for_the_allocator(world),
        Some("reboot") => handlers::a_refused_reboot_ends_the_run(world),
        Some("exit") => the_last_message_outlasts_a_plain_exit(world),
        Some("packets") => count_packets(world),
        Some("killed") => faults::a_killed_rank_joins_again(world),
        Some("cut") => faults::a_cut_link_fails_only_the_pairs_across_it(world),
        other => Err(format!("there are no checks called {other:?}").into()),
    }
}

fn marker(name: &str) -> PathBuf {
    PathBuf::from_iter(moc_rt::args().nth(1).into_iter().chain([name]))
}

/// Stays out of the kernel until somebody has made the marker.
fn compute_until(name: &str) {
    while !marker(name).exists() {
        thread::sleep(Duration::from_millis(5));
    }
}

fn a_message_is_taken_while_its_sender_computes(world: &World) -> Outcome {
    world.barrier(NEVER)?;
    if world.rank() == FIRST {
        world.send_buffered(SECOND, TAG, &[7u8; 1500], NEVER)?;
        world.scope(NEVER, |scope| {
            let lent = scope.send(SECOND, TAG, &[8u8; 20_000])?;
            compute_until("received");
            Ok(lent.wait(NEVER).map(drop)?)
        })?;
    } else if world.rank() == SECOND {
        let (mut staged, mut lent) = ([0u8; 1500], [0u8; 20_000]);
        world.receive(FIRST, TAG, &mut staged, NEVER)?;
        world.receive(FIRST, TAG, &mut lent, NEVER)?;
        assert!(staged == [7; 1500] && lent == [8; 20_000]);
        fs::write(marker("received"), "")?;
    }
    Ok(())
}

/// The first rank ends behind the runtime's back, and is neither lost nor a failure to its launcher.
fn the_last_message_outlasts_a_plain_exit(world: &World) -> Outcome {
    world.barrier(NEVER)?;
    if world.rank() == FIRST {
        world.send(SECOND, TAG, &[5u8], NEVER)?;
        std::process::exit(0);
    }
    let (mut byte, soon) = ([0u8], world.kernel().after(Duration::from_millis(200)));
    assert_eq!(world.receive(FIRST, Tag::new(2), &mut byte, soon).err(), Some(Error::TimedOut));
    world.receive(FIRST, TAG, &mut byte, NEVER)?;
    println!("{byte:?}");
    Ok(())
}

/// The time that all threads of this process have run, in Linux's hundredths of a second.
fn cpu_ticks() -> Result<u64, Box<dyn std::error::Error>> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?)
}

fn an_idle_rank_uses_no_cpu(world: &World) -> Outcome {
    world.barrier(NEVER)?;
    let (before, deadline) = (cpu_ticks()?, world.kernel().after(Duration::from_secs(3)));
    let received = world.receive(world.neighbour(1), TAG, &mut [0u8], deadline);
    assert_eq!(received.err(), Some(Error::TimedOut));
    let ticks = cpu_ticks()? - before;
    assert!(ticks <= 2, "3 s of waiting took {ticks}0 ms of CPU time");
    Ok(world.barrier(NEVER)?)
}

/// Prints how many packets the loopback carries for 100 small messages.
fn count_packets(world: &World) -> Outcome {
    const TRIPS: u64 = 1000;
    let packets = || -> Result<u64, Box<dyn std::error::Error>> {
        let devices = fs::read_to_string("/proc/net/dev")?;
        let mut fields = devices.split_whitespace().skip_while(|field| *field != "lo:");
        Ok(fields.nth(2).ok_or("there is no loopback")?.parse()?)
    };
    world.barrier(NEVER)?;
    let (before, peer) = (packets()?, world.neighbour(1));
    for trip in 0..TRIPS {
        if world.rank() == FIRST {
            world.send(peer, TAG, &[trip], NEVER)?;
        }
        world.receive(peer, TAG, &mut [0u64], NEVER)?;
        if world.rank() == SECOND {
            world.send(peer, TAG, &[trip], NEVER)?;
        }
    }
    if world.rank() == FIRST {
        println!("{}", (packets()? - before) * 100 / (2 * TRIPS));
    }
    Ok(())
}
