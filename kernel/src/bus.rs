//! Getting at a peer's memory, by CPU or DMA, through whatever caches there are.

use moc_hal::{Channel, Direction, Dma, DmaState, Event, Fence, Hal, Reach, Transfer};

use crate::buffer::{Buffer, Cut};

/// A DMA transfer failed, or none was possible.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unreached;

/// What became of the first part of a fetch.
pub(crate) enum Fetched {
    Copied(usize),
    /// This many bytes are on their way on the bulk channel.
    Started(usize),
    /// It needs the bulk channel, which is busy.
    Later,
}

fn trace<H: Hal>(hal: &H, event: impl FnOnce() -> Event) {
    if H::TRACES {
        hal.trace(event());
    }
}

/// The way from this core to one rank's memory.
pub(crate) struct Bus<'a, H> {
    hal: &'a H,
    peer: usize,
    reach: Reach,
}

impl<'a, H: Hal> Bus<'a, H> {
    /// The way to memory of `peer` that has this reach.
    pub fn new(hal: &'a H, peer: usize, reach: Reach) -> Self {
        // Without an engine only the CPU can reach it, and the compiler can drop the rest.
        Self { hal, peer, reach: if hal.dma().is_some() { reach } else { Reach::CPU } }
    }

    /// The way to the window of `peer`.
    pub fn to_window(hal: &'a H, peer: usize) -> Self {
        Self::new(hal, peer, hal.window(peer).reach)
    }

    pub fn by_cpu(&self) -> bool {
        self.reach.contains(Reach::CPU)
    }

    /// The engine, if it is the only way or the faster one for `len` bytes.
    fn engine(&self, len: usize, direction: Direction) -> Option<&'a H::Dma> {
        let dma = self.hal.dma().filter(|_| self.reach.contains(Reach::DMA))?;
        let limits = dma.limits();
        let above = if direction == Direction::Get { limits.get_above } else { limits.put_above };
        (!self.by_cpu() || len > above).then_some(dma)
    }

    /// Loads the word at `from`.
    ///
    /// # Safety
    ///
    /// `from` is an aligned word of the peer's window.
    pub unsafe fn get_word(&self, from: usize) -> Result<u32, Unreached> {
        // SAFETY: it is an aligned word of the peer's window; no line of a window is left dirty.
        unsafe {
            if !self.by_cpu() {
                return self.get_word_by_dma(from);
            }
            self.hal.invalidate(from, 4);
            Ok(self.hal.load(from))
        }
    }

    /// Stores `word` at `to`. It has landed by the next release fence.
    ///
    /// # Safety
    ///
    /// `to` is an aligned word of a cache line that only this core writes.
    pub unsafe fn put_word(&self, to: usize, word: u32) -> Result<(), Unreached> {
        // SAFETY: the word lies in a cache line that only this core writes.
        unsafe {
            if !self.by_cpu() {
                return self.put_word_by_dma(to, word);
            }
            self.hal.store(to, word);
        }
        self.hal.clean(to, 4);
        Ok(())
    }

    /// [`put_word`](Self::put_word) for two or six in a row.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn put_words<const N: usize>(
        &self,
        to: usize,
        words: [u32; N],
    ) -> Result<(), Unreached> {
        // SAFETY: the words lie in cache lines that only this core writes.
        unsafe {
            if !self.by_cpu() {
                return self.put_by_engine(to, words.as_ptr().cast(), size_of_val(&words));
            }
            self.hal.store(to, words[0]);
            self.hal.store(to + 4, words[1]);
            // At "s" a loop would stay one.
            if let [_, _, third, fourth, fifth, sixth] = words[..] {
                self.hal.store(to + 8, third);
                self.hal.store(to + 12, fourth);
                self.hal.store(to + 16, fifth);
                self.hal.store(to + 20, sixth);
            }
        }
        self.hal.clean(to, size_of_val(&words));
        Ok(())
    }

    /// Copies the bytes at `from` to `into`, and waits for them.
    ///
    /// # Safety
    ///
    /// The source lies in the memory that this bus reaches, and `into` is valid for writes.
    pub unsafe fn get(&self, from: usize, into: *mut u8, len: usize) -> Result<(), Unreached> {
        // SAFETY: the source is in reach, and `into` is valid for writes. This core's own buffers are spared the invalidation, and
        // it never dirties a peer's.
        unsafe {
            if !self.by_cpu() {
                return self.get_bounced(from, into, len);
            }
            if self.peer != self.hal.rank() {
                self.hal.invalidate(from, len);
            }
            self.hal.read(from, into, len);
        }
        Ok(())
    }

    /// [`get`](Self::get) with no bounce, for a source and a target that are whole lines.
    ///
    /// # Safety
    ///
    /// As for that, and both are aligned to the cache line and to the engine's alignment.
    pub unsafe fn get_lines(
        &self,
        from: usize,
        into: *mut u8,
        len: usize,
    ) -> Result<(), Unreached> {
        let Some(dma) = self.hal.dma().filter(|dma| !self.by_cpu() && dma.reaches(into, len))
        else {
            // SAFETY: it asks for less than this function does.
            return unsafe { self.get(from, into, len) };
        };
        // SAFETY: both ends are valid and aligned, and the engine reaches the near one.
        unsafe { self.transfer_in_parts(dma, Direction::Get, from, into, len) }
    }

    /// Copies `len` bytes to `to`, padded to whole words. They have landed by the next release fence.
    ///
    /// # Safety
    ///
    /// `to` is word-aligned, in cache lines that only this core writes, and `from` is valid.
    #[inline(always)]
    pub unsafe fn put(&self, to: usize, from: *const u8, len: usize) -> Result<(), Unreached> {
        // SAFETY: `from` is valid, and `to` is aligned and this core's to write.
        unsafe {
            if !self.by_cpu() || self.engine(len, Direction::Put).is_some() {
                return self.put_by_engine(to, from, len);
            }
            self.hal.write(to, from, len);
        }
        self.hal.clean(to, len);
        Ok(())
    }

    /// [`put`](Self::put), by the engine where its limits allow.
    ///
    /// # Safety
    ///
    /// As for `put`.
    unsafe fn put_by_engine(
        &self,
        to: usize,
        from: *const u8,
        len: usize,
    ) -> Result<(), Unreached> {
        if let Some(dma) = self.engine(len, Direction::Put) {
            let limits = dma.limits();
            let aligned = (to | from as usize | len) & (limits.align - 1) == 0 && len & 3 == 0;
            // A line that the CPU also writes could be evicted over what the engine put there.
            let uncached = !self.by_cpu() || self.hal.cache_line() == 1;
            if aligned && uncached && (1..=limits.longest).contains(&len) && dma.reaches(from, len)
            {
                // SAFETY: `from` is valid, and `to` is aligned and this core's to write, and the limits were just checked.
                return unsafe { self.transfer(dma, Direction::Put, to, from.cast_mut(), len) };
            }
        }
        // SAFETY: `from` is valid, and `to` is aligned and this core's to write.
        unsafe {
            if !self.by_cpu() {
                return self.put_bounced(to, from, len);
            }
            self.hal.write(to, from, len);
        }
        self.hal.clean(to, len);
        Ok(())
    }

    /// [`put`](Self::put) for `len` bytes of `buffer` from `offset`.
    ///
    /// # Safety
    ///
    /// As for `put`, and the buffer is valid and holds the range.
    #[inline(always)]
    pub unsafe fn put_buffer(
        &self,
        to: usize,
        buffer: Buffer,
        offset: usize,
        len: usize,
    ) -> Result<(), Unreached> {
        // SAFETY: the buffer holds the range, and `to` is aligned and this core's to write.
        unsafe {
            match buffer.contiguous() {
                Some(from) => self.put(to, from.wrapping_add(offset), len),
                None => Self { ..*self }.put_list(to, buffer.into_parts().0, offset, len),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`put_buffer`](Self::put_buffer), whose buffer is this list.
    unsafe fn put_list(
        self,
        to: usize,
        list: *mut u8,
        offset: usize,
        len: usize,
    ) -> Result<(), Unreached> {
        let mut result = Ok(());
        // SAFETY: the list and the target are valid; the runs add up to `len`, and each starts on a word.
        unsafe {
            let mut put =
                |before, run: *mut u8, len| result = result.and(self.put(to + before, run, len));
            Buffer::from_parts(list, true, offset + len).walk(offset, len, Cut::AtWords, &mut put);
        }
        result
    }

    /// Moves exactly these bytes by the engine, and waits. It fails if that cannot take them as they lie.
    ///
    /// # Safety
    ///
    /// Both ends are valid, and there is no cache.
    pub unsafe fn transfer_exactly(
        &self,
        direction: Direction,
        remote: usize,
        local: *mut u8,
        len: usize,
    ) -> Result<(), Unreached> {
        let dma = self.hal.dma().ok_or(Unreached)?;
        if (remote | local as usize | len) & (dma.limits().align - 1) != 0
            || !dma.reaches(local, len)
        {
            return Err(Unreached);
        }
        // SAFETY: both ends are valid, and the limits were just checked.
        unsafe { self.transfer_in_parts(dma, direction, remote, local, len) }
    }

    /// [`transfer`](Self::transfer) for any length.
    ///
    /// # Safety
    ///
    /// As for that, except that `len` may pass the longest transfer.
    unsafe fn transfer_in_parts(
        &self,
        dma: &H::Dma,
        direction: Direction,
        remote: usize,
        local: *mut u8,
        len: usize,
    ) -> Result<(), Unreached> {
        let (longest, mut done) = (dma.limits().longest, 0);
        while done < len {
            let now = longest.min(len - done);
            // SAFETY: the part lies within both ends, and `longest` keeps it aligned.
            unsafe { self.transfer(dma, direction, remote + done, local.add(done), now) }?;
            done += now;
        }
        Ok(())
    }

    /// Moves the first part of the bytes at `from` to `into`: as many as the engine takes at once,
    /// or up to `budget` by other means.
    ///
    /// # Safety
    ///
    /// As for [`get`](Self::get). After [`Fetched::Started`], the caller leaves those bytes alone
    /// until [`end_bulk`].
    pub unsafe fn fetch(
        &self,
        from: usize,
        into: *mut u8,
        len: usize,
        budget: usize,
        bulk_is_free: bool,
    ) -> Result<Fetched, Unreached> {
        let mut now = len.min(budget);
        if let Some(dma) = self.engine(len, Direction::Get) {
            let limits = dma.limits();
            // The engine writes whole cache lines only, so the unaligned ends go the other way.
            let unit = limits.align.max(self.hal.cache_line());
            let head = (into as usize).wrapping_neg() & (unit - 1);
            let body = (len.saturating_sub(head) & !(unit - 1)).min(limits.longest);
            if body != 0 && (from + head) & (limits.align - 1) == 0 && dma.reaches(into, len) {
                if head == 0 {
                    if !bulk_is_free {
                        return Ok(Fetched::Later);
                    }
                    // SAFETY: both ends are valid until `end_bulk`, and the limits were just checked.
                    unsafe { self.start(dma, Channel::Bulk, Direction::Get, from, into, body) };
                    return Ok(Fetched::Started(body));
                }
                now = head;
            }
        }
        // SAFETY: the source is in reach, and `into` is valid for writes.
        unsafe { self.get(from, into, now) }.map(|()| Fetched::Copied(now))
    }

    /// The engine, its bounce buffer, and the most to move through that at once.
    fn bounce(&self) -> Result<(&'a H::Dma, *mut u8, usize), Unreached> {
        let dma = self.hal.dma().ok_or(Unreached)?;
        let (bounce, limits) = (dma.bounce(), dma.limits());
        let most = bounce.len().min(limits.longest) & !3;
        if most == 0 { Err(Unreached) } else { Ok((dma, bounce.cast(), most)) }
    }

    /// Most puts are of one control word, so that needs no loop.
    ///
    /// # Safety
    ///
    /// As for [`put_word`](Self::put_word).
    #[inline(never)]
    unsafe fn put_word_by_dma(&self, to: usize, word: u32) -> Result<(), Unreached> {
        let (dma, bounce, _) = self.bounce()?;
        // SAFETY: the word is this core's to write, and the bounce buffer starts with a whole word.
        unsafe {
            if dma.limits().align > 4 {
                return self.put_bounced(to, (&raw const word).cast(), 4);
            }
            bounce.cast::<u32>().write(word);
            self.transfer(dma, Direction::Put, to, bounce, 4)
        }
    }

    /// The same for a get.
    ///
    /// # Safety
    ///
    /// As for [`get_word`](Self::get_word).
    unsafe fn get_word_by_dma(&self, from: usize) -> Result<u32, Unreached> {
        let ((dma, bounce, _), mut word) = (self.bounce()?, 0u32);
        // SAFETY: `from` is a word of the peer's, and the bounce buffer starts with a whole word.
        unsafe {
            if dma.limits().align > 4 {
                return self.get_bounced(from, (&raw mut word).cast(), 4).map(|()| word);
            }
            self.transfer(dma, Direction::Get, from, bounce, 4)?;
            Ok(bounce.cast::<u32>().read())
        }
    }

    /// # Safety
    ///
    /// As for [`get`](Self::get).
    unsafe fn get_bounced(&self, from: usize, into: *mut u8, len: usize) -> Result<(), Unreached> {
        let (dma, bounce, most) = self.bounce()?;
        let (mask, mut done) = (dma.limits().align.max(4) - 1, 0);
        while done < len {
            let skip = (from + done) & mask;
            let now = (len - done).min(most - skip);
            // SAFETY: regions start and end on the alignment, so the widened source lies in the
            // caller's; `skip + now` fits the bounce buffer.
            unsafe {
                let widened = (skip + now + mask) & !mask;
                self.transfer(dma, Direction::Get, from + done - skip, bounce, widened)?;
                copy_small(bounce.add(skip), into.add(done), now);
            }
            done += now;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`put`](Self::put).
    unsafe fn put_bounced(&self, to: usize, from: *const u8, len: usize) -> Result<(), Unreached> {
        let (dma, bounce, most) = self.bounce()?;
        let (mask, mut done) = (dma.limits().align.max(4) - 1, 0);
        while done < len {
            let skip = (to + done) & mask;
            let now = (len - done).min(most - skip);
            let (start, widened) = (to + done - skip, (skip + now + mask) & !mask);
            // SAFETY: the alignment divides a cache line, so only this core writes the widened
            // target; `widened` fits the bounce buffer.
            unsafe {
                // The neighbouring words must be written back as they were.
                if widened - now > 3 {
                    self.transfer(dma, Direction::Get, start, bounce, widened)?;
                }
                copy_small(from.add(done), bounce.add(skip), now);
                self.transfer(dma, Direction::Put, start, bounce, widened)?;
            }
            done += now;
        }
        Ok(())
    }

    /// One transfer on the control channel, waited for.
    ///
    /// # Safety
    ///
    /// Both ends are valid, and within the engine's reach, alignment and length.
    unsafe fn transfer(
        &self,
        dma: &H::Dma,
        direction: Direction,
        remote: usize,
        local: *mut u8,
        len: usize,
    ) -> Result<(), Unreached> {
        // SAFETY: both ends are valid, and the transfer ends before this returns.
        unsafe { self.start(dma, Channel::Control, direction, remote, local, len) };
        let state = loop {
            // SAFETY: the transfer has just been started here.
            match unsafe { dma.poll(Channel::Control) } {
                DmaState::Busy => core::hint::spin_loop(),
                ended => break ended,
            }
        };
        trace(self.hal, || Event::DmaEnded { bulk: false });
        if direction == Direction::Get {
            // SAFETY: these lines of the bounce buffer were cleaned before the transfer.
            unsafe { self.hal.invalidate(local as usize, len) };
        }
        if state == DmaState::Done { Ok(()) } else { Err(Unreached) }
    }

    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer), until the transfer has ended. The channel is idle.
    unsafe fn start(
        &self,
        dma: &H::Dma,
        channel: Channel,
        direction: Direction,
        remote: usize,
        local: *mut u8,
        len: usize,
    ) {
        // A put must read what the CPU wrote, and no dirty line may be evicted over a get.
        self.hal.clean(local as usize, len);
        if self.hal.cache_line() > 1 {
            self.hal.fence(Fence::Release);
        }
        let (peer, bulk) = (self.peer, channel == Channel::Bulk);
        trace(self.hal, || Event::DmaStarted { peer, len, bulk });
        // SAFETY: both ends are valid until the transfer has ended.
        unsafe { dma.start(channel, Transfer { direction, peer, remote, local, len }) };
    }
}

/// Makes visible what an ended bulk get wrote.
///
/// # Safety
///
/// These are the bytes of a [`Fetched::Started`], and the engine has stopped.
pub(crate) unsafe fn end_bulk<H: Hal>(hal: &H, into: *mut u8, len: usize) {
    trace(hal, || Event::DmaEnded { bulk: true });
    // SAFETY: they are whole lines, cleaned before the transfer and left alone since.
    unsafe { hal.invalidate(into as usize, len) };
}

/// A private copy that is cheap for the single words that make up most bounces.
///
/// # Safety
///
/// Both ends hold `len` bytes, and lie apart.
unsafe fn copy_small(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both ends hold `len` bytes, and the test shows that both ends are one aligned word.
    unsafe {
        if len == 4 && (from as usize | to as usize) & 3 == 0 {
            to.cast::<u32>().write(from.cast::<u32>().read());
        } else {
            core::ptr::copy_nonoverlapping(from, to, len);
        }
    }
}
