//! The Rust core. `check.c` leads, and each checks what the other sends.
#![no_std]
#![no_main]

mod types;

use moc_kernel::Deadline;
use moc_services::{Error, Message, Node, Plain, Reserve, Services, WhenFull, WhenSlow};

use crate::types::{
    Add, All, Decodes, Event, Fault, Greet, Halve, Measure, Mode, NewGain, NewTune, Sample, Swap,
    Table, Tick, Upload, all,
};

moc_kernel::config!(struct Config: Services<{ moc_rt::MOST_RANKS }> { ANNEX: 32_768, FRAMES: 1024 });
moc_rt::main!(run, config = Config);

const NEVER: Deadline = Deadline::NEVER;

fn run(world: &moc_rt::World<Config>) -> Result<(), Error> {
    let node = Node::new(world);
    let (mut tables, mut uploads, mut trials) = ([0; 64], [0; 5000], [0; All::LONGEST + 8]);
    let (swap, greet, add) =
        (node.server::<Swap>()?, node.server::<Greet>()?, node.server::<Add>()?);
    let (halve, measure) = (node.client::<Halve>()?, node.long_client::<Measure>()?);
    let mut upload = node.long_server::<Upload>(&mut uploads)?;
    let mut decodes = node.long_server::<Decodes>(&mut trials)?;
    let _changed = (node.server::<NewTune>()?, node.receiver::<NewGain>("gain")?);
    let (events, done) = (node.receiver::<Event>("events")?, node.receiver::<Tick>("done")?);
    let samples = node.sender::<Sample>("samples", Reserve(1), WhenFull::Wait)?;
    let (mut level, modes) =
        (node.subscriber::<u16>("level")?, node.stream("modes", Reserve(2), WhenSlow::Wait)?);
    let mut table = node.long_receiver::<Table<'_>>("table", &mut tables)?;
    let (sound, echo) =
        (node.frame_receiver::<i16>("sound")?, node.frame_sender("echo", Reserve(1), 2)?);

    let (request, caller) = swap.next(NEVER)?;
    assert_eq!(request, all());
    caller.reply(&All { outcome: Ok(()), ..request });
    greet.next(NEVER)?.1.reply(&"grüß".try_into().unwrap_or_default());
    let (Plain([one, other]), caller) = add.next(NEVER)?;
    caller.reply(&one.checked_add(other));
    let (request, caller) = upload.next(NEVER)?;
    assert!(
        request.name == "ramp" && request.bytes.iter().copied().eq((0..4000).map(|it| it as u8))
    );
    caller.reply(&Table { name: "rest", bytes: &request.bytes[3000..] }, NEVER)?;

    assert_eq!(halve.call(&900, NEVER), Ok(Mode::Auto));
    assert_eq!(measure.call(&"zwölf", NEVER), Ok(6));

    assert_eq!(events.receive(NEVER)?, Event::Fault(Fault(1, i64::MAX)));
    samples.send(&all().sample, NEVER)?;
    assert_eq!(level.changed(NEVER)?.value, 40_000);
    modes.publish(&Mode::Auto, NEVER)?;
    assert_eq!(table.receive(NEVER)?, Table { name: "", bytes: &[9] });
    assert_eq!(*sound.receive(NEVER)?, [-1, 2, -3]);
    let mut frame = echo.reserve(2, NEVER)?;
    frame.fill(all().sample);
    frame.send(NEVER)?;

    while node.select(&[&decodes, &done], NEVER)? == 0 {
        let (bytes, caller) = decodes.next(NEVER)?;
        caller.reply(&All::decode(bytes).is_some(), NEVER)?;
    }
    done.receive(NEVER).map(drop)
}
