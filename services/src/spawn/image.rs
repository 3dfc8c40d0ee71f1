//! The format of a loadable image: a header, and then the bytes to load.

use bytemuck::{Pod, Zeroable, bytes_of};
use crc::{CRC_32_ISO_HDLC, Crc, NoTable};
use moc_hal::{Program, Slot};
use moc_kernel::Rank;

use super::error::SpawnError;

/// The bytes `MOCI`, and version 1.
const MAGIC: [u8; 6] = *b"MOCI\x01\0";

pub(super) static CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);

/// The start of an image. `services/format.md` explains each field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Header {
    magic: [u8; 6],
    rank: u8,
    ranks: u8,
    board: [u8; 16],
    name: [u8; Header::LONGEST_NAME],
    layout: u32,
    pub(super) address: u32,
    pub(super) len: u32,
    entry: u32,
    pub(super) body_checksum: u32,
    checksum: u32,
}

/// `text`, cut or filled with zeros.
fn field<const N: usize>(text: &str) -> [u8; N] {
    core::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
}

impl Header {
    /// The bytes of the longest name. [`new`](Self::new) cuts a longer one, so check first.
    pub const LONGEST_NAME: usize = 24;

    /// The header for `body`, which is to lie at the start of `slot.memory` on `rank` of `ranks`.
    pub fn new(name: &str, [rank, ranks]: [u8; 2], slot: &Slot, entry: u32, body: &[u8]) -> Self {
        let mut header = Self {
            magic: MAGIC,
            rank,
            ranks,
            board: field(slot.board),
            name: field(name),
            layout: slot.layout,
            address: slot.memory.start,
            len: body.len() as u32,
            entry,
            body_checksum: CRC.checksum(body),
            checksum: 0,
        };
        header.checksum = header.sum();
        header
    }

    /// As it stands in the image.
    pub fn bytes(&self) -> &[u8] {
        bytes_of(self)
    }

    /// What a core is started with.
    pub fn program(&self) -> Program {
        Program { entry: self.entry, checksum: self.checksum }
    }

    fn sum(&self) -> u32 {
        CRC.checksum(self.bytes().split_last_chunk::<4>().map_or(&[], |(before, _)| before))
    }

    /// The header that `image` starts with.
    pub(super) fn read(image: &[u8]) -> Result<Self, SpawnError> {
        if image.iter().zip(MAGIC).any(|(&found, expected)| found != expected) {
            return Err(SpawnError::NotAnImage);
        }
        let bytes = image.first_chunk::<{ size_of::<Self>() }>().ok_or(SpawnError::CutShort)?;
        let header: Self =
            bytemuck::try_pod_read_unaligned(bytes).map_err(|_| SpawnError::CutShort)?;
        if header.sum() == header.checksum { Ok(header) } else { Err(SpawnError::Corrupt) }
    }

    /// Fails unless it was made for this slot, on `rank` of `ranks`.
    pub(super) fn suit(&self, slot: &Slot, rank: Rank, ranks: u8) -> Result<(), SpawnError> {
        let end = self.address.checked_add(self.len);
        Err(match () {
            () if self.board != field(slot.board) => SpawnError::OtherBoard,
            () if Rank::new(self.rank) != rank => {
                SpawnError::OtherCore { rank: Rank::new(self.rank) }
            }
            () if self.ranks != ranks || self.layout != slot.layout => SpawnError::OtherLayout,
            () if self.address < slot.memory.start => SpawnError::OtherLayout,
            () if end.is_none_or(|end| end > slot.memory.end) => SpawnError::TooLarge {
                len: self.len,
                room: slot.memory.end.saturating_sub(self.address),
            },
            () if self.entry.wrapping_sub(self.address) >= self.len => SpawnError::Corrupt,
            () => return Ok(()),
        })
    }
}

/// The image of the program `name` for `rank`, among images that lie one after the other in `store`.
/// An image's name has at most 24 bytes, so a longer one finds nothing.
pub fn find_image<'a>(mut store: &'a [u8], name: &str, rank: Rank) -> Option<&'a [u8]> {
    // Cut or filled, these would pass for another name.
    if name.len() > Header::LONGEST_NAME || name.as_bytes().last() == Some(&0) {
        return None;
    }
    loop {
        let header = Header::read(store).ok()?;
        let image;
        (image, store) =
            store.split_at_checked(size_of::<Header>().checked_add(header.len as usize)?)?;
        if header.name == field(name) && Rank::new(header.rank) == rank {
            return Some(image);
        }
    }
}
