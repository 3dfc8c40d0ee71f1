//! What each chip's boot ROM wants to find in flash.

use anyhow::{Result, bail};

use crate::Chip;

/// The length of the RP2040's boot stage, whose last word is its checksum.
pub(crate) const BOOT2: usize = 256;

/// The RP2350's first block starts within this many words.
const SEARCHED: usize = 1024;
const BLOCK_START: u32 = 0xffff_ded3;
const BLOCK_END: u32 = 0xab12_3579;
/// The first item of an `IMAGE_DEF` block: a program for the RP2350's Arm cores, in secure state.
const SECURE_ARM_PROGRAM: u32 = 0x1021_0142;
const LAST_ITEM: u32 = 0xff;

/// Refuses a `flash` that `chip` would not boot from.
pub(crate) fn check(chip: Chip, flash: &[u8]) -> Result<()> {
    let boots = |chip| match chip {
        Chip::Rp2040 => has_boot_stage(flash),
        Chip::Rp2350 => has_image_def(flash),
    };
    if boots(chip) {
        return Ok(());
    }
    let cause = match chip {
        Chip::Rp2040 => "it does not start with a boot stage and its checksum",
        Chip::Rp2350 => "its first 4 KiB have no IMAGE_DEF block for a secure Arm program",
    };
    bail!("a {} would not boot this image: {cause}{}", chip.product(), Chip::hint(boots))
}

fn has_boot_stage(flash: &[u8]) -> bool {
    let (code, stated) = flash[..BOOT2].split_at(BOOT2 - 4);
    stated == checksum(code).to_le_bytes()
}

/// The boot ROM's checksum, which is CRC-32/MPEG-2.
fn checksum(bytes: &[u8]) -> u32 {
    crc::Crc::<u32>::new(&crc::CRC_32_MPEG_2).checksum(bytes)
}

/// A block is its start, its items, a last item that counts their words, a link and its end.
/// The link to further blocks is not followed.
fn has_image_def(flash: &[u8]) -> bool {
    const MOST_ITEM_WORDS: usize = 0x180 / 4 - 4;
    let word = |at: usize| u32::from_le_bytes(flash.as_chunks().0[at]);
    (0..SEARCHED).any(|start| {
        let ends_after = |len: usize| {
            let last = start + 1 + len;
            [word(last), word(last + 2)] == [(len as u32) << 8 | LAST_ITEM, BLOCK_END]
        };
        [word(start), word(start + 1)] == [BLOCK_START, SECURE_ARM_PROGRAM]
            && (1..=MOST_ITEM_WORDS).any(ends_after)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: [u32; 5] = [0xffff_ded3, 0x1021_0142, 0x1ff, 0, 0xab12_3579];

    fn refusal(chip: Chip, at: usize, words: [u32; 5]) -> Option<String> {
        let mut flash = vec![0xff; chip.flash_len()];
        flash[at..][..20].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        check(chip, &flash).err().map(|error| error.to_string())
    }

    #[test]
    fn the_checksum_has_its_published_check_value() {
        assert_eq!(checksum(b"123456789"), 0x0376_e6e7);
    }

    #[test]
    fn a_pico_wants_a_boot_stage_and_names_the_board_that_would_do_without() {
        assert!(refusal(Chip::Rp2040, 0, [0; 5]).unwrap().ends_with("boot stage and its checksum"));
        assert!(refusal(Chip::Rp2040, 512, BLOCK).unwrap().ends_with("; try --board rp2350"));
    }

    #[test]
    fn a_pico_2_wants_a_whole_block_in_its_first_4_kib() {
        assert_eq!(refusal(Chip::Rp2350, 4076, BLOCK), None);
        assert!(refusal(Chip::Rp2350, 4096, BLOCK).unwrap().contains("no IMAGE_DEF block"));
        for damaged in [0, 1, 2, 4] {
            let mut block = BLOCK;
            block[damaged] ^= 1 << 24;
            assert!(refusal(Chip::Rp2350, 512, block).is_some(), "word {damaged}");
        }
    }
}
