//! The constructors of derived datatypes, but for those of arrays.

use core::ffi::c_int;

use super::origin::{New, Old, make, many, mark, one};
use super::survey::{Comb, block_length, framed, listed, strided};
use crate::api::attribute;
use crate::api::widths::widths;
use crate::call::call;
use crate::datatype::{self, Combiner, find, find_committed};
use crate::error::Result;
use crate::ffi::{Integer, Ptr, natural};
use crate::table::Entry;

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_dup(old: Old, new: New) -> c_int {
    call("MPI_Type_dup", || {
        let (new, made) = (new.cell()?, strided(find(old)?, 1, 1, 0)?);
        made.committed.set(find_committed(old).is_ok());
        let made = mark(made, Combiner::Dup, &[], &[old.into()]).publish();
        new.set(made);
        attribute::copy_all(old, made).inspect_err(|_| {
            attribute::discard_all(made);
            let _ = Entry::find(new.replace(datatype::NULL)).map(Entry::withdraw);
        })
    })
}

/// An array of displacements, each of which fits an address.
fn displacements<N: Integer>(array: Ptr<N>, count: usize) -> Result<impl Fn(usize) -> isize> {
    let cells = array.cells(count)?;
    cells.iter().try_for_each(|cell| cell.get().signed().map(drop))?;
    Ok(move |at: usize| cells[at].get().wide() as isize)
}

widths! {
    fn MPI_Type_contiguous(count: Count, old: Old, new: New) -> c_int {
        make(NAME, new, || {
            let made = strided(find(old)?, 1, natural(count)?, 0)?;
            Ok(mark(made, Combiner::Contiguous, &[one(&count)], &[old.into()]))
        })
    }

    fn MPI_Type_vector(count: Count, length: Count, stride: Count, old: Old, new: New) -> c_int {
        make(NAME, new, || {
            let child = find(old)?;
            let bytes = child.extent.wrapping_mul(stride.signed()?);
            let made = strided(child, natural(count)?, block_length(length)?, bytes)?;
            Ok(mark(made, Combiner::Vector, &[&count, &length, &stride].map(one), &[old.into()]))
        })
    }

    fn MPI_Type_create_hvector(
        count: Count,
        length: Count,
        stride: Bytes,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let made =
                strided(find(old)?, natural(count)?, block_length(length)?, stride.signed()?)?;
            let numbers = [one(&count), one(&length), one(&stride)];
            Ok(mark(made, Combiner::Hvector, &numbers, &[old.into()]))
        })
    }

    fn MPI_Type_create_resized(old: Old, lower: Bytes, extent: Bytes, new: New) -> c_int {
        make(NAME, new, || {
            let made = framed(find(old)?, Comb::run(0, 1), lower.signed()?, extent.signed()?)?;
            Ok(mark(made, Combiner::Resized, &[one(&lower), one(&extent)], &[old.into()]))
        })
    }

    fn MPI_Type_indexed(
        blocks: Count,
        lengths: Ptr<Count>,
        places: Ptr<Count>,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let (count, extent) = (natural(blocks)?, find(old)?.extent);
            let (length, place) = (lengths.cells(count)?, displacements(places, count)?);
            let made = listed(count, false, &|at| {
                (old, extent.wrapping_mul(place(at)), length[at].get().wide())
            })?;
            let numbers = [one(&blocks), many(lengths, count), many(places, count)];
            Ok(mark(made, Combiner::Indexed, &numbers, &[old.into()]))
        })
    }

    fn MPI_Type_create_hindexed(
        blocks: Count,
        lengths: Ptr<Count>,
        places: Ptr<Bytes>,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = find(old).and(natural(blocks))?;
            let (length, place) = (lengths.cells(count)?, displacements(places, count)?);
            let made = listed(count, false, &|at| (old, place(at), length[at].get().wide()))?;
            let numbers = [one(&blocks), many(lengths, count), many(places, count)];
            Ok(mark(made, Combiner::Hindexed, &numbers, &[old.into()]))
        })
    }

    fn MPI_Type_create_indexed_block(
        blocks: Count,
        length: Count,
        places: Ptr<Count>,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = natural(blocks)?;
            let (place, extent) = (displacements(places, count)?, find(old)?.extent);
            let made =
                listed(count, false, &|at| (old, extent.wrapping_mul(place(at)), length.wide()))?;
            let numbers = [one(&blocks), one(&length), many(places, count)];
            Ok(mark(made, Combiner::IndexedBlock, &numbers, &[old.into()]))
        })
    }

    fn MPI_Type_create_hindexed_block(
        blocks: Count,
        length: Count,
        places: Ptr<Bytes>,
        old: Old,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = find(old).and(natural(blocks))?;
            let place = displacements(places, count)?;
            let made = listed(count, false, &|at| (old, place(at), length.wide()))?;
            let numbers = [one(&blocks), one(&length), many(places, count)];
            Ok(mark(made, Combiner::HindexedBlock, &numbers, &[old.into()]))
        })
    }

    fn MPI_Type_create_struct(
        blocks: Count,
        lengths: Ptr<Count>,
        places: Ptr<Bytes>,
        types: Ptr<Old>,
        new: New,
    ) -> c_int {
        make(NAME, new, || {
            let count = natural(blocks)?;
            let (length, place) = (lengths.cells(count)?, displacements(places, count)?);
            let types = types.cells(count)?;
            let made =
                listed(count, true, &|at| (types[at].get(), place(at), length[at].get().wide()))?;
            let numbers = [one(&blocks), many(lengths, count), many(places, count)];
            Ok(mark(made, Combiner::Struct, &numbers, types))
        })
    }
}
