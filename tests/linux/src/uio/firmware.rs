//! Rank 1, which obeys each process of the guest in turn.
#![no_std]
#![no_main]

use core::time::Duration;

use beside_linux::uio::{
    CONFORM, DATA, END, ORDER, RESET, REVERSE, STREAM, conform, resume, stream,
};
use moc_kernel::{Deadline, Error, Rank};

moc_rt::main!(run, config = beside_linux::uio::Config);

type World = moc_rt::World<beside_linux::uio::Config>;

const LINUX: Rank = Rank::new(0);
const NEVER: Deadline = Deadline::NEVER;

fn run(world: &World) -> Result<(), Error> {
    while let Err(error) = obey(world) {
        resume(world, error)?;
    }
    Ok(())
}

fn obey(world: &World) -> Result<(), Error> {
    loop {
        let mut order = [0u32; 2];
        world.receive(LINUX, ORDER, &mut order, NEVER)?;
        match order {
            [CONFORM, _] => drop(conform(world)?),
            [STREAM, life] => match stream(world, life, || ())? {},
            [RESET, life] => {
                let wait = Duration::from_micros(500 + 731 * u64::from(life));
                match stream(world, life, || moc_rt::start_timer(wait, || moc_rt::reboot()))? {}
            }
            [REVERSE, _] => {
                let mut bytes = [0u8; 8192];
                let len = world.receive(LINUX, DATA, &mut bytes, NEVER)?.len;
                bytes[..len].reverse();
                world.send(LINUX, DATA, &bytes[..len], NEVER)?;
            }
            [END, _] => return Ok(()),
            [unknown, _] => panic!("there is no order {unknown}"),
        }
    }
}
