//! What travels between ranks. A *batch* is one active message: a [`Heading`], and then records.

/// What a record asks of the rank that gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Store the bytes in your window.
    Put,
    /// My window has these bytes.
    Show,
    /// The bytes are my contact. It starts the first batch.
    Hello,
    /// My program has ended, and my window stays as it is.
    Halt,
    /// I am about to start again, and my window is void.
    Reset,
    /// I have your `Halt` or `Reset`, and so all that came before.
    Farewell,
    /// The rank that the offset names has reset. The bytes are the boot that has ended.
    Void,
    /// Send me the span that the bytes name, if it is on offer to me, after those asked for
    /// before. The offset numbers the fetch, and an empty span calls it off.
    Get,
    /// The next bytes of the fetch that the offset numbers, or none to refuse it.
    Data,
}

/// A kind, the rank that it is for, an offset and a length of 32 bits, and then the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record<'a> {
    pub(crate) kind: Kind,
    /// A rank, or [`EVERYONE`].
    pub(crate) to: u8,
    pub(crate) offset: usize,
    pub(crate) bytes: &'a [u8],
}

pub(crate) const EVERYONE: u8 = u8::MAX;

/// The bytes of a record before its own.
pub(crate) const HEAD: usize = 10;

impl<'a> Record<'a> {
    /// One that has no place in a window.
    pub(crate) fn notice(kind: Kind, bytes: &'a [u8]) -> Self {
        Self { kind, to: EVERYONE, offset: 0, bytes }
    }

    pub(crate) fn head(self) -> [u8; HEAD] {
        let mut head = [self.kind as u8; HEAD];
        head[1] = self.to;
        head[2..6].copy_from_slice(&(self.offset as u32).to_le_bytes());
        head[6..].copy_from_slice(&(self.bytes.len() as u32).to_le_bytes());
        head
    }

    pub(crate) fn write(self, into: &mut Vec<u8>) {
        into.extend(self.head());
        into.extend(self.bytes);
    }

    /// Takes the first record off `stream`, if that starts with a whole one.
    pub(crate) fn take(stream: &mut &'a [u8]) -> Option<Self> {
        use Kind::{Data, Farewell, Get, Halt, Hello, Put, Reset, Show, Void};
        let (&[kind, to], rest) = stream.split_first_chunk()?;
        let kind =
            *[Put, Show, Hello, Halt, Reset, Farewell, Void, Get, Data].get(usize::from(kind))?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        *stream = rest;
        Some(Self { kind, to, offset: u32::from_le_bytes(*offset) as usize, bytes })
    }
}

/// The start of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heading {
    /// The key of the receiver's contact.
    pub(crate) key: u64,
    /// The sender, and its boot.
    pub(crate) rank: u8,
    pub(crate) boot: u32,
    /// Counted from 0 for each pair of boots, since UCX promises no order.
    pub(crate) number: u64,
}

impl Heading {
    pub(crate) const LEN: usize = 21;

    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        let mut bytes = [self.rank; Self::LEN];
        bytes[1..5].copy_from_slice(&self.boot.to_le_bytes());
        bytes[5..13].copy_from_slice(&self.key.to_le_bytes());
        bytes[13..].copy_from_slice(&self.number.to_le_bytes());
        bytes
    }

    pub(crate) fn parse(batch: &[u8]) -> Option<Self> {
        let (&rank, rest) = batch.split_first()?;
        let (boot, rest) = rest.split_first_chunk()?;
        let (key, rest) = rest.split_first_chunk()?;
        let [key, number] = [*key, *rest.first_chunk()?].map(u64::from_le_bytes);
        Some(Self { key, rank, boot: u32::from_le_bytes(*boot), number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_comes_back_whole_and_no_part_of_a_record_passes_for_one() {
        let heading = Heading { key: !1, rank: 31, boot: 2, number: 1 << 40 };
        let record = Record { kind: Kind::Show, to: 4, offset: 70_000, bytes: b"abcde" };
        let mut batch = heading.to_bytes().to_vec();
        record.write(&mut batch);
        assert_eq!(Heading::parse(&batch), Some(heading));
        let mut stream = &batch[Heading::LEN..];
        assert!((0..stream.len()).all(|len| Record::take(&mut &stream[..len]).is_none()));
        assert_eq!((Record::take(&mut stream), stream.len()), (Some(record), 0));
        assert_eq!(Record::take(&mut &[9; HEAD][..]), None);
    }
}
