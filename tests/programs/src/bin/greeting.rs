//! Rank 1 restarts twice, and reads rank 0's value each time. Rank 0 makes no call meanwhile: the
//! first time it computes, and the second it idles. So only its doorbell's interrupt can answer.
//!
//! Rank 0 learns of the read from a word in rank 1's RAM, which it has to see at the same address.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use core::time::Duration;

use moc_hal::Doorbell;
use moc_kernel::Deadline;
use moc_services::{Error, Node, Reserve, Services, WhenFull};

type Config = Services<{ moc_rt::MOST_RANKS }>;
type World = moc_rt::World<Config>;

moc_rt::main!(run, config = Config);

const RESTARTS: u32 = 2;
/// Far more than an answer takes. It only turns a hang into an error.
const PATIENCE: Duration = Duration::from_secs(60);

fn run(world: &World) -> Result<(), Error> {
    match world.rank().index() {
        0 => publish(world),
        1 => subscribe(world),
        _ => Ok(()),
    }
}

fn publish(world: &World) -> Result<(), Error> {
    let node = Node::new(world);
    let (wanted, addresses) = (node.publisher::<u32>("boot")?, node.receiver::<u64>("address")?);
    let word = addresses.receive(Deadline::NEVER)? as usize as *const u32;
    for boot in 1..=RESTARTS {
        wanted.publish(&boot)?;
        #[allow(unsafe_code)]
        // SAFETY: it is an aligned word of RAM that this core may read, and no reference covers it here.
        while unsafe { word.read_volatile() } != boot {
            // A ring between the look and the sleep does not end that, so the sleep has a limit.
            let limit = || world.kernel().after(Duration::from_millis(200));
            if boot == 1 { core::hint::spin_loop() } else { moc_rt::idle_until(limit()) }
        }
    }
    Ok(())
}

fn subscribe(world: &World) -> Result<(), Error> {
    /// The boot that has read the value.
    static HAS_READ: AtomicU32 = AtomicU32::new(0);
    let (node, boot) = (Node::new(world), moc_rt::boot_count());
    let (mut wanted, deadline) = (node.subscriber::<u32>("boot")?, world.kernel().after(PATIENCE));
    if boot == 0 {
        let address = HAS_READ.as_ptr() as u64;
        node.sender("address", Reserve(1), WhenFull::Wait)?.send(&address, deadline)?;
    } else {
        assert_eq!(wanted.changed(deadline)?.value, boot);
        HAS_READ.store(boot, SeqCst);
        world.kernel().hal().ring(0);
    }
    if boot < RESTARTS {
        assert_eq!(wanted.changed(deadline)?.value, boot + 1);
        moc_rt::reboot();
    }
    Ok(())
}
