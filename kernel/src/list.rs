//! Messages that lie in several slices, or in a tile of a larger array.
//!
//! Every send and receive takes these in place of a slice. The runs are copied straight to and from
//! shared memory, and the two ends need not have the same shape.
//!
//! ```
//! use moc_kernel::list::{Scatter, Tile};
//! # use moc_kernel::{Deadline, Rank, Tag};
//!
//! # moc_host::run_threads(1, |world| {
//! # let (me, tag, never) = (Rank::new(0), Tag::new(0), Deadline::NEVER);
//! let picture = [1u8, 2, 3, 4, 5, 6, 7, 8, 9];
//! let corner = Tile::new(&picture[4..], 2, 2, 3).unwrap();
//! world.send(me, tag, &corner, never).unwrap();
//!
//! let (mut head, mut rest) = ([0u8; 1], [0u8; 3]);
//! world.receive(me, tag, &mut Scatter::new([&mut head[..], &mut rest[..]]), never).unwrap();
//! assert_eq!((head, rest), ([5], [6, 8, 9]));
//! # });
//! ```

use core::marker::PhantomData;

use bytemuck::{NoUninit, Pod};

use crate::buffer::sealed::{Read, Write};
use crate::buffer::{Buffer, Listed, Walk};
use crate::error::Error;

/// Runs, each given as an address and a length.
#[derive(Debug)]
struct Slices<const N: usize>([(*mut u8, usize); N]);

impl<const N: usize> Slices<N> {
    fn buffer(list: &Listed<Self>) -> Buffer {
        Buffer::listed(
            list,
            list.walk().0.iter().fold(0, |sum: usize, (_, len)| sum.saturating_add(*len)),
        )
    }
}

// SAFETY: the slices add up to the buffer's length, and each byte of the range is visited once.
unsafe impl<const N: usize> Walk for Slices<N> {
    fn runs(&self, mut offset: usize, mut len: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        for &(address, size) in &self.0 {
            let now = size.saturating_sub(offset).min(len);
            if now != 0 {
                visit(address.wrapping_add(offset), now);
            }
            (offset, len) = (offset.saturating_sub(size), len - now);
        }
    }
}

/// `N` slices, sent as one message. `bytemuck::bytes_of` lets a header of another type join them.
#[derive(Debug)]
pub struct Gather<'a, const N: usize>(Listed<Slices<N>>, PhantomData<&'a [u8]>);

impl<'a, const N: usize> Gather<'a, N> {
    /// The message made of `slices`, in order.
    pub fn new<T: NoUninit>(slices: [&'a [T]; N]) -> Self {
        let runs = slices.map(|slice| (slice.as_ptr().cast_mut().cast(), size_of_val(slice)));
        Self(Listed::new(Slices(runs)), PhantomData)
    }
}

// SAFETY: it borrows the slices.
unsafe impl<const N: usize> Read for Gather<'_, N> {
    fn buffer(&self) -> Buffer {
        Slices::buffer(&self.0)
    }
}

/// `N` slices that one message fills in order.
#[derive(Debug)]
pub struct Scatter<'a, const N: usize>(Listed<Slices<N>>, PhantomData<&'a mut [u8]>);

impl<'a, const N: usize> Scatter<'a, N> {
    /// The buffer made of `slices`, in order.
    pub fn new<T: Pod>(slices: [&'a mut [T]; N]) -> Self {
        let runs = slices.map(|slice| {
            let len = size_of_val(slice);
            (slice.as_mut_ptr().cast(), len)
        });
        Self(Listed::new(Slices(runs)), PhantomData)
    }
}

// SAFETY: it borrows the slices mutably, and they are plain data.
unsafe impl<const N: usize> Write for Scatter<'_, N> {
    fn buffer_mut(&mut self) -> Buffer {
        Slices::buffer(&self.0)
    }
}

/// Rows of equal length at equal distances, in bytes.
#[derive(Debug)]
struct Rows {
    first: *mut u8,
    width: usize,
    stride: usize,
    len: usize,
}

impl Rows {
    fn new<T>(
        cells: *mut [T],
        width: usize,
        rows: usize,
        stride: usize,
    ) -> Result<Listed<Self>, Error> {
        let span = match rows.checked_sub(1) {
            Some(steps) => steps.checked_mul(stride).and_then(|last| last.checked_add(width)),
            None => Some(0),
        };
        if width > stride || span.is_none_or(|span| span > cells.len()) {
            return Err(Error::TooLong);
        }
        let (len, size) = (width * rows * size_of::<T>(), size_of::<T>());
        let (width, stride) = (width.saturating_mul(size), stride.saturating_mul(size));
        Ok(Listed::new(Self { first: cells.cast(), width, stride, len }))
    }
}

// SAFETY: each byte of the range is visited once, and `new` checked that the rows lie in the slice.
unsafe impl Walk for Rows {
    fn runs(&self, offset: usize, mut len: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        let Some(mut row) = offset.checked_div(self.width) else { return };
        let mut column = offset - row * self.width;
        while len != 0 {
            let now = (self.width - column).min(len);
            visit(self.first.wrapping_add(row * self.stride + column), now);
            (row, column, len) = (row + 1, 0, len - now);
        }
    }
}

/// A rectangle of a row-major array, sent row by row.
#[derive(Debug)]
pub struct Tile<'a>(Listed<Rows>, PhantomData<&'a [u8]>);

impl<'a> Tile<'a> {
    /// `rows` rows of `width` elements, `stride` elements apart, from the start of `cells`. It
    /// fails with [`Error::TooLong`] if the rows overlap or pass the end.
    pub fn new<T: NoUninit>(
        cells: &'a [T],
        width: usize,
        rows: usize,
        stride: usize,
    ) -> Result<Self, Error> {
        Rows::new(core::ptr::from_ref(cells).cast_mut(), width, rows, stride)
            .map(|rows| Self(rows, PhantomData))
    }
}

// SAFETY: it borrows the cells.
unsafe impl Read for Tile<'_> {
    fn buffer(&self) -> Buffer {
        Buffer::listed(&self.0, self.0.walk().len)
    }
}

/// A rectangle of a row-major array, filled row by row.
#[derive(Debug)]
pub struct TileMut<'a>(Listed<Rows>, PhantomData<&'a mut [u8]>);

impl<'a> TileMut<'a> {
    /// See [`Tile::new`].
    pub fn new<T: Pod>(
        cells: &'a mut [T],
        width: usize,
        rows: usize,
        stride: usize,
    ) -> Result<Self, Error> {
        Rows::new(cells, width, rows, stride).map(|rows| Self(rows, PhantomData))
    }
}

// SAFETY: it borrows the cells mutably, and they are plain data.
unsafe impl Write for TileMut<'_> {
    fn buffer_mut(&mut self) -> Buffer {
        Buffer::listed(&self.0, self.0.walk().len)
    }
}
