//! Grey pictures, for the demo.

mod read;

use std::io::Write;

use anyhow::Result;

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
        let mut encoder = png::Encoder::new(file, self.width.try_into()?, self.height.try_into()?);
        encoder.set_color(png::ColorType::Grayscale);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        Ok(writer.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_sides_of_a_step_are_edges() {
        let step = Picture::from_fn(4, 2, |x, _| if x < 2 { 10 } else { 40 });
        assert_eq!(step.edges().pixels, [0, 60, 60, 0, 0, 60, 60, 0]);
    }
}
