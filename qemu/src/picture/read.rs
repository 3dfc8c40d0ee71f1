//! Reads a PNG or a JPEG, whatever its name.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Picture;

/// A header may claim any size, so it is checked before memory is taken for it.
const MOST_PIXELS: usize = 1 << 28;

/// What shows through transparent pixels. Both dark and light shapes stand out from it.
const BACKDROP: u32 = 128;

impl Picture {
    /// The picture in a file, in grey and the right way up.
    pub fn read(path: &Path) -> Result<Self> {
        let decode = |bytes: Vec<u8>| match bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => read_png(&bytes),
            [0xff, 0xd8, ..] => read_jpeg(&bytes),
            _ => bail!("it is neither a PNG nor a JPEG"),
        };
        fs::read(path)
            .map_err(Into::into)
            .and_then(decode)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// Applies an Exif orientation, by which a camera says how it was held.
    fn upright(self, orientation: u16) -> Self {
        let (across, down) = (self.width - 1, self.height - 1);
        let (width, height) =
            if orientation > 4 { (self.height, self.width) } else { (self.width, self.height) };
        match orientation {
            2 => Self::from_fn(width, height, |x, y| self.at(across - x, y)),
            3 => Self::from_fn(width, height, |x, y| self.at(across - x, down - y)),
            4 => Self::from_fn(width, height, |x, y| self.at(x, down - y)),
            5 => Self::from_fn(width, height, |x, y| self.at(y, x)),
            6 => Self::from_fn(width, height, |x, y| self.at(y, down - x)),
            7 => Self::from_fn(width, height, |x, y| self.at(across - y, down - x)),
            8 => Self::from_fn(width, height, |x, y| self.at(across - y, x)),
            _ => self,
        }
    }
}

fn check_size(width: usize, height: usize) -> Result<()> {
    let fits = (1..=MOST_PIXELS).contains(&width.saturating_mul(height));
    ensure!(fits, "it is {width}x{height}, and a picture may have 1 to {MOST_PIXELS} pixels");
    Ok(())
}

/// From samples of grey or of red, green and blue, either perhaps with alpha.
fn in_grey(width: usize, height: usize, samples: &[u8]) -> Picture {
    let grey = |pixel: &[u8]| {
        let sample = |index: usize| u32::from(pixel[index]);
        let luma = if pixel.len() < 3 {
            sample(0)
        } else {
            (77 * sample(0) + 150 * sample(1) + 29 * sample(2)) >> 8
        };
        let alpha = if pixel.len().is_multiple_of(2) { sample(pixel.len() - 1) } else { 255 };
        ((luma * alpha + BACKDROP * (255 - alpha)) / 255) as u8
    };
    Picture {
        width,
        height,
        pixels: samples.chunks_exact(samples.len() / (width * height)).map(grey).collect(),
    }
}

fn read_png(bytes: &[u8]) -> Result<Picture> {
    let damaged = |error| anyhow!("the PNG is damaged ({error})");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(damaged)?;
    check_size(reader.info().width as usize, reader.info().height as usize)?;
    let mut samples = vec![0; reader.output_buffer_size().context("it is too large")?];
    let frame = reader.next_frame(&mut samples).map_err(damaged)?;
    Ok(in_grey(frame.width as usize, frame.height as usize, &samples[..frame.buffer_size()]))
}

fn read_jpeg(bytes: &[u8]) -> Result<Picture> {
    let damaged =
        |error| anyhow!("the JPEG is damaged or of a rare kind ({})", format!("{error}").trim());
    let options = DecoderOptions::default()
        // Odd files are forgiven, but not one that has lost its end.
        .set_strict_mode(!bytes.ends_with(&[0xff, 0xd9]))
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().context("the JPEG has no size")?;
    check_size(width, height)?;
    let picture = in_grey(width, height, &decoder.decode().map_err(damaged)?);
    Ok(picture.upright(decoder.exif().and_then(|exif| orientation(exif)).unwrap_or(1)))
}

/// Finds the orientation in the first directory of an Exif block, which is laid out as a TIFF file.
fn orientation(exif: &[u8]) -> Option<u16> {
    const TAG: usize = 0x112;
    const ENTRY: usize = 12;
    let number = |at: usize, len: usize| {
        let (bytes, push) =
            (exif.get(at..at.checked_add(len)?)?.iter(), |sum: usize, byte: &u8| {
                sum << 8 | usize::from(*byte)
            });
        Some(if exif.starts_with(b"II") { bytes.rev().fold(0, push) } else { bytes.fold(0, push) })
    };
    let directory = number(4, 4)?;
    let mut entries = (0..number(directory, 2)?).map(|index| directory + 2 + index * ENTRY);
    number(entries.find(|&entry| number(entry, 2) == Some(TAG))? + 8, 2).map(|value| value as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_photograph_taken_on_its_side_is_turned_upright() {
        let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0";
        let stored = Picture { width: 3, height: 2, pixels: vec![1, 2, 3, 4, 5, 6] };
        let shown = Picture { width: 2, height: 3, pixels: vec![4, 1, 5, 2, 6, 3] };
        assert_eq!(stored.upright(orientation(exif).unwrap()), shown);
        assert_eq!(orientation(&exif[..15]), None);
    }

    #[test]
    fn colour_and_transparency_become_grey() {
        assert_eq!(in_grey(2, 1, &[255, 255, 255, 0, 255, 0]).pixels, [255, 149]);
        assert_eq!(in_grey(2, 1, &[0, 0, 0, 255, 0, 0, 0, 0]).pixels, [0, 128]);
        assert_eq!(in_grey(2, 1, &[7, 255, 7, 0]).pixels, [7, 128]);
    }
}
