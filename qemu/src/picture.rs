//! Grey pictures, for the demo.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};

/// A header may claim any size, so it is checked before memory is taken for it.
const MOST_PIXELS: u64 = 1 << 28;

/// What shows through transparent pixels. Both dark and light shapes stand out from it.
const BACKDROP: u32 = 128;

/// One byte a pixel, row by row.
#[derive(Debug, PartialEq, Eq)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u8>,
}

impl Picture {
    fn from_fn(width: usize, height: usize, pixel: impl Fn(usize, usize) -> u8) -> Self {
        let pixels = (0..width * height).map(|at| pixel(at % width, at / width)).collect();
        Self { width, height, pixels }
    }

    fn at(&self, x: usize, y: usize) -> u8 {
        self.pixels[y * self.width + x]
    }

    /// The Mandelbrot set, with a shade for each band round it.
    pub fn generated() -> Self {
        const SHADES: [u8; 4] = [235, 190, 145, 190];
        Self::from_fn(800, 480, |x, y| {
            let point = ((x as f64 - 540.0) / 200.0, (y as f64 - 239.5) / 200.0);
            let mut z = point;
            let escape = (0..48).position(|_| {
                z = (z.0 * z.0 - z.1 * z.1 + point.0, 2.0 * z.0 * z.1 + point.1);
                z.0 * z.0 + z.1 * z.1 > 16.0
            });
            escape.map_or(20, |steps| SHADES[steps % SHADES.len()])
        })
    }

    /// Half the sum of the two Sobel gradients, with the border pixels repeated outwards. It is
    /// written apart from the firmware's filter, as a check on it.
    pub fn edges(&self) -> Self {
        Self::from_fn(self.width, self.height, |x, y| {
            let (left, right) = (x.saturating_sub(1), (x + 1).min(self.width - 1));
            let (up, down) = (y.saturating_sub(1), (y + 1).min(self.height - 1));
            let at = |x, y| i32::from(self.at(x, y));
            let column = |x| at(x, up) + 2 * at(x, y) + at(x, down);
            let row = |y| at(left, y) + 2 * at(x, y) + at(right, y);
            let gradient = (column(right) - column(left)).abs() + (row(down) - row(up)).abs();
            (gradient / 2).min(255) as u8
        })
    }

    /// Encodes it as a PNG.
    pub fn write_png(&self, file: &mut dyn Write) -> Result<()> {
        let (width, height) = (self.width.try_into()?, self.height.try_into()?);
        Ok(PngEncoder::new(file).write_image(&self.pixels, width, height, ExtendedColorType::L8)?)
    }

    /// The PNG or JPEG in a file of any name, in grey and the right way up.
    pub fn read(path: &Path) -> Result<Self> {
        let picture = fs::read(path).map_err(Into::into).and_then(|bytes| Self::decode(&bytes));
        picture.with_context(|| format!("cannot read {}", path.display()))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (format, kind) = match image::guess_format(bytes) {
            Ok(format @ ImageFormat::Png) => (format, "PNG"),
            Ok(format @ ImageFormat::Jpeg) => (format, "JPEG"),
            _ => bail!("it is neither a PNG nor a JPEG"),
        };
        // The decoder would make up the rest. A thumbnail has a start and an end of its own.
        let count = |marker: &[u8]| bytes.windows(marker.len()).filter(|at| *at == marker).count();
        let is_cut = format == ImageFormat::Jpeg && count(b"\xff\xd9") < count(b"\xff\xd8\xff");
        ensure!(!is_cut, "the JPEG is damaged (its end is missing)");
        let damaged = |error| anyhow!("the {kind} is damaged ({})", format!("{error}").trim());
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        reader.no_limits();
        let mut decoder = reader.into_decoder().map_err(damaged)?;
        let (width, height) = decoder.dimensions();
        let fits = (1..=MOST_PIXELS).contains(&(u64::from(width) * u64::from(height)));
        ensure!(fits, "it is {width}x{height}, and a picture may have 1 to {MOST_PIXELS} pixels");
        let orientation = decoder.orientation().map_err(damaged)?;
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        image.apply_orientation(orientation);
        let pixels = image.to_rgba8().pixels().map(|pixel| grey(pixel.0)).collect();
        Ok(Self { width: image.width() as usize, height: image.height() as usize, pixels })
    }
}

fn grey(pixel: [u8; 4]) -> u8 {
    let [red, green, blue, alpha] = pixel.map(u32::from);
    let luma = (77 * red + 150 * green + 29 * blue) >> 8;
    ((luma * alpha + BACKDROP * (255 - alpha)) / 255) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_sides_of_a_step_are_edges() {
        let step = Picture::from_fn(4, 2, |x, _| if x < 2 { 10 } else { 40 });
        assert_eq!(step.edges().pixels, [0, 60, 60, 0, 0, 60, 60, 0]);
    }

    #[test]
    fn a_photograph_taken_on_its_side_is_turned_upright() {
        let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut file = Vec::new();
        let mut encoder = PngEncoder::new(&mut file);
        encoder.set_exif_metadata(exif.to_vec()).unwrap();
        encoder.write_image(&[1, 2, 3, 4, 5, 6], 3, 2, ExtendedColorType::L8).unwrap();
        let shown = Picture { width: 2, height: 3, pixels: vec![4, 1, 5, 2, 6, 3] };
        assert_eq!(Picture::decode(&file).unwrap(), shown);
    }

    #[test]
    fn colour_and_transparency_become_grey() {
        let pixels = [[255; 4], [0, 255, 0, 255], [7, 7, 7, 255], [7, 7, 7, 0]];
        assert_eq!(pixels.map(grey), [255, 149, 7, 128]);
    }
}
