//! Writes any stretch of a value's encoding, and goes on from there at no cost for what came before.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use crate::room::Appender;

/// How deep the nesting is that a [`Place`] remembers. What lies deeper is walked again.
const LEVELS: usize = 6;

/// Where a stretch has ended.
#[derive(Clone, Copy, Default)]
pub struct Place {
    offset: usize,
    /// From the outermost, each part that was being written: its index, and its offset.
    path: [(u32, u32); LEVELS],
    levels: usize,
}

impl Place {
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// What a value is written to, in postcard's encoding.
pub struct Encoder<'a, 'room> {
    into: &'a mut Appender<'room>,
    place: &'a mut Place,
    /// The offset of the next byte that the value gives.
    offset: usize,
    level: usize,
    /// How many levels of the path have yet to be followed.
    resumed: usize,
    is_full: bool,
}

impl Encoder<'_, '_> {
    /// The length of all that `encode` writes.
    pub(crate) fn measure(encode: &dyn Fn(&mut Encoder<'_, '_>)) -> usize {
        let (mut into, mut place) =
            (Appender::FULL, Place { offset: usize::MAX, ..Place::default() });
        let mut encoder = Encoder::new(&mut into, &mut place);
        encode(&mut encoder);
        encoder.offset
    }

    /// Adds what it writes from `place` on, as far as there is room, and moves the place there.
    pub(crate) fn resume(
        encode: &dyn Fn(&mut Encoder<'_, '_>),
        place: &mut Place,
        into: &mut Appender<'_>,
    ) {
        encode(&mut Encoder::new(into, place));
    }

    fn new<'a, 'room>(into: &'a mut Appender<'room>, place: &'a mut Place) -> Encoder<'a, 'room> {
        let resumed = core::mem::take(&mut place.levels);
        Encoder { into, place, offset: 0, level: 0, resumed, is_full: false }
    }

    /// Writes bytes as they are.
    pub fn bytes(&mut self, bytes: &[u8]) {
        let done = self.place.offset.saturating_sub(self.offset);
        if let Some(new @ [_, ..]) = bytes.get(done..).filter(|_| !self.is_full) {
            let added = self.into.push(new);
            (self.place.offset, self.is_full) = (self.place.offset + added, added < new.len());
        }
        self.offset = self.offset.saturating_add(bytes.len());
    }

    /// Writes a number, a `bool` or a `char`.
    pub fn scalar<T: Serialize>(&mut self, value: &T) {
        // Neither the value nor the flavor can fail.
        let _ = value.serialize(&mut postcard::Serializer { output: ByteByByte(self) });
    }

    /// Writes so many parts, each by its index. It is the last thing that a value writes.
    pub fn parts(&mut self, count: usize, write: &mut dyn FnMut(usize, &mut Self)) {
        let (level, mut first) = (self.level, 0);
        if self.is_full {
            return;
        }
        if let Some(&(index, offset)) = self.place.path.get(level).filter(|_| self.resumed != 0) {
            (first, self.offset, self.resumed) =
                (index as usize, offset as usize, self.resumed - 1);
        }
        self.level += 1;
        for index in first..count {
            let offset = self.offset;
            write(index, self);
            self.resumed = 0;
            if self.is_full {
                if let Some(step) = self.place.path.get_mut(level) {
                    *step = (index as u32, offset as u32);
                    self.place.levels = self.place.levels.max(level + 1);
                }
                break;
            }
        }
        self.level = level;
    }
}

/// A number has too few bytes to pay for a copy.
struct ByteByByte<'a, 'b, 'room>(&'a mut Encoder<'b, 'room>);

impl Flavor for ByteByByte<'_, '_, '_> {
    type Output = ();

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        let Encoder { into, place, offset, is_full, .. } = self.0;
        let done = place.offset.saturating_sub(*offset);
        *offset = offset.saturating_add(bytes.len());
        for &byte in bytes.get(done..).unwrap_or(&[]) {
            if !into.push_byte(byte) {
                *is_full = true;
                break;
            }
            place.offset += 1;
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
