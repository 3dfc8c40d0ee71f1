//! Sends from a real interrupt, while the main code is inside the kernel.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use moc_hal::{Interrupts, MAX_RANKS};
use moc_kernel::{Communicator, Config, Error, InterruptSender, Outbox, Rank, Table, Tag};

use crate::{NEVER, Outcome, TAG, halves, large, pattern, settle};

const SAMPLES: u32 = 50;
const SAMPLE: Tag = Tag::new(2);

/// How many samples each rank's handler has sent, since ranks may share statics.
static SENT: [AtomicU32; MAX_RANKS] = [const { AtomicU32::new(0) }; MAX_RANKS];

/// What the port's timer interrupt is to call.
pub struct Handler<C: Config, H: Interrupts + 'static> {
    sender: InterruptSender<C, H, 2>,
    to: Rank,
    sent: &'static AtomicU32,
}

impl<C: Config, H: Interrupts> Handler<C, H> {
    /// Call it from the interrupt.
    pub fn tick(&self) {
        let sample = self.sent.load(SeqCst);
        if sample < SAMPLES {
            match self.sender.try_send(self.to, SAMPLE, &[sample]) {
                Ok(()) => self.sent.store(sample + 1, SeqCst),
                Err(error) => assert_eq!(error, Error::Full(Table::Outbox)),
            }
        }
    }
}

/// Checks that interrupt handlers can send. Every rank calls it, once, with a workspace as for
/// [`run`](crate::run). `set_timer` has an interrupt call the handler about once a millisecond, or
/// given `None` stops that.
pub fn run_interrupts<C: Config, H: Interrupts>(
    world: &'static Communicator<C, H>,
    workspace: &mut [u32],
    outbox: &'static mut Outbox<C, 2>,
    set_timer: &mut dyn FnMut(Option<Handler<C, H>>),
) -> Outcome {
    let (previous, to, (out, into)) = (world.neighbour(-1), world.neighbour(1), halves(workspace));
    let sent = &SENT[world.kernel().hal().rank()];
    sent.store(0, SeqCst);
    set_timer(Some(Handler { sender: world.interrupt_sender(outbox)?, to, sent }));
    for expected in 0..SAMPLES {
        let (seed, len, mut sample) = (expected as usize, large::<C>(), [0u32]);
        let data = pattern::fill(&mut out[..len], seed);
        world.send_receive((to, TAG), data, (previous, TAG), into, NEVER)?;
        pattern::check(&into[..len], seed);
        world.receive(previous, SAMPLE, &mut sample, NEVER)?;
        assert_eq!(sample, [expected], "a handler's messages are out of order");
    }
    settle(world)?;
    set_timer(None);
    Ok(())
}
