//! The payloads of the [records](crate::report::Kind) behind `--stats` and `--trace`.

use moc_hal::{Event, Table, Wait};

/// The length of one entry.
pub const ENTRY: usize = 20;

const ABSENT: u8 = u8::MAX;
const FLAG: u8 = 1;
const HAS_TAG: u8 = 2;

/// An event at a time in nanoseconds, or `None` for an event that has no entry.
pub fn encode(nanos: u64, event: Event) -> Option<[u8; ENTRY]> {
    let (what, peer, flag, tag, len) = match event {
        Event::Sent { peer, tag, len, collective } => (0, Some(peer), collective, Some(tag), len),
        Event::Arrived { peer } => (1, Some(peer), false, None, 0),
        Event::Linked { peer } => (2, Some(peer), false, None, 0),
        Event::DmaStarted { peer, len, bulk } => (3, Some(peer), bulk, None, len as u32),
        Event::DmaEnded { bulk } => (4, None, bulk, None, 0),
        Event::Sleeping => (5, None, false, None, 0),
        Event::Woke => (6, None, false, None, 0),
        Event::Waiting(Wait::Send { peer, tag, collective }) => (7, Some(peer), collective, tag, 0),
        Event::Waiting(Wait::Receive { peer, tag, collective }) => (8, peer, collective, tag, 0),
        Event::Waiting(Wait::Room { table }) => (9, None, false, None, table as u32),
        Event::Waiting(Wait::Peer { peer }) => (10, Some(peer), false, None, 0),
        Event::Carried { end, peer, len, is_sent } => (11, peer, is_sent, Some(end), len),
        Event::Level { table, used, capacity } => {
            (12, Some(table as usize), false, Some(capacity as u32), used as u32)
        }
        _ => return None,
    };
    let flags = if flag { FLAG } else { 0 } | if tag.is_some() { HAS_TAG } else { 0 };
    let mut entry = [0; ENTRY];
    entry[..3].copy_from_slice(&[what, peer.map_or(ABSENT, |peer| peer as u8), flags]);
    entry[4..8].copy_from_slice(&tag.unwrap_or(0).to_le_bytes());
    entry[8..12].copy_from_slice(&len.to_le_bytes());
    entry[12..].copy_from_slice(&nanos.to_le_bytes());
    Some(entry)
}

/// The reverse of [`encode`].
pub fn decode(entry: &[u8]) -> Option<(u64, Event)> {
    let (&[what, peer, flags, _], rest) = entry.split_first_chunk()?;
    let (&tag, rest) = rest.split_first_chunk()?;
    let (&len, rest) = rest.split_first_chunk()?;
    let (len, nanos) = (u32::from_le_bytes(len), u64::from_le_bytes(*rest.first_chunk()?));
    let peer = (peer != ABSENT).then_some(usize::from(peer));
    let tag = (flags & HAS_TAG != 0).then_some(u32::from_le_bytes(tag));
    let flag = flags & FLAG != 0;
    let event = match what {
        0 => Event::Sent { peer: peer?, tag: tag?, len, collective: flag },
        1 => Event::Arrived { peer: peer? },
        2 => Event::Linked { peer: peer? },
        3 => Event::DmaStarted { peer: peer?, len: len as usize, bulk: flag },
        4 => Event::DmaEnded { bulk: flag },
        5 => Event::Sleeping,
        6 => Event::Woke,
        7 => Event::Waiting(Wait::Send { peer: peer?, tag, collective: flag }),
        8 => Event::Waiting(Wait::Receive { peer, tag, collective: flag }),
        9 => Event::Waiting(Wait::Room { table: *Table::ALL.get(len as usize)? }),
        10 => Event::Waiting(Wait::Peer { peer: peer? }),
        11 => Event::Carried { end: tag?, peer, len, is_sent: flag },
        12 => Event::Level {
            table: *Table::ALL.get(peer?)?,
            used: len as usize,
            capacity: tag? as usize,
        },
        _ => return None,
    };
    Some((nanos, event))
}

/// An [`Event::Declared`], which is too long for an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the event's")]
pub struct Declaration<'a> {
    pub nanos: u64,
    pub end: u32,
    pub bytes: u32,
    pub name: [u8; 24],
    pub kind: &'a str,
}

impl<'a> Declaration<'a> {
    /// Lends it as a record's payload.
    pub fn encode(&self, write: impl FnOnce(&[u8])) {
        let (nanos, words) =
            (self.nanos.to_le_bytes(), [self.end, self.bytes].map(u32::to_le_bytes));
        let parts = [&nanos[..], words.as_flattened(), &self.name, self.kind.as_bytes()];
        let mut payload = [0; 64];
        let places = payload.iter_mut().zip(parts.into_iter().flatten());
        let len = places.map(|(place, byte)| *place = *byte).count();
        write(&payload[..len]);
    }

    /// The reverse of [`encode`](Self::encode).
    pub fn decode(payload: &'a [u8]) -> Option<Self> {
        let (&nanos, rest) = payload.split_first_chunk()?;
        let (&end, rest) = rest.split_first_chunk()?;
        let (&bytes, rest) = rest.split_first_chunk()?;
        let (&name, kind) = rest.split_first_chunk()?;
        let [end, bytes] = [end, bytes].map(u32::from_le_bytes);
        let kind = str::from_utf8(kind).ok()?;
        Some(Self { nanos: u64::from_le_bytes(nanos), end, bytes, name, kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_of_a_timeline_comes_back_the_same() {
        let rooms = Table::ALL.iter().map(|&table| Event::Waiting(Wait::Room { table }));
        let others = [
            Event::Sent { peer: 31, tag: u32::MAX, len: u32::MAX, collective: true },
            Event::Arrived { peer: 0 },
            Event::Linked { peer: 3 },
            Event::DmaStarted { peer: 2, len: 65_536, bulk: true },
            Event::DmaEnded { bulk: false },
            Event::Sleeping,
            Event::Woke,
            Event::Waiting(Wait::Send { peer: 1, tag: Some(0), collective: false }),
            Event::Waiting(Wait::Receive { peer: None, tag: None, collective: true }),
            Event::Waiting(Wait::Peer { peer: 4 }),
            Event::Carried { end: 640, peer: None, len: 1920, is_sent: true },
            Event::Level { table: Table::Arena, used: 96, capacity: 4096 },
        ];
        for event in rooms.chain(others) {
            assert_eq!(decode(&encode(1 << 60, event).unwrap()), Some((1 << 60, event)));
        }
    }
}
