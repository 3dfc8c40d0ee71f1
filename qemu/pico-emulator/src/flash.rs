//! The contents of a Pico's flash, from ELF and UF2 files and to UF2.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use object::LittleEndian as LE;
use object::elf::{EM_ARM, FileHeader32, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::Chip;

pub(crate) const BASE: usize = 0x1000_0000;
const SECTOR: usize = 4096;
const ERASED: u8 = 0xff;

const BLOCK: usize = 512;
const PAGE: usize = 256;
const BLOCK_HEADER: usize = 32;
const MAGIC: [u32; 3] = [0x0a32_4655, 0x9e5d_5157, 0x0ab1_6f30];
const HAS_FAMILY: u32 = 0x2000;

/// The flash of one chip's board.
#[derive(Debug, PartialEq)]
pub struct Flash {
    pub(crate) chip: Chip,
    /// The sectors that are written.
    sectors: BTreeMap<usize, [u8; SECTOR]>,
}

impl Flash {
    /// An erased flash.
    pub fn new(chip: Chip) -> Self {
        Self { chip, sectors: BTreeMap::new() }
    }

    /// Adds what an ELF or UF2 file holds.
    pub fn load(&mut self, file: &[u8]) -> Result<()> {
        if file.starts_with(&MAGIC[0].to_le_bytes()) {
            ensure!(file.len().is_multiple_of(BLOCK), "it ends within a UF2 block");
            file.chunks(BLOCK).try_for_each(|block| self.load_block(block))?;
            return check_whole(file);
        }
        let header = FileHeader32::<LE>::parse(file).ok();
        let header = header.filter(|header| header.e_machine(LE) == EM_ARM);
        let header = header.context("it is neither a UF2 file nor an ELF file for Arm")?;
        for segment in header.program_headers(LE, file)? {
            let bytes = segment.data(LE, file).ok().context("it ends within an ELF segment")?;
            if segment.p_type(LE) == PT_LOAD && !bytes.is_empty() {
                self.write(segment.p_paddr(LE) as usize, bytes)?;
            }
        }
        Ok(())
    }

    fn load_block(&mut self, block: &[u8]) -> Result<()> {
        let word = |at| word(block, at);
        ensure!([word(0), word(1), word(127)] == MAGIC, "one of its UF2 blocks is damaged");
        let is_for = |chip: Chip| {
            [word(2), word(4), word(7)] == [HAS_FAMILY, PAGE as u32, chip.uf2_family()]
        };
        if !is_for(self.chip) {
            let (chip, hint) = (self.chip.board().to_uppercase(), Chip::hint(is_for));
            bail!("it is a UF2 file for another chip than the {chip}{hint}");
        }
        self.write(word(3) as usize, &block[BLOCK_HEADER..][..PAGE])
    }

    fn write(&mut self, address: usize, bytes: &[u8]) -> Result<()> {
        let (len, product) = (bytes.len(), self.chip.product());
        let start = address.checked_sub(BASE).filter(|start| start + len <= self.chip.flash_len());
        let Some(start) = start else {
            bail!("its {len} bytes at {address:#x} are not within a {product}'s flash")
        };
        for (at, &byte) in (start..).zip(bytes) {
            self.sectors.entry(at / SECTOR).or_insert_with(|| [ERASED; SECTOR])[at % SECTOR] = byte;
        }
        Ok(())
    }

    /// The file to copy to a Pico's USB drive. Its sectors are whole, since the RP2040's boot ROM
    /// mishandles a part of one before a gap (erratum RP2040-E14).
    pub fn to_uf2(&self) -> Vec<u8> {
        let pages = self.sectors.iter().flat_map(|(sector, bytes)| {
            (BASE + sector * SECTOR..).step_by(PAGE).zip(bytes.chunks(PAGE))
        });
        let (count, mut file) = (self.sectors.len() * SECTOR / PAGE, Vec::new());
        for (number, (address, page)) in pages.enumerate() {
            let [address, len, number, count] = [address, PAGE, number, count].map(|n| n as u32);
            let header = [
                MAGIC[0],
                MAGIC[1],
                HAS_FAMILY,
                address,
                len,
                number,
                count,
                self.chip.uf2_family(),
            ];
            file.extend(header.into_iter().flat_map(u32::to_le_bytes));
            file.extend(page);
            file.extend([0; BLOCK - BLOCK_HEADER - PAGE - 4]);
            file.extend(MAGIC[2].to_le_bytes());
        }
        file
    }

    /// All of the flash.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![ERASED; self.chip.flash_len()];
        for (sector, written) in &self.sectors {
            bytes[sector * SECTOR..][..SECTOR].copy_from_slice(written);
        }
        bytes
    }
}

fn word(block: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| block[4 * at + byte]))
}

/// Each block has its number, and the count of all. Files may have been joined, so a number may come
/// several times, but then so must the others of that count.
fn check_whole(file: &[u8]) -> Result<()> {
    let mut copies = BTreeMap::<u32, BTreeMap<u32, usize>>::new();
    for block in file.chunks(BLOCK) {
        let (number, count) = (word(block, 5), word(block, 6));
        ensure!(number < count, "one of its UF2 blocks is damaged");
        *copies.entry(count).or_default().entry(number).or_default() += 1;
    }
    for (count, numbers) in copies {
        let most = numbers.values().max();
        if let Some(number) = (0..count).find(|number| numbers.get(number) != most) {
            bail!("it is cut short: UF2 block {} of {count} is missing", number + 1);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_pieces() -> Flash {
        let mut flash = Flash::new(Chip::Rp2040);
        flash.write(BASE + 4094, &[1, 2, 3]).unwrap();
        flash.write(BASE + (1 << 20), &[4]).unwrap();
        flash
    }

    fn refusal(file: &[u8]) -> String {
        Flash::new(Chip::Rp2040).load(file).unwrap_err().to_string()
    }

    #[test]
    fn a_uf2_file_has_whole_sectors_and_loads_back_the_same() {
        let (file, mut loaded) = (two_pieces().to_uf2(), Flash::new(Chip::Rp2040));
        assert_eq!(file.len(), 3 * 16 * 512);
        let block = &file[32 * 512..][..512];
        assert_eq!(block[..16], *b"UF2\n\x57\x51\x5d\x9e\0\x20\0\0\0\0\x10\x10");
        assert_eq!(block[16..34], *b"\0\x01\0\0\x20\0\0\0\x30\0\0\0\x56\xff\x8b\xe4\x04\xff");
        assert_eq!(block[508..], *b"\x30\x6f\xb1\x0a");
        loaded.load(&file).unwrap();
        assert_eq!(loaded, two_pieces());
    }

    #[test]
    fn a_file_that_a_pico_cannot_take_is_refused_with_the_cause() {
        let changed = |at: usize| {
            let mut file = two_pieces().to_uf2();
            file[at] ^= 0x20;
            file
        };
        assert!(refusal(b"").contains("neither a UF2 file nor an ELF file"));
        assert!(refusal(&two_pieces().to_uf2()[..700]).contains("ends within"));
        assert!(refusal(&changed(1023)).contains("damaged"));
        assert!(refusal(&changed(28)).contains("another chip"));
        assert!(refusal(&changed(14)).contains("at 0x10200000 are not within"));
    }

    #[test]
    fn a_uf2_file_that_lacks_a_block_is_refused_even_if_joined_to_a_whole_one() {
        let file = two_pieces().to_uf2();
        let cut = &file[..47 * BLOCK];
        assert_eq!(refusal(cut), "it is cut short: UF2 block 48 of 48 is missing");
        assert!(refusal(&file[BLOCK..]).contains("block 1 of 48"));
        assert!(refusal(&[&file, cut].concat()).contains("block 48 of 48"));
        Flash::new(Chip::Rp2040).load(&file.repeat(2)).unwrap();
    }

    #[test]
    fn a_pico_2_has_its_own_family_and_twice_the_flash() {
        let mut flash = Flash::new(Chip::Rp2350);
        flash.write(BASE + (4 << 20) - 1, &[1]).unwrap();
        let beyond = flash.write(BASE + (4 << 20), &[1]).unwrap_err();
        assert!(beyond.to_string().ends_with("not within a Pico 2's flash"));
        assert_eq!(flash.to_uf2()[28..32], *b"\x59\xff\x8b\xe4");
        assert!(refusal(&flash.to_uf2()).ends_with("than the RP2040; try --board rp2350"));
    }
}
