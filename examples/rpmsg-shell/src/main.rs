//! Runs a fan for Linux. A number written to `/dev/ttyRPMSG0` sets its speed, and any message to
//! `/dev/rpmsg0` is answered with a reading.
#![cfg_attr(not(test), no_std, no_main)]

use core::{cell::Cell, fmt::Write as _};

use embassy_futures::select::{Either, select};
use embassy_time::Timer;
use embedded_io_async::{Read, Write};
use moc_rpmsg::{Device, Endpoint, Error, Layout, Memory, ResourceTable, Rings};

#[unsafe(link_section = ".resource_table")]
#[used]
static TABLE: ResourceTable = ResourceTable::new(Rings::new(16));

type Link = Device<moc_rt::Hal, 2>;

moc_embassy::main!(run, config = moc_rt::DefaultConfig);

async fn run(world: &'static moc_rt::World, _: embassy_executor::Spawner) -> Result<(), Error> {
    let linux = moc_rt::remoteproc();
    // SAFETY: the board keeps this memory for the rings and their buffers.
    let memory = unsafe { Memory::new(linux.ram, linux.len) }.seen_by_peer_at(linux.ram_in_linux);
    let link = Link::new(world.kernel().hal(), Layout::linux(&TABLE, memory), linux.kicks)?
        .with_timer(moc_embassy::wake_soon);

    let (tty, raw, speed) =
        (link.announce("rpmsg-tty")?, link.announce("rpmsg-raw")?, Cell::new(0));
    loop {
        match select(obey(tty, &speed), report(raw, &speed)).await {
            // Linux has detached, or attached again. The fan goes on turning.
            Either::First(Err(Error::Restarted)) | Either::Second(Err(Error::Restarted)) => {}
            Either::First(ended) | Either::Second(ended) => return ended,
        }
    }
}

/// Reads a speed from each line, brings the fan to it gently, and answers when it is there.
async fn obey(tty: Endpoint<'_, Link>, speed: &Cell<u16>) -> Result<(), Error> {
    let (mut tty, mut byte, mut wanted) = (tty.stream(), [0], Some(0u16));
    loop {
        tty.read(&mut byte).await?;
        if byte != *b"\n" {
            let digit = char::from(byte[0]).to_digit(10).map(|digit| digit as u16);
            wanted = wanted.and_then(|number| number.checked_mul(10)?.checked_add(digit?));
        } else if let Some(wanted) = wanted.replace(0).filter(|&wanted| wanted <= 5000) {
            defmt::info!("the fan goes from {} to {} rpm", speed.get(), wanted);
            while speed.get() != wanted {
                speed.update(|now| wanted.clamp(now.saturating_sub(100), now + 100));
                Timer::after_millis(10).await;
            }
            tty.write_all(b"done\n").await?;
        } else {
            tty.write_all(b"give a speed from 0 to 5000\n").await?;
        }
    }
}

/// Answers each message with the speed, which it writes straight into Linux's buffer.
async fn report(raw: Endpoint<'_, Link>, speed: &Cell<u16>) -> Result<(), Error> {
    loop {
        drop(raw.receive_in_place_async().await?);
        let mut answer = raw.draft_async().await?;
        writeln!(answer, "{} rpm", speed.get()).expect("a buffer holds a short line");
        answer.send()?;
    }
}
