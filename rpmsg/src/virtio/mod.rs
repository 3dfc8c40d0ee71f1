//! The two rings of a link, and the messages in their buffers. Nothing here knows of endpoints.

#[allow(unsafe_code)]
mod queue;

use core::cell::Cell;

use moc_hal::{Fence, Hal};

pub(crate) use self::queue::Buffer;
use self::queue::{Found, NO_KICK, Queue, Way};
use crate::error::{Error, Fault, Flaw};
use crate::layout::{Habits, Layout, Plan, READY};
use crate::memory::{Span, Word, Words, line_mask};

/// The bytes in front of each message: source, destination, a word for the receiver's use, and length.
pub(crate) const HEADER: usize = 16;
/// A buffer has room for an announcement, and a header can give its length.
const BUFFER_SIZES: core::ops::RangeInclusive<usize> = HEADER + 40..=1 << 16;
/// The status that says that a host has found a device, has a driver for it, and is ready.
const RUNNING: u32 = 3 | READY;

/// A message that has come. Its length fits its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming {
    pub buffer: Buffer,
    pub source: u32,
    pub destination: u32,
    pub len: usize,
}

impl Incoming {
    pub const NONE: Self = Self { buffer: Buffer::NONE, source: 0, destination: 0, len: 0 };

    /// Fills `into` from the message's byte `offset`, as far as it goes, and gives the count.
    #[inline(always)]
    pub fn read(&self, hal: &impl Hal, offset: usize, into: &mut [u8]) -> usize {
        let len = into.len().min(self.len.saturating_sub(offset));
        self.buffer.words.read(hal, HEADER.saturating_add(offset), &mut into[..len])
    }
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Virtio<H: 'static, const IS_HOST: bool> {
    pub rx: Queue<IS_HOST>,
    tx: Queue<IS_HOST>,
    /// A device's link is up while this word has the bit [`READY`].
    status: Cell<Word>,
    pub hal: &'static H,
    /// The peer's doorbell for each ring.
    kicks: [usize; 2],
    /// Why the link cannot be used.
    state: Cell<Result<(), Error>>,
    is_placed: Cell<bool>,
    pub layout: Layout,
}

impl<H: Hal, const IS_HOST: bool> Virtio<H, IS_HOST> {
    /// The numbers of the rings in which this core receives and sends.
    const RX: usize = !IS_HOST as usize;
    const TX: usize = IS_HOST as usize;

    #[inline(always)]
    pub fn new(hal: &'static H, layout: Layout, kicks: [usize; 2]) -> Result<Self, Error> {
        if kicks[0] == hal.rank() || kicks[1] == hal.rank() {
            return Err(Flaw::Doorbell.into());
        }
        if !BUFFER_SIZES.contains(&layout.buffer_size) {
            return Err(Flaw::BufferSize.into());
        }
        let words = layout.memory.span.words().ok_or(Flaw::Alignment)?;
        let (Some(rx), Some(tx)) = (Queue::new(words), Queue::new(words)) else {
            return Err(Flaw::Ring.into());
        };
        let (status, state) = (Cell::new(rx.mark()), Cell::new(Err(Error::Down)));
        Ok(Self { status, rx, tx, hal, kicks, state, is_placed: Cell::new(false), layout })
    }

    /// The most bytes of a message.
    #[inline(always)]
    pub fn longest(&self) -> usize {
        self.layout.buffer_size - HEADER
    }

    #[inline(always)]
    pub fn state(&self) -> Result<(), Error> {
        self.state.get()
    }

    #[inline(always)]
    pub fn fail(&self, error: Error) {
        self.state.set(Err(error));
    }

    #[inline(always)]
    fn queue(&self, ring: usize) -> &Queue<IS_HOST> {
        if ring == Self::RX { &self.rx } else { &self.tx }
    }

    /// Whether the host has left the ring for receiving, or that for sending, as this device last had it.
    #[inline(always)]
    pub fn is_intact(&self, is_sending: bool) -> bool {
        let mark = if is_sending { &self.tx } else { &self.rx }.mark();
        IS_HOST || self.status.get().load(self.hal) & mark.load(self.hal) & READY != 0
    }

    /// Lets go of rings that the host has shut down or set up anew, and says whether it had to.
    #[inline(always)]
    pub fn let_go(&self) -> bool {
        let is_gone = self.is_placed.get() && !(self.is_intact(false) && self.is_intact(true));
        if is_gone {
            self.is_placed.set(false);
        }
        is_gone
    }

    /// Has a device take up the rings, unless it has them.
    #[inline(always)]
    pub fn attach(&self) {
        if !IS_HOST && !self.is_placed.get() {
            self.state.set(self.try_attach());
        }
    }

    #[inline(always)]
    fn try_attach(&self) -> Result<(), Error> {
        let (hal, habits) = (self.hal, self.layout.habits);
        let (plan, mut is_ready) = self.layout.for_device(hal)?;
        // RPMsg-Lite's master finishes with ring 1.
        for (ring, at) in plan.rings.iter().enumerate().rev() {
            let queue = self.queue(ring);
            queue.place(hal, self.layout.ring_memory.span, *at, habits)?;
            let prefilled = if habits.contains(Habits::PREFILLS) { ring * at.count } else { 0 };
            let found = queue.resume(hal, prefilled);
            is_ready &= found == Found::New
                || found == Found::InUse && !habits.contains(Habits::LEAVES_NO_SIGN);
        }
        if !is_ready {
            return Err(Error::Down);
        }
        for ring in 0..2 {
            let queue = self.queue(ring);
            queue.repair(hal, ring == Self::RX);
            queue.set_mark(hal);
        }
        self.tx.flags.set(NO_KICK);
        self.status.set(plan.status.unwrap_or(self.rx.mark()));
        self.is_placed.set(true);
        Ok(())
    }

    /// Has a host set up the rings, whatever they hold.
    pub fn set_up(&self) {
        self.state.set(self.layout.for_host(self.hal).and_then(|plan| self.follow(plan)));
    }

    fn follow(&self, plan: Plan) -> Result<(), Error> {
        let (hal, Layout { memory, ring_memory, buffer_size: size, habits, .. }) =
            (self.hal, &self.layout);
        let lens = plan.rings.map(|ring| ring.count.saturating_mul(*size));
        let needed = plan.buffers.saturating_add(lens[0]).saturating_add(lens[1]);
        let pool = memory.span.part(plan.buffers, needed - plan.buffers);
        let pool = pool.ok_or(Error::TooSmall { needed: needed.try_into().unwrap_or(u32::MAX) })?;
        let place = |ring| self.queue(ring).place(hal, ring_memory.span, plan.rings[ring], *habits);
        let rings = [place(0)?, place(1)?];
        if (pool.address() | size) & line_mask(hal) != 0 {
            return Err(Flaw::Alignment.into());
        }
        let [first, second] = rings.map(Words::span);
        if first.overlaps(second) || first.overlaps(pool) || second.overlaps(pool) {
            return Err(Flaw::Ring.into());
        }
        let set_status = |byte| {
            hal.fence(Fence::Release);
            plan.status.into_iter().for_each(|word| word.store(hal, word.load(hal) & !0xff | byte));
            hal.fence(Fence::Full);
        };
        set_status(0);
        // From the end, so that a device loses its marks before it can see anything else.
        for words in rings {
            for offset in (0..words.len() / 4).rev() {
                words.store(hal, 4 * offset, 0);
                hal.fence(Fence::Release);
            }
        }
        let sending = if habits.contains(Habits::PREFILLS) { Way::Prefilled } else { Way::Sending };
        self.tx.flags.set(NO_KICK);
        for (ring, way) in [Way::Receiving, sending].into_iter().enumerate() {
            let part = pool.part(ring * lens[0], lens[ring]).unwrap_or(Span::EMPTY);
            self.queue(ring).fill(hal, memory, (part, *size), way);
        }
        set_status(RUNNING);
        hal.ring(self.kicks[0]);
        Ok(())
    }

    #[inline(never)]
    fn peek(&self, queue: &Queue<IS_HOST>, place: usize, buffer: &mut Buffer) -> Result<(), Error> {
        queue.peek(self.hal, &self.layout.memory, place, buffer)
    }

    #[inline(never)]
    fn give(&self, queue: &Queue<IS_HOST>, buffer: &Buffer) {
        queue.give(self.hal, buffer);
    }

    /// Sets `message` to the one at `place` in the list of those held, or from its end on to the next.
    #[inline(always)]
    pub fn open(&self, place: usize, message: &mut Incoming) -> Result<(), Error> {
        self.peek(&self.rx, place, &mut message.buffer)?;
        let (hal, Buffer { words, len: room, .. }) = (self.hal, message.buffer);
        if words.len() < HEADER {
            return Err(Fault::Length.into());
        }
        message.len = usize::from(words.load(hal, 12) as u16);
        (message.source, message.destination) = (words.load(hal, 0), words.load(hal, 4));
        if message.len + HEADER > room { Err(Fault::Length.into()) } else { Ok(()) }
    }

    /// Gives back the buffer of a message that was just opened.
    #[inline(always)]
    pub fn release(&self, buffer: &Buffer) {
        self.give(&self.rx, buffer);
        if self.rx.wants_kick(self.hal) {
            self.hal.ring(self.kicks[Self::RX]);
        }
    }

    /// Sets `buffer` to one that is free for sending, and gives its room for a message.
    #[inline(always)]
    pub fn reserve(&self, buffer: &mut Buffer) -> Result<usize, Error> {
        let is_usual = self.tx.held() == 0 && self.tx.flags.get() != 0;
        if !is_usual || self.peek(&self.tx, 0, buffer).is_err() {
            self.reserve_with_care(buffer)?;
        }
        let line = line_mask(self.hal);
        if line > 3 && buffer.words.span().address() & line != 0 {
            return Err(Fault::Alignment.into());
        }
        Ok((buffer.words.len().min(buffer.len) & !line).checked_sub(HEADER).ok_or(Fault::Length)?)
    }

    /// A sender asks for kicks only from when it has found no buffer until there is one to spare.
    #[inline(never)]
    fn reserve_with_care(&self, buffer: &mut Buffer) -> Result<(), Error> {
        let (hal, tx) = (self.hal, &self.tx);
        let place = tx.first_spare(hal);
        loop {
            let found = self.peek(tx, place, buffer);
            if found == Err(Error::Empty) {
                if tx.flags.replace(0) == 0 {
                    return Err(Error::Full);
                }
                tx.publish(hal);
                hal.fence(Fence::Full);
                continue;
            }
            if tx.flags.get() == 0 && tx.pending(hal) > 1 {
                tx.flags.set(NO_KICK);
                // Another task may wait for a kick that now never comes.
                self.wake_tasks();
            }
            return found;
        }
    }

    /// Sends the `len` bytes that are behind the header of a buffer that was just reserved.
    #[inline(always)]
    pub fn post(&self, buffer: &Buffer, source: u32, destination: u32, len: usize) {
        if buffer.words.len() >= HEADER {
            for (index, word) in [source, destination, 0, len as u32].into_iter().enumerate() {
                buffer.words.store(self.hal, 4 * index, word);
            }
        }
        self.give(&self.tx, buffer);
        // RPMsg-Lite's master says that it wants no kicks, and needs them.
        self.hal.ring(self.kicks[Self::TX]);
    }

    /// Notes that the application has a buffer that was just opened or reserved.
    pub fn lend(&self, is_sending: bool, buffer: &mut Buffer) {
        buffer.set_lent(true);
        if is_sending { &self.tx } else { &self.rx }.hold(self.hal, buffer);
    }

    /// Ends that, and says whether the buffer is still this core's. It is then as if just opened or reserved.
    pub fn take_back(&self, is_sending: bool, buffer: &mut Buffer) -> bool {
        let is_held = if is_sending { &self.tx } else { &self.rx }.find(self.hal, buffer);
        // A message stays marked, so that a reset cannot deliver it again.
        if is_held && is_sending {
            buffer.set_lent(false);
            self.tx.hold(self.hal, buffer);
        }
        is_held
    }

    #[inline(always)]
    pub fn wake_tasks(&self) {
        self.hal.ring(self.hal.rank());
    }
}
