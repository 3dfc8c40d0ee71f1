//! The Rust core, which reads the logs and the crash reports of `worker.c`. With the argument `unsupervised`
//! or `abort`, the worker ends the run.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Rank};
use moc_services::{Error, Node, Registers, Reserve, Services, WhenFull};

type Config = Services<{ moc_rt::MOST_RANKS }>;
moc_rt::main!(run, config = Config);

const NEVER: Deadline = Deadline::NEVER;
const WORKER: Rank = Rank::new(1);

fn run(world: &moc_rt::World<Config>) -> Result<(), Error> {
    let node = Node::new(world);
    let way = moc_rt::args().next();
    let (logs, crashes) =
        (node.log_reader()?, (way != Some("unsupervised")).then(|| node.crashes()));
    let orders = node.sender::<u8>("orders", Reserve(1), WhenFull::Wait)?;
    let boot = |order| {
        let (mut expected, mut dropped) = (["from a task", "from a handler"].into_iter(), 0);
        while expected.len() != 0 {
            logs.forward(NEVER, |source, record, more| {
                assert!(source == WORKER);
                assert!(record.is_empty() || Some(record) == expected.next().map(str::as_bytes));
                dropped += more;
            })?;
        }
        assert_eq!(dropped, 1);
        orders.send(&order, NEVER)
    };
    let reset = || node.supervisor(moc_rt::Cores).reset(WORKER).expect("it has halted");

    let Some(mut crashes) = crashes else {
        boot(2)?;
        return node.receiver::<()>("nothing")?.receive(NEVER);
    };
    if way == Some("abort") {
        boot(5)?;
        panic!("{}", crashes.next(NEVER)?);
    }

    boot(0)?;
    let panic = crashes.next(NEVER)?.cause;
    assert_eq!((panic.message(), panic.place()), ("no such gain", Some(("worker.c", 42, 0))));
    reset();

    boot(1)?;
    let fault = crashes.next(NEVER)?.cause;
    let registers = Registers { pc: 0x1234, status: 0x8200, address: 0x5678 };
    assert_eq!((fault.message(), fault.registers()), ("bus fault", Some(registers)));
    reset();

    boot(2)?;
    let failed = crashes.next(NEVER)?.cause;
    assert_eq!(failed.message(), "assertion failed: order != ASSERT");
    assert_eq!(failed.place(), Some(("worker.c", 100, 0)));
    reset();

    boot(3)?;
    let aborted = crashes.next(NEVER)?.cause;
    assert_eq!((aborted.message(), aborted.place()), ("abort was called", None));
    reset();

    boot(4)?;
    let mistake = crashes.next(NEVER)?.cause;
    assert!(mistake.message().starts_with("moc_channel_receive: "), "{mistake}");
    reset();

    boot(6)?;
    orders.flush(NEVER)
}
