//! The records that all ranks write to one stream, which the tool reads.
//!
//! A record is a rank, a [`Kind`] and a 16-bit length, then that many bytes. Numbers are
//! little-endian. It is short enough for a pipe to keep it whole among other ranks' records.

use core::fmt;

/// The bytes before a record's payload.
pub const HEADER: usize = 4;

/// The longest payload.
pub const LONGEST: usize = 252;

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// Part of the rank's `defmt` stream.
    Log,
    /// Part of its standard output.
    Stdout,
    /// Part of its standard error.
    Stderr,
    /// The program has succeeded, and the rank waits for its last messages to be received.
    Flushing,
    /// The rank has ended, with the one-byte status that follows.
    Exit,
    /// The whole run is to end now, with the one-byte status that follows.
    Abort,
    /// Part of a sentence that goes on from "rank 3 " and says why it is about to abort.
    Cause,
    /// Events that are only counted.
    Counted,
    /// A [`Declaration`](crate::trace::Declaration) of an end of a service.
    Declared,
    /// Events that are counted, and shown on the timeline.
    Trace,
    /// The rank's last messages have been received, and its program goes on.
    Flushed,
    /// The rank has been parked by another.
    Stopped,
    /// It is started again, with the image whose 32-bit checksum follows, or else as before.
    Started,
    /// The cause was a crash, which ends the run with the one-byte status that follows unless it is supervised.
    Crashed,
    /// That crash is supervised, and the rank waits to be reset.
    Supervised,
    /// Part of the rank's `defmt` stream, which another rank has passed on.
    Forwarded,
    /// The 32-bit count of frames that the rank has dropped from that.
    Dropped,
}

impl Kind {
    const ALL: [Self; 17] = [
        Self::Log,
        Self::Stdout,
        Self::Stderr,
        Self::Flushing,
        Self::Exit,
        Self::Abort,
        Self::Cause,
        Self::Counted,
        Self::Declared,
        Self::Trace,
        Self::Flushed,
        Self::Stopped,
        Self::Started,
        Self::Crashed,
        Self::Supervised,
        Self::Forwarded,
        Self::Dropped,
    ];
}

/// The status of a rank that panicked.
pub const PANICKED: u8 = 101;

/// The status of a rank that trapped.
pub const TRAPPED: u8 = 102;

/// Cuts `payload` into as many records as it needs, at least one, and gives each to `write`.
pub fn encode(rank: usize, kind: Kind, mut payload: &[u8], mut write: impl FnMut(&[u8])) {
    let mut record = [0; HEADER + LONGEST];
    loop {
        let (now, later) = payload.split_at(payload.len().min(LONGEST));
        record[..HEADER].copy_from_slice(&[rank as u8, kind as u8, now.len() as u8, 0]);
        record[HEADER..][..now.len()].copy_from_slice(now);
        write(&record[..HEADER + now.len()]);
        payload = later;
        if payload.is_empty() {
            return;
        }
    }
}

/// Says why `rank` cannot go on, and that the run is to end with `status`.
pub fn abort(rank: usize, status: u8, cause: fmt::Arguments<'_>, write: fn(&[u8])) {
    explain(rank, cause, write);
    encode(rank, Kind::Abort, &[status], write);
}

/// Says why `rank` cannot go on.
pub fn explain(rank: usize, cause: fmt::Arguments<'_>, write: fn(&[u8])) {
    struct Cause(usize, fn(&[u8]));
    impl fmt::Write for Cause {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            encode(self.0, Kind::Cause, text.as_bytes(), self.1);
            Ok(())
        }
    }
    // A cause that cannot be formatted is cut short, and the run still ends.
    let _ = fmt::write(&mut Cause(rank, write), cause);
}

/// One record of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Who wrote it.
    pub rank: usize,
    /// What it says.
    pub kind: Kind,
    /// Its bytes.
    pub payload: &'a [u8],
}

/// The stream holds something that is not a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Garbled;

/// Takes the first record off `stream`, if all of it is there.
pub fn decode<'a>(stream: &mut &'a [u8]) -> Result<Option<Record<'a>>, Garbled> {
    let Some((&[rank, kind, low, high], rest)) = stream.split_first_chunk() else {
        return Ok(None);
    };
    let kind = *Kind::ALL.get(usize::from(kind)).ok_or(Garbled)?;
    let Some((payload, rest)) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())
    else {
        return Ok(None);
    };
    *stream = rest;
    Ok(Some(Record { rank: rank.into(), kind, payload }))
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    #[test]
    fn a_payload_of_any_length_and_kind_comes_back_whole() {
        for (len, kind) in (0..800).zip(Kind::ALL.into_iter().cycle()) {
            let payload: Vec<u8> = (0..len).map(|at| at as u8).collect();
            let (mut bytes, mut joined) = (Vec::new(), Vec::new());
            encode(31, kind, &payload, |record| bytes.extend(record));
            assert!(!bytes.is_empty());
            let mut stream = &bytes[..];
            while let Some(record) = decode(&mut stream).unwrap() {
                assert_eq!((record.rank, record.kind), (31, kind));
                joined.extend(record.payload);
            }
            assert_eq!((joined, stream.len()), (payload, 0));
        }
    }

    #[test]
    fn half_a_record_waits_and_an_unknown_kind_is_refused() {
        let mut half = &[0, 0, 2, 0, 7][..];
        assert_eq!((decode(&mut half), half.len()), (Ok(None), 5));
        assert_eq!(decode(&mut &[0, 200, 0, 0][..]), Err(Garbled));
    }
}
