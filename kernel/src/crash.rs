//! The report that a core leaves at the end of its annex when it panics or faults.
//!
//! It is written with the port alone, since the crash may have spoilt the kernel.

use core::fmt::{self, Write};
use core::panic::Location;

use moc_hal::{Fence, Hal};

use crate::bus::Bus;
use crate::wire::header;

const TEXT: usize = 220;
/// A longer path keeps its end.
const LONGEST_FILE: usize = 80;
const WORDS: usize = size_of::<Cause>() / 4;

const PANIC: u8 = 1;
const FAULT: u8 = 2;

/// What a core's registers said of its fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Registers {
    /// The address of the instruction.
    pub pc: u64,
    /// Why it faulted: `CFSR` on a Cortex-M, `mcause` on RISC-V, and the signal's number in a process.
    pub status: u32,
    /// The address that it could not reach, or 0: `BFAR` or `MMFAR`, or `mtval`.
    pub address: u64,
}

impl Registers {
    /// What a [`Cause`] says of this fault, for a core that has no use for a whole report.
    pub fn sentence(self, what: &str) -> impl fmt::Display {
        struct Sentence<'a>(&'a str, Registers);

        impl fmt::Display for Sentence<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let Self(what, Registers { pc, status, address }) = *self;
                let status = u64::from(status);
                write!(f, "trapped: {what} (pc {pc:#x}, status {status:#x}, address {address:#x})")
            }
        }
        Sentence(what, self)
    }
}

/// Why a core has crashed, in 256 bytes. A message that does not fit is cut short.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Cause {
    /// The incarnation that crashed, its complement, and a sum of the words after these.
    seal: [u32; 3],
    kind: u8,
    file_len: u8,
    /// The bytes of text, which are the file and then the message.
    len: u8,
    spare: u8,
    /// A panic's line and column, or a fault's status, program counter and address.
    numbers: [u32; 5],
    text: [u8; TEXT],
}

impl Cause {
    /// The bytes that it takes at the end of an annex.
    pub const BYTES: usize = size_of::<Self>();

    fn new(kind: u8, numbers: [u32; 5]) -> Self {
        Self { seal: [0; 3], kind, file_len: 0, len: 0, spare: 0, numbers, text: [0; TEXT] }
    }

    /// A panic with this message, at this place.
    pub fn panic(message: impl fmt::Display, place: Option<&Location<'_>>) -> Self {
        let (file, line, column) =
            place.map_or(("", 0, 0), |it| (it.file(), it.line(), it.column()));
        let mut cause = Self::panic_at(file, [line, column], "");
        // A message that is cut short ends with an error.
        let _ = write!(Text(&mut cause), "{message}");
        cause
    }

    /// The same with no formatting, for a place that is given in parts.
    pub fn panic_at(file: &str, [line, column]: [u32; 2], message: &str) -> Self {
        let mut cause = Self::new(PANIC, [line, column, 0, 0, 0]);
        let mut ends =
            (file.len().saturating_sub(LONGEST_FILE)..file.len()).map(|at| file.get(at..));
        let _ = Text(&mut cause).write_str(ends.find_map(|end| end).unwrap_or(""));
        cause.file_len = cause.len;
        let _ = Text(&mut cause).write_str(message);
        cause
    }

    /// A fault of the kind `what`, such as "hard fault".
    pub fn fault(what: &str, Registers { pc, status, address }: Registers) -> Self {
        let numbers =
            [status, pc as u32, (pc >> 32) as u32, address as u32, (address >> 32) as u32];
        let mut cause = Self::new(FAULT, numbers);
        let _ = Text(&mut cause).write_str(what);
        cause
    }

    /// A panic's message, or the kind of a fault.
    pub fn message(&self) -> &str {
        self.part(self.file_len, self.len)
    }

    /// The file, the line and the column of a panic.
    pub fn place(&self) -> Option<(&str, u32, u32)> {
        (self.kind == PANIC && self.file_len != 0)
            .then(|| (self.part(0, self.file_len), self.numbers[0], self.numbers[1]))
    }

    /// The registers of a fault.
    pub fn registers(&self) -> Option<Registers> {
        let [status, pc_low, pc_high, low, high] = self.numbers;
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        (self.kind == FAULT).then(|| Registers {
            pc: wide(pc_low, pc_high),
            status,
            address: wide(low, high),
        })
    }

    fn part(&self, start: u8, end: u8) -> &str {
        let bytes = self.text.get(start.into()..end.into()).unwrap_or(&[]);
        str::from_utf8(bytes).unwrap_or("")
    }

    fn words(&self) -> &[u32; WORDS] {
        // SAFETY: it is aligned as a word is, and has no padding.
        unsafe { &*core::ptr::from_ref(self).cast() }
    }

    fn sum(&self, boot: u32) -> u32 {
        let mix = |sum: u32, word: &u32| (sum ^ word).rotate_left(5).wrapping_mul(0x9e37_79b9);
        self.words().iter().skip(self.seal.len()).fold(boot, mix)
    }

    /// The report in these words, with the incarnation that left it, if it is whole.
    pub fn read(words: &[u32; WORDS]) -> Option<(u32, Self)> {
        // SAFETY: it has the size and the alignment of the words, and any bytes are valid.
        let cause = unsafe { words.as_ptr().cast::<Self>().read() };
        let boot = words[0];
        (cause.seal == [boot, !boot, cause.sum(boot)])
            .then_some((boot, Self { seal: [0; 3], ..cause }))
    }

    /// Leaves this report for the core's supervisor, and rings every rank. It says whether it could,
    /// which takes a kernel that has started, in this boot or before, with an `ANNEX` of at least 268 bytes.
    ///
    /// # Safety
    ///
    /// `hal` is this core's port. No call of its kernel or of its services runs afterwards, not even
    /// in an interrupt handler, until the core has been reset.
    pub unsafe fn report(&self, hal: &impl Hal) -> bool {
        let Some((place, is_free)) = place(hal) else { return false };
        let window = hal.window(hal.rank()).base;
        // SAFETY: the words lie in this rank's own window, where `place` has found its annex.
        unsafe {
            let set = |address, word| {
                hal.store(address, word);
                hal.clean(address, 4);
            };
            // A boot whose kernel has yet to start takes its own number, or it would pass for the last.
            let is_unnamed = hal.load(window + header::INCARNATION) == 0;
            let boot = hal.load(window + header::LATEST).wrapping_add(is_unnamed.into());
            set(window + header::LATEST, boot);
            // The report is about to cover entries, or they are an earlier boot's, so no peer may believe
            // them. A void incarnation would pass for a reset, so this cuts them all off.
            if !is_free || is_unnamed {
                set(window + header::NEWS, 0);
                (0..hal.ranks()).for_each(|rank| set(window + header::ECHOES + 4 * rank, 0));
                hal.fence(Fence::Release);
                set(window + header::INCARNATION, boot);
            }
            let sealed = Self { seal: [boot, !boot, self.sum(boot)], ..*self };
            for (index, &word) in sealed.words().iter().enumerate().skip(1) {
                set(place + 4 * index, word);
            }
            hal.fence(Fence::Release);
            set(place, boot);
        }
        hal.fence(Fence::Full);
        (0..hal.ranks()).for_each(|rank| hal.ring(rank));
        true
    }

    /// Whether `supervisor` would hear of this core's crash, or `None` while it has yet to say.
    ///
    /// # Safety
    ///
    /// As for [`report`](Self::report).
    pub unsafe fn is_awaited(hal: &impl Hal, supervisor: usize) -> Option<bool> {
        if supervisor == hal.rank() || place(hal).is_none() {
            return Some(false);
        }
        let (bus, window) = (Bus::to_window(hal, supervisor), hal.window(supervisor).base);
        // SAFETY: each is a word of a header, and no other transfer will use the control channel.
        let word = |offset| unsafe { bus.get_word(window + offset) }.ok();
        if word(header::INCARNATION)? == 0 || word(header::MARK)? != header::MAGIC {
            return None;
        }
        hal.fence(Fence::Acquire);
        let news = word(header::NEWS)?;
        let has_said = news >= header::SUPERVISES || word(header::ANNEX)? == 0;
        has_said.then_some(news & header::SUPERVISES != 0)
    }
}

/// Where this core's report goes, by its own header, and whether no entry reaches there.
fn place(hal: &impl Hal) -> Option<(usize, bool)> {
    let window = hal.window(hal.rank());
    if window.len < header::ECHOES + 4 * hal.ranks() {
        return None;
    }
    // SAFETY: it is a word of this rank's own window.
    let word = |offset| unsafe { hal.load(window.base + offset) };
    let lanes = (word(header::LANE_BYTES) as usize).checked_mul(hal.ranks())?;
    let annex = lanes.checked_add(word(header::LANES) as usize)?;
    let at = (word(header::ANNEX) as usize).checked_sub(Cause::BYTES)?;
    let is_sound = word(header::MARK) == header::MAGIC
        && at >= header::ANNEX_START
        && (annex | at).is_multiple_of(4)
        && annex.checked_add(at + Cause::BYTES)? <= window.len;
    is_sound.then(|| (window.base + annex + at, header::annex_used(word(header::NEWS)) <= at))
}

/// Adds whole characters to a report's text, for as long as they fit.
struct Text<'a>(&'a mut Cause);

impl Write for Text<'_> {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let room = self.0.text.get_mut(self.0.len.into()..).ok_or(fmt::Error)?;
        let part = (0..=more.len().min(room.len())).rev().find_map(|end| more.get(..end));
        let part = part.unwrap_or("");
        room.iter_mut().zip(part.bytes()).for_each(|(to, from)| *to = from);
        self.0.len += part.len() as u8;
        if part.len() == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// A sentence that goes on from "rank 1 ".
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message();
        match (self.place(), self.registers()) {
            (Some((file, line, column)), _) => {
                write!(f, "panicked at {file}:{line}:{column}: {message}")
            }
            (_, Some(registers)) => registers.sentence(message).fmt(f),
            _ => write!(f, "panicked: {message}"),
        }
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Cause {
    fn format(&self, f: defmt::Formatter<'_>) {
        let message = self.message();
        match (self.place(), self.registers()) {
            (Some((file, line, column)), _) => {
                defmt::write!(f, "panicked at {=str}:{}:{}: {=str}", file, line, column, message)
            }
            (_, Some(Registers { pc, status, address })) => defmt::write!(
                f,
                "trapped: {=str} (pc {:#x}, status {:#x}, address {:#x})",
                message,
                pc,
                status,
                address
            ),
            _ => defmt::write!(f, "panicked: {=str}", message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_keeps_its_end_and_a_long_message_its_start_in_whole_characters() {
        let (file, message) = ("é".repeat(60) + "/main.rs", "€".repeat(100));
        let cause = Cause::panic_at(&file, [7, 9], &message);
        assert_eq!(cause.place(), Some((&file[file.len() - 80..], 7, 9)));
        assert_eq!((cause.message(), cause.registers()), (&message[..138], None));
        assert_eq!(Cause::BYTES, 256);
    }
}
