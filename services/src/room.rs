//! A message in private memory. It always lies in whole aligned words, so only one copy is linked.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::slice;

use moc_kernel::Rank;

use crate::code::{Code, Outcome};
use crate::format::LONGEST_MESSAGE;

/// A message to be sent. Holding one proves that its bytes start a run of whole, initialised words.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    words: *const u32,
    len: usize,
    borrow: PhantomData<&'a [u32]>,
}

impl<'a> Bytes<'a> {
    pub(crate) const NONE: Self =
        Self { words: core::ptr::dangling(), len: 0, borrow: PhantomData };

    /// These bytes where they are, if they are whole aligned words.
    pub(crate) fn in_place(bytes: &'a [u8]) -> Option<Self> {
        let (words, len) = (bytes.as_ptr().cast::<u32>(), bytes.len());
        (words.is_aligned() && len.is_multiple_of(4)).then_some(Self {
            words,
            len,
            borrow: PhantomData,
        })
    }

    /// Lends any bytes, from the stack if need be, unless they are longer than any message.
    pub fn lend(bytes: &[u8], work: impl FnOnce(Bytes<'_>) -> Outcome) -> Outcome {
        Room::lend(LONGEST_MESSAGE, |room| {
            work(Bytes::in_place(bytes).or_else(|| room.copy(bytes)).ok_or(Code::TOO_LONG)?)
        })
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    pub(crate) fn words(self) -> *const u32 {
        self.words
    }

    /// Its first `len` bytes, rounded down to words if there are more, and the rest.
    pub(crate) fn split(self, len: usize) -> (Self, Self) {
        let len = self.len.min(len & !3);
        let words = self.words.wrapping_add(len / 4);
        (Self { len, ..self }, Self { words, len: self.len - len, ..self })
    }
}

/// Fills a room from its start. Holding one proves that `room` bytes are its own, and `len` are written.
pub(crate) struct Appender<'a> {
    start: *mut u8,
    room: usize,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl Appender<'_> {
    /// One that takes nothing.
    pub const FULL: Self =
        Self { start: core::ptr::dangling_mut(), room: 0, len: 0, borrow: PhantomData };

    /// Adds as many of `bytes` as fit, and says how many that was.
    pub fn push(&mut self, bytes: &[u8]) -> usize {
        let (before, len) = (self.len, bytes.len().min(self.room - self.len));
        let (head, rest) = bytes[..len].split_at(len.min(before.wrapping_neg() % 4));
        head.iter().for_each(|&byte| _ = self.push_byte(byte));
        if !rest.is_empty() {
            // SAFETY: so many bytes are left of the room, from a word on. It ends on a word, and nothing
            // else borrows it.
            unsafe {
                moc_hal::copy_to_words(rest.as_ptr(), self.start.add(self.len).cast(), rest.len())
            };
        }
        self.len = before + len;
        len
    }

    /// Adds `byte`, and says whether it fits.
    pub fn push_byte(&mut self, byte: u8) -> bool {
        let fits = self.len < self.room;
        if fits {
            // SAFETY: that byte is left of the room, which nothing else borrows.
            unsafe { self.start.add(self.len).write(byte) };
            self.len += 1;
        }
        fits
    }
}

/// Where a message is taken to. Holding one proves that the words round `longest` bytes are its own.
pub struct Room<'a> {
    words: *mut u32,
    longest: usize,
    /// The bytes of the message that was last begun.
    len: MaybeUninit<usize>,
    /// The rank that it comes from.
    source: MaybeUninit<Rank>,
    borrow: PhantomData<&'a mut [u32]>,
}

impl Room<'_> {
    /// Lends room from the stack for `longest` bytes, or else for the most that there can be. Where
    /// `longest` is a constant, the compiler keeps only the one array.
    #[inline(always)]
    pub fn lend<R>(longest: usize, work: impl FnOnce(&mut Room<'_>) -> R) -> R {
        const BLANK: MaybeUninit<u32> = MaybeUninit::uninit();
        let (mut tiny, mut short, mut long, mut whole);
        let words: &mut [MaybeUninit<u32>] = match longest {
            ..=16 => {
                tiny = [BLANK; 4];
                &mut tiny
            }
            17..=64 => {
                short = [BLANK; 16];
                &mut short
            }
            65..=256 => {
                long = [BLANK; 64];
                &mut long
            }
            _ => {
                whole = [BLANK; LONGEST_MESSAGE / 4];
                &mut whole
            }
        };
        work(&mut Room::new(words.as_mut_ptr().cast(), longest.min(size_of_val(words))))
    }

    fn new(words: *mut u32, longest: usize) -> Self {
        let (len, source) = const { (MaybeUninit::uninit(), MaybeUninit::uninit()) };
        Self { words, longest, len, source, borrow: PhantomData }
    }

    /// Has it take no message of more than `longest` bytes.
    pub fn shorten(&mut self, longest: usize) {
        self.longest = self.longest.min(longest);
    }

    /// A copy of `bytes`, if they fit.
    fn copy(&mut self, bytes: &[u8]) -> Option<Bytes<'_>> {
        self.shorten(bytes.len());
        self.encode(|into| {
            into.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some(bytes.len())
        })
    }

    /// The message that `encode` writes at the start of these bytes, and whose length it gives.
    pub(crate) fn encode(
        &mut self,
        encode: impl FnOnce(&mut [u8]) -> Option<usize>,
    ) -> Option<Bytes<'_>> {
        let len = encode(self.bytes())?;
        (len <= self.longest).then_some(Bytes { words: self.words, len, borrow: PhantomData })
    }

    /// These bytes, zeroed.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: they are this room's words, and are initialised before they are borrowed.
        unsafe {
            self.words.write_bytes(0, self.longest.div_ceil(4));
            slice::from_raw_parts_mut(self.words.cast(), self.longest)
        }
    }

    /// The message that is `head` and then the bytes that `append` gives, at most `longest` in all.
    pub(crate) fn compose(
        &mut self,
        head: u32,
        longest: usize,
        append: impl FnOnce(&mut Appender<'_>),
    ) -> Bytes<'_> {
        let Some(room) = (longest.min(self.longest) & !3).checked_sub(4) else {
            return Bytes::NONE;
        };
        let start = self.words.wrapping_add(1).cast();
        let mut rest = Appender { start, room, len: 0, borrow: PhantomData };
        append(&mut rest);
        // SAFETY: the head and the rest of the last word lie in this room, which ends on a word.
        unsafe {
            self.words.write(head);
            (rest.len..rest.len.next_multiple_of(4)).for_each(|at| start.add(at).write_volatile(0));
        }
        Bytes { words: self.words, len: 4 + rest.len, borrow: PhantomData }
    }

    /// Notes that a message of `len` bytes is about to be copied here, and says whether it fits.
    pub(crate) fn expect(&mut self, len: usize, source: Rank) -> bool {
        let fits = len <= self.longest;
        if fits {
            (self.len, self.source) = (MaybeUninit::new(len), MaybeUninit::new(source));
        }
        fits
    }

    /// Where that message goes, and its length.
    ///
    /// # Safety
    ///
    /// It expects one.
    pub(crate) unsafe fn words(&mut self) -> (*mut u32, usize) {
        // SAFETY: to expect a message sets the length.
        (self.words, unsafe { self.len.assume_init() })
    }

    /// The message that `take` leaves here, and its source. The compiler then knows where that is.
    pub(crate) fn fill(
        &mut self,
        take: impl FnOnce(&mut Room<'_>) -> Outcome,
    ) -> Result<(&[u8], Rank), Code> {
        let mut room = Room::new(self.words, self.longest);
        take(&mut room)?;
        // SAFETY: a take of this crate's succeeds only once it has copied the message that it expects.
        Ok(unsafe {
            (
                slice::from_raw_parts(self.words.cast(), room.len.assume_init()),
                room.source.assume_init(),
            )
        })
    }

    /// The message that was taken, and its source.
    ///
    /// # Safety
    ///
    /// The last take into this room has succeeded.
    pub unsafe fn message(&self) -> (&[u8], Rank) {
        // SAFETY: that take has written so many bytes.
        unsafe {
            (
                slice::from_raw_parts(self.words.cast(), self.len.assume_init()),
                self.source.assume_init(),
            )
        }
    }
}

/// Copies `from` to `into` if they are as long as each other, with no `memcpy` to link.
pub(crate) fn copy_slice(from: &[u8], into: &mut [u8]) {
    if from.len() == into.len() {
        // SAFETY: both slices have so many bytes, and one is borrowed mutably.
        unsafe { moc_hal::copy_private(from.as_ptr(), into.as_mut_ptr(), from.len()) };
    }
}
