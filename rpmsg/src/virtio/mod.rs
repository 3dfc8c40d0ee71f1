//! The two rings of a link, and the messages in their buffers. Nothing here knows of endpoints.

#[allow(unsafe_code)]
mod queue;

use core::cell::Cell;

use moc_hal::{Fence, Hal};

pub(crate) use self::queue::HEADER;
use self::queue::{Buffer, LENT, Queue, Start};
use crate::error::{Error, Fault, Flaw};
use crate::layout::{Habits, Layout, Plan, READY};
use crate::memory::{Span, Word, Words, line_mask};

/// A buffer has room for an announcement, and a header can give its length.
const BUFFER_SIZES: core::ops::RangeInclusive<usize> = HEADER + 40..=1 << 16;
/// The status that says that a host has found a device, has a driver for it, and is ready.
const RUNNING: u32 = 3 | READY;

/// The header of a message that has come. Its length fits its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub source: u32,
    pub destination: u32,
    pub len: usize,
}

impl Header {
    #[inline(always)]
    fn of(hal: &impl Hal, words: Words) -> Result<Self, Error> {
        let words = words.part(0, HEADER).and(Some(words)).ok_or(Fault::Length)?;
        let len = usize::from(words.load(hal, 12) as u16);
        if len > words.len() - HEADER {
            return Err(Fault::Length.into());
        }
        Ok(Self { source: words.load(hal, 0), destination: words.load(hal, 4), len })
    }
}

/// The buffer that was last opened, reserved or found. As a value on the stack, it would be copied by `memcpy`.
#[derive(Debug)]
pub(crate) struct Hand {
    pub words: Cell<Words>,
    pub place: Cell<usize>,
    pub entry: Cell<usize>,
    /// The header of a message that was opened.
    pub source: Cell<u32>,
    pub destination: Cell<u32>,
    pub len: Cell<usize>,
}

impl Hand {
    #[inline(always)]
    fn new() -> Self {
        let (word, size) = (|| Cell::new(0), || Cell::new(0));
        Self {
            words: Cell::new(Words::EMPTY),
            place: size(),
            entry: size(),
            source: word(),
            destination: word(),
            len: size(),
        }
    }

    #[inline(always)]
    pub fn is_lent(&self) -> bool {
        self.entry.get() & LENT != 0
    }
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Virtio<H: 'static, const IS_HOST: bool> {
    pub rx: Queue<IS_HOST>,
    tx: Queue<IS_HOST>,
    /// A device's link is up while this word has the bit [`READY`].
    status: Cell<Word>,
    pub hand: Hand,
    pub hal: &'static H,
    /// The peer's doorbell for each ring.
    kicks: [usize; 2],
    /// Why the link cannot be used.
    state: Cell<Result<(), Error>>,
    pub layout: Layout,
    is_placed: Cell<bool>,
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
        layout.check()?;
        let words = layout.memory.span.words().ok_or(Flaw::Alignment)?;
        let (Some(rx), Some(tx)) = (Queue::new(words), Queue::new(words)) else {
            return Err(Flaw::Ring.into());
        };
        let (status, state) = (Cell::new(rx.mark()), Cell::new(Err(Error::Down)));
        Ok(Self {
            status,
            rx,
            tx,
            hand: Hand::new(),
            hal,
            kicks,
            state,
            is_placed: Cell::new(false),
            layout,
        })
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
        let mark = self.way(is_sending).mark();
        IS_HOST || self.status.get().load(self.hal) & mark.load(self.hal) & READY != 0
    }

    /// The same for both.
    #[inline(always)]
    pub fn are_intact(&self) -> bool {
        let load = |word: Word| word.load(self.hal);
        IS_HOST
            || load(self.status.get()) & load(self.rx.mark()) & load(self.tx.mark()) & READY != 0
    }

    /// Lets go of rings that the host has shut down or set up anew, and says whether it had to.
    #[inline(always)]
    pub fn let_go(&self) -> bool {
        let is_gone = self.is_placed.get() && !self.are_intact();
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
        let status = self.layout.status(hal)?;
        let says_ready = || {
            hal.fence(Fence::Acquire);
            let is_ready = status.is_none_or(|status| status.load(hal) & READY != 0);
            hal.fence(Fence::Acquire);
            is_ready
        };
        let (mut is_ready, mut was_in_use) = (says_ready(), false);
        // RPMsg-Lite's master finishes with ring 1.
        for index in (0..2).rev() {
            let (queue, ring) = (self.queue(index), self.layout.ring(hal, index, is_ready)?);
            queue.place(hal, self.layout.ring_memory.span, ring, habits)?;
            let prefilled = if habits.contains(Habits::PREFILLS) { index * ring.count } else { 0 };
            let found = queue.resume(hal, prefilled, !habits.contains(Habits::LEAVES_NO_SIGN));
            // If only ring 0 is new, the host is about to clear ring 1.
            is_ready &= found.is_some_and(|is_in_use| is_in_use || !was_in_use);
            was_in_use = found == Some(true);
        }
        // The status may have been noise, and the host have begun meanwhile.
        if !(is_ready && says_ready()) {
            return Err(Error::Down);
        }
        for index in 0..2 {
            self.queue(index).repair(hal, index == Self::RX);
            // A reset may have come between a message or a buffer and its kick.
            hal.ring(self.kicks[index]);
        }
        self.tx.want_kicks(false);
        self.status.set(status.unwrap_or(self.rx.mark()));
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
        // RPMsg-Lite rounds its buffers up to words, but not its limit.
        let size = &if habits.contains(Habits::PREFILLS) { (size + 3) & !3 } else { *size };
        let place = |ring| self.queue(ring).place(hal, ring_memory.span, plan.rings[ring], *habits);
        let rings = [place(0)?, place(1)?];
        let lens = plan.rings.map(|ring| ring.count * size);
        let needed = plan.buffers.saturating_add(lens[0] + lens[1]);
        let pool =
            memory.span.part(plan.buffers, lens[0] + lens[1]).ok_or(Error::too_small(needed))?;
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
        let sending =
            if habits.contains(Habits::PREFILLS) { Start::Prefilled } else { Start::WithHost };
        for (ring, start) in [Start::WithDevice, sending].into_iter().enumerate() {
            let part = pool.part(ring * lens[0], lens[ring]).unwrap_or(Span::EMPTY);
            self.queue(ring).fill(hal, memory, (part, *size), start);
        }
        set_status(RUNNING);
        hal.ring(self.kicks[0]);
        Ok(())
    }

    /// Whether [`try_deliver`](Self::try_deliver), or else [`try_post`](Self::try_post), can be used.
    #[inline(always)]
    pub fn is_in_step(&self, is_sending: bool) -> bool {
        if is_sending {
            self.tx.is_in_step() && !self.tx.wants_kicks()
        } else {
            self.rx.is_in_step()
        }
    }

    #[inline(always)]
    fn way(&self, is_sending: bool) -> &Queue<IS_HOST> {
        if is_sending { &self.tx } else { &self.rx }
    }

    #[inline(never)]
    fn peek(&self, queue: &Queue<IS_HOST>, place: usize) -> Result<(), Error> {
        let buffer = queue.peek(self.hal, &self.layout.memory, place)?;
        self.hand.words.set(buffer.words);
        self.hand.place.set(place);
        self.hand.entry.set(buffer.entry);
        Ok(())
    }

    #[inline(never)]
    fn give(&self, queue: &Queue<IS_HOST>) {
        let Hand { words, place, entry, .. } = &self.hand;
        queue.stage(
            self.hal,
            &Buffer { words: words.get(), place: place.get(), entry: entry.get() },
        );
        queue.pass(self.hal);
    }

    /// Takes in hand the message at `place` in the list of those held, or from its end on the next.
    #[inline(never)]
    pub fn open(&self, place: usize) -> Result<(), Error> {
        self.peek(&self.rx, place)?;
        let header = Header::of(self.hal, self.hand.words.get())?;
        self.hand.source.set(header.source);
        self.hand.destination.set(header.destination);
        self.hand.len.set(header.len);
        Ok(())
    }

    /// Copies what fits of the message in hand.
    #[inline(always)]
    pub fn read(&self, into: &mut [u8]) {
        let len = into.len().min(self.hand.len.get());
        self.hand.words.get().read(self.hal, HEADER, &mut into[..len]);
    }

    /// Keeps the buffer in hand, and notes whether the application has it.
    #[inline(always)]
    pub fn hold(&self, is_sending: bool, is_lent: bool) {
        self.hand.entry.set(self.hand.entry.get() & !LENT | if is_lent { LENT } else { 0 });
        self.way(is_sending).hold(self.hal, self.hand.place.get(), self.hand.entry.get());
    }

    /// Takes a buffer in hand again, which had these `words` and this `entry` when it was lent.
    #[inline(always)]
    pub fn find(&self, is_sending: bool, words: Words, entry: usize) -> Result<(), Error> {
        self.hand.place.set(self.way(is_sending).find(self.hal, entry).ok_or(Fault::Index)?);
        self.hand.words.set(words);
        self.hand.entry.set(entry);
        Ok(())
    }

    /// Gives back the buffer of the message in hand.
    #[inline(always)]
    pub fn release(&self) {
        self.give(&self.rx);
        self.kick_for_room();
    }

    #[inline(always)]
    fn kick_for_room(&self) {
        if self.rx.is_kick_wanted(self.hal) {
            self.hal.ring(self.kicks[Self::RX]);
        }
    }

    /// Copies the next message and gives back its buffer, if none is held and `pick` has a place of its length.
    /// Whatever can be is done before the copy, which spares registers.
    #[inline(always)]
    pub fn try_deliver<'b>(
        &self,
        pick: impl FnOnce(Header) -> Result<&'b mut [u8], Error>,
    ) -> Result<(), Error> {
        let buffer = self.rx.peek_next(self.hal, &self.layout.memory)?;
        let into = pick(Header::of(self.hal, buffer.words)?)?;
        self.rx.stage_next(self.hal, &buffer);
        buffer.words.read(self.hal, HEADER, into);
        self.rx.pass(self.hal);
        self.kick_for_room();
        Ok(())
    }

    /// Lends the next message, if none is held and it is one that `pick` wants. It gives its words and its entry.
    #[inline(always)]
    pub fn try_lend(
        &self,
        pick: impl FnOnce(Header) -> Result<(), Error>,
    ) -> Result<(Words, usize), Error> {
        let buffer = self.rx.peek_next(self.hal, &self.layout.memory)?;
        pick(Header::of(self.hal, buffer.words)?)?;
        Ok((buffer.words, self.rx.lend_next(self.hal, &buffer)))
    }

    /// The same for the next buffer for sending.
    #[inline(always)]
    pub fn try_lend_room(&self) -> Option<(Words, usize)> {
        let buffer = self.tx.peek_next(self.hal, &self.layout.memory).ok()?;
        self.room_in(buffer.words)
            .ok()
            .map(|_| (buffer.words, self.tx.lend_next(self.hal, &buffer)))
    }

    /// Whether a buffer that is lent is the only one that is held that way.
    #[inline(always)]
    pub fn holds_one(&self, is_sending: bool) -> bool {
        self.way(is_sending).held() == 1
    }

    /// Passes that buffer to the peer, and kicks as for any other.
    #[inline(always)]
    pub fn give_sole(&self, is_sending: bool, words: Words, entry: usize) {
        self.way(is_sending).stage_held(self.hal, &Buffer { words, place: 0, entry });
        self.way(is_sending).pass(self.hal);
        if is_sending { self.kick_for_message() } else { self.kick_for_room() }
    }

    /// The most bytes of a message in a buffer that is free for sending.
    #[inline(always)]
    fn room_in(&self, words: Words) -> Result<usize, Error> {
        let (span, line) = (words.span(), line_mask(self.hal));
        if line > 3 && (span.address() | span.len()) & line != 0 {
            return Err(Fault::Alignment.into());
        }
        Ok(span.len().wrapping_sub(HEADER))
    }

    /// Takes in hand a buffer that is free for sending, and gives its room for a message.
    ///
    /// A sender asks for kicks only from when it has found no buffer until there is one to spare.
    #[inline(always)]
    pub fn reserve(&self) -> Result<usize, Error> {
        let (hal, tx) = (self.hal, &self.tx);
        while let Err(error) = self.peek(tx, tx.first_spare(hal)) {
            match error {
                Error::Empty if tx.wants_kicks() => return Err(Error::Full),
                Error::Empty => tx.want_kicks(true),
                _ => return Err(error),
            }
            tx.publish(hal);
            hal.fence(Fence::Full);
        }
        if tx.wants_kicks() && tx.pending(hal) > 1 {
            tx.want_kicks(false);
            // Another task may wait for a kick that now never comes.
            self.wake_tasks();
        }
        // An announcement that never fits would hold up every call.
        if self.hand.words.get().len() < *BUFFER_SIZES.start() {
            return Err(Fault::Length.into());
        }
        self.room_in(self.hand.words.get())
    }

    /// Writes a header.
    #[inline(always)]
    pub fn address(&self, words: Words, source: u32, destination: u32, len: usize) {
        if let Some(header) = words.part(0, HEADER) {
            header.store(self.hal, 0, source);
            header.store(self.hal, 4, destination);
            header.store(self.hal, 8, 0);
            header.store(self.hal, 12, len as u32);
        }
    }

    /// RPMsg-Lite's master says that it wants no kicks, and needs them. So a message always brings one.
    #[inline(always)]
    fn kick_for_message(&self) {
        self.hal.ring(self.kicks[Self::TX]);
    }

    /// Sends the `len` bytes that are behind the header of the buffer in hand.
    #[inline(always)]
    pub fn post(&self, source: u32, destination: u32, len: usize) {
        self.address(self.hand.words.get(), source, destination, len);
        self.give(&self.tx);
        self.kick_for_message();
    }

    /// Sends `bytes` in the next buffer, if that is there and sound and they fit.
    #[inline(always)]
    pub fn try_post(&self, source: u32, destination: u32, bytes: &[u8]) -> Option<()> {
        let buffer = self.tx.peek_next(self.hal, &self.layout.memory).ok()?;
        self.room_in(buffer.words).ok().filter(|&room| bytes.len() <= room)?;
        self.address(buffer.words, source, destination, bytes.len());
        self.tx.stage_next(self.hal, &buffer);
        buffer.words.write(self.hal, HEADER, bytes);
        self.tx.pass(self.hal);
        self.kick_for_message();
        Some(())
    }

    #[inline(always)]
    pub fn wake_tasks(&self) {
        self.hal.ring(self.hal.rank());
    }
}
