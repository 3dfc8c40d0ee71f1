//! The constructors of datatypes for a part of an array of several dimensions.

use core::ffi::c_int;

use super::origin::{New, Old, make, many, mark, one};
use super::survey::{self, Comb};
use crate::api::widths::widths;
use crate::datatype::{Combiner, Datatype, Layout, TOO_LARGE, find};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Integer, Ptr};
use crate::table::Shared;

const C: c_int = 12;
const FORTRAN: c_int = 15;

const UNDISTRIBUTED: c_int = 16;
const BLOCK: c_int = 17;
const CYCLIC: c_int = 18;
const DEFAULT_ARGUMENT: c_int = 19;

fn dimensions(count: c_int) -> Result<usize> {
    require(count > 0, Class::Dims, "an array needs at least one dimension").map(|()| count as _)
}

/// Each dimension, from the fastest, is a part of a row of the one before. `row` gives a
/// dimension's length and that part.
fn nest(
    old: Old,
    count: usize,
    order: c_int,
    row: &dyn Fn(usize) -> Result<(usize, Comb)>,
) -> Result<Shared<Datatype>> {
    require(matches!(order, C | FORTRAN), Class::Arg, "the order is neither C's nor Fortran's")?;
    let wrap = |child: &'static Layout, step: usize| {
        let (length, part) = row(if order == C { count - 1 - step } else { step })?;
        survey::framed(child, part, 0, child.extent.checked_mul(length as isize).ok_or(TOO_LARGE)?)
    };
    (1..count).try_fold(wrap(find(old)?, 0)?, |inner, step| wrap(&inner.entry().layout, step))
}

widths! {
    fn MPI_Type_create_subarray(
        rank: c_int,
        sizes: Ptr<Count>,
        lengths: Ptr<Count>,
        starts: Ptr<Count>,
        order: c_int,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = dimensions(rank)?;
            let arrays = [sizes.cells(count)?, lengths.cells(count)?, starts.cells(count)?];
            let made = nest(old, count, order, &|at| {
                let [size, length, start] = arrays.map(|array| array[at].get().wide());
                let inside = size > 0
                    && (0..=size).contains(&length)
                    && (0..=size - length).contains(&start);
                require(inside, Class::Arg, "the subarray does not lie within its array")?;
                Ok((size.signed()? as usize, Comb::run(start as usize, length as usize)))
            })?;
            let [sizes, lengths, starts] = [sizes, lengths, starts].map(|it| many(it, count));
            let numbers = [one(&rank), sizes, lengths, starts, one(&order)];
            Ok(mark(made, Combiner::Subarray, &numbers, &[old.into()]))
        })
    }
}

/// How many elements in a row go to one process, when `length` are dealt out to `processes`.
fn hand(distribution: c_int, argument: c_int, length: usize, processes: usize) -> Result<usize> {
    let least = length.div_ceil(processes);
    let hand = match (distribution, argument) {
        (UNDISTRIBUTED, _) => length,
        (BLOCK, DEFAULT_ARGUMENT) => least,
        (CYCLIC, DEFAULT_ARGUMENT) => 1,
        (BLOCK | CYCLIC, 1..) => argument as usize,
        (BLOCK | CYCLIC, _) => return Err(Error::Call(Class::Arg, "a block size is not positive")),
        _ => return Err(Error::Call(Class::Arg, "a distribution is none of MPI_DISTRIBUTE_*")),
    };
    require(
        distribution != BLOCK || hand >= least,
        Class::Arg,
        "the blocks do not cover the array",
    )?;
    Ok(hand.min(length))
}

widths! {
    fn MPI_Type_create_darray(
        size: c_int,
        process: c_int,
        rank: c_int,
        lengths: Ptr<Count>,
        distributions: Ptr<c_int>,
        arguments: Ptr<c_int>,
        grid: Ptr<c_int>,
        order: c_int,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = dimensions(rank)?;
            let [a, b, c] = [distributions, arguments, grid].map(|array| many(array, count));
            let numbers =
                [one(&size), one(&process), one(&rank), many(lengths, count), a, b, c, one(&order)];
            let (lengths, grid) = (lengths.cells(count)?, grid.cells(count)?);
            let (distributions, arguments) = (distributions.cells(count)?, arguments.cells(count)?);
            let are_positive =
                lengths.iter().all(|it| it.get() > 0) && grid.iter().all(|it| it.get() > 0);
            require(
                are_positive,
                Class::Arg,
                "a size of the array or of the grid is not positive",
            )?;
            let product =
                |from: usize| grid[from..].iter().try_fold(1, |all, it| it.get().checked_mul(all));
            require(
                product(0) == Some(size),
                Class::Arg,
                "the grid does not have `size` processes",
            )?;
            require((0..size).contains(&process), Class::Rank, "the grid has no such rank")?;
            let made = nest(old, count, order, &|at| {
                let (length, processes) =
                    (lengths[at].get().signed()? as usize, grid[at].get() as usize);
                // The grid is in C's order, whatever the array's is.
                let place = (process / product(at + 1).unwrap_or(1)) as usize % processes;
                let tooth = hand(distributions[at].get(), arguments[at].get(), length, processes)?;
                let [start, pitch] =
                    [place, processes].map(|it| it.saturating_mul(tooth).min(length));
                let rest = length - start;
                let total = rest / pitch * tooth + tooth.min(rest % pitch);
                Ok((length, Comb { start, tooth, pitch, total }))
            })?;
            Ok(mark(made, Combiner::Darray, &numbers, &[old.into()]))
        })
    }
}
