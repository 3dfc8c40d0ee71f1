//! Rank 0, under Debian's kernel. With no argument it starts itself once for each life of that rank.

use std::error::Error;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use beside_linux::uio::{CONFORM, Config, END, ORDER, RESET, STREAM, conform, resume, stream};
use moc_kernel::{Deadline, PeerState, Rank};
use moc_linux::{Mailbox, Registers, World};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const FIRMWARE: Rank = Rank::new(1);
const RESTARTS: u32 = 20;
const NOBODY: u32 = 65534;

/// The UART that stands for the mailbox. Each byte is a ring.
struct Pl011;

impl Pl011 {
    const DATA: usize = 0;
    const FLAGS: usize = 0x18;
    const CONTROL: usize = 0x30;
    const INTERRUPTS: usize = 0x38;
    const RX_EMPTY: u32 = 1 << 4;
    const TX_FULL: u32 = 1 << 5;
    const ENABLE_BOTH_WAYS: u32 = 0x301;
    const RX_INTERRUPT: u32 = 1 << 4;
}

impl Mailbox for Pl011 {
    fn enable(&self, registers: &Registers) {
        registers.write(Self::CONTROL, Self::ENABLE_BOTH_WAYS);
        registers.write(Self::INTERRUPTS, Self::RX_INTERRUPT);
    }

    fn ring(&self, registers: &Registers, _: usize) {
        if registers.read(Self::FLAGS) & Self::TX_FULL == 0 {
            registers.write(Self::DATA, 0);
        }
    }

    fn clear(&self, registers: &Registers) {
        while registers.read(Self::FLAGS) & Self::RX_EMPTY == 0 {
            registers.read(Self::DATA);
        }
    }
}

fn start(name: &str) -> io::Result<World<Config>> {
    moc_linux::start(name, 0, 2, Pl011)
}

fn order(world: &World<Config>, kind: u32, life: u32) -> Outcome {
    Ok(world.send_synchronous(FIRMWARE, ORDER, &[kind, life], Deadline::NEVER)?)
}

fn is_refused(name: &str, kind: ErrorKind, advice: &str) -> Outcome {
    let error = start(name).err().ok_or("a start was not refused")?;
    assert!(error.kind() == kind && error.to_string().contains(advice), "{error:?}");
    println!("ok: {error}");
    Ok(())
}

fn again(part: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg(part);
    command
}

fn succeed(command: &mut Command) -> Outcome {
    assert!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

fn main() -> Outcome {
    match env::args().nth(1).as_deref() {
        None => all(),
        Some("denied") => is_refused("moc", ErrorKind::PermissionDenied, "add the udev rule"),
        Some("second") => is_refused("moc", ErrorKind::ResourceBusy, "stop it first"),
        Some("first") => first_life(),
        Some(life) => {
            let (world, life) = (start("moc")?, life.parse()?);
            order(&world, STREAM, life)?;
            match stream(&world, life, || println!("flowing"))? {}
        }
    }
}

fn all() -> Outcome {
    is_refused("mock", ErrorKind::NotFound, "(this system has deaf, moc, small)")?;
    is_refused("small", ErrorKind::InvalidInput, "has 4096 bytes, and the configuration needs")?;
    is_refused("deaf", ErrorKind::InvalidInput, "give its node `interrupts`")?;
    succeed(again("denied").uid(NOBODY))?;
    succeed(&mut again("first"))?;

    for life in RESTARTS..2 * RESTARTS {
        let (mut child, mut line) =
            (again(&life.to_string()).stdout(Stdio::piped()).spawn()?, String::new());
        BufReader::new(child.stdout.take().ok_or("it has no output")?).read_line(&mut line)?;
        thread::sleep(Duration::from_micros(317 * u64::from(life - RESTARTS)));
        child.kill()?;
        assert_eq!((child.wait()?.signal(), &*line), (Some(9), "flowing\n"));
    }
    println!("ok: the process was killed {RESTARTS} times in mid-stream, and nothing old came");

    succeed(&mut Command::new("/in-c"))?;
    order(&start("moc")?, END, 0)
}

/// How many interrupts the driver has taken.
fn interrupts() -> Outcome<u64> {
    let table = fs::read_to_string("/proc/interrupts")?;
    let line = table.lines().find(|line| line.ends_with(" moc"));
    Ok(line.and_then(|line| line.split_whitespace().nth(1)).ok_or("it has no line")?.parse()?)
}

/// This process is there before the firmware. Every later one finds it running.
fn first_life() -> Outcome {
    let world = start("moc")?;
    assert_eq!(world.kernel().peer_state(FIRMWARE)?, PeerState::Absent);
    println!("waiting for the firmware");
    world.kernel().wait_for_peer(FIRMWARE, Deadline::NEVER)?;
    succeed(&mut again("second"))?;

    order(&world, CONFORM, 0)?;
    let (checks, interrupts) = (conform(&world)?, interrupts()?);
    assert!(interrupts > checks.into());
    println!("ok: all {checks} conformance checks passed, with {interrupts} interrupts");

    for life in 0..RESTARTS {
        order(&world, RESET, life)?;
        let Err(error) = stream(&world, life, || ());
        resume(&world, error)?;
    }
    println!("ok: the firmware was reset {RESTARTS} times in mid-stream, and nothing old came");
    Ok(())
}
