//! The Rust core. `supervisor.c` makes the checks.
#![no_std]
#![no_main]

mod bulk;

use core::time::Duration;

use moc_services::{Error, Node, Plain, Reserve, Services, WhenFull, endpoint};

moc_kernel::config!(struct Config: Services<{ moc_rt::MOST_RANKS }> { APP_VERSION: 3, OLDEST_APP_VERSION: Some(2), ANNEX: 6144, FRAMES: 1024 });
moc_rt::main!(run, config = Config);

endpoint!(Add: Plain<[u32; 2]> => Plain<u32>);
endpoint!(Not: bool => bool);
endpoint!(Halve: u16 => u8);

/// What has it stop beating.
const HANG: u32 = 0;

fn run(world: &moc_rt::World<Config>) -> Result<(), Error> {
    let node = Node::new(world);
    let (add, not, halve) = (node.server::<Add>()?, node.server::<Not>()?, node.client::<Halve>()?);
    let (numbers, echoes) = (
        node.receiver::<Plain<u32>>("numbers")?,
        node.sender("echoes", Reserve(2), WhenFull::Wait)?,
    );
    let (boots, mut setting) = (node.publisher("boots")?, node.subscriber::<u8>("setting")?);
    let mut buffers = [[0; bulk::ROOM]; 2];
    let mut bulk = bulk::Ends::declare(node, &mut buffers)?;
    boots.publish(&Plain(moc_rt::boot_count()))?;
    loop {
        node.beat();
        let (soon, never) =
            (world.kernel().after(Duration::from_millis(10)), moc_kernel::Deadline::NEVER);
        let [a, b, c, d] = bulk.choices();
        match node.select(&[&numbers, &add, &not, &setting, a, b, c, d], soon) {
            Ok(0) => match numbers.receive(never)? {
                Plain(HANG) => drop(node.select(&[], never)),
                Plain(number) => {
                    echoes.send(&Plain(u32::from(halve.call(&(number as u16), never)?)), never)?
                }
            },
            Ok(1) => add
                .try_next()
                .into_iter()
                .for_each(|(Plain([a, b]), caller)| caller.reply(&Plain(a + b))),
            Ok(2) => not.try_next().into_iter().for_each(|(flag, caller)| caller.reply(&!flag)),
            Ok(3) => echoes.send(&Plain(setting.changed(never)?.value.into()), never)?,
            Ok(index) => bulk.serve(index - 4, &echoes, &halve)?,
            Err(_) => {}
        }
    }
}
