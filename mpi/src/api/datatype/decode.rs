//! Telling the program how it made a datatype.

use core::ffi::c_int;

use super::origin::{self, Old};
use super::survey;
use crate::call::call;
use crate::datatype::{Combiner, Datatype, Shape, predefined};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Ptr, or_undefined};
use crate::memory;
use crate::table::{Entry, Handle};

/// `MPI_COMBINER_NAMED`.
const NAMED: c_int = 101;

/// The datatype that a constructor made, for which `datatype` may only stand.
fn original(datatype: &'static Entry<Datatype>) -> &'static Entry<Datatype> {
    match (datatype.combiner.get(), datatype.layout.shape) {
        (Combiner::StandIn, Shape::Strided { child, .. }) => {
            Entry::find_unpublished(Handle::new(child.handle)).unwrap_or(datatype)
        }
        _ => datatype,
    }
}

/// The combiner, and how many integers, addresses, large counts and datatypes go with it.
fn envelope(datatype: Old, is_large: bool) -> Result<(c_int, [usize; 4])> {
    if predefined::find(datatype.0).is_some() {
        return Ok((NAMED, [0; 4]));
    }
    let datatype = original(Entry::find(datatype)?);
    let counts = datatype.envelope.get().map(|count| count as usize);
    let cause = "the datatype was made with large counts, so it needs the call's _c form";
    require(is_large || counts[2] == 0, Class::Type, cause)?;
    Ok((datatype.combiner.get() as c_int, counts))
}

/// A handle for the program to free, unless the datatype is predefined.
fn hand_out(old: Old) -> Result<Old> {
    let Some(old) = Entry::find_unpublished(old).map(original) else { return Ok(old) };
    let made = survey::strided(&old.layout, 1, 1, 0)?;
    made.committed.set(old.committed.get());
    Ok(made.publish())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_envelope(
    datatype: Old,
    integers: Ptr<c_int>,
    addresses: Ptr<c_int>,
    types: Ptr<c_int>,
    combiner: Ptr<c_int>,
) -> c_int {
    call("MPI_Type_get_envelope", || {
        let (kind, [a, b, _, c]) = envelope(datatype, false)?;
        let mut places = [integers, addresses, types].into_iter().zip([a, b, c]);
        places.try_for_each(|(to, count)| to.set(or_undefined(Some(count)))).and(combiner.set(kind))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_envelope_c(
    datatype: Old,
    integers: Ptr<i64>,
    addresses: Ptr<i64>,
    counts: Ptr<i64>,
    types: Ptr<i64>,
    combiner: Ptr<c_int>,
) -> c_int {
    call("MPI_Type_get_envelope_c", || {
        let (kind, all) = envelope(datatype, true)?;
        let mut places = [integers, addresses, counts, types].into_iter().zip(all);
        places.try_for_each(|(to, count)| to.set(count as i64)).and(combiner.set(kind))
    })
}

fn not_kept() -> Error {
    let cause = if memory::has_allocator() {
        "the datatype's arguments were not kept: it was made with a full heap, or before moc_set_allocator"
    } else {
        "a datatype's arguments are kept only after moc_set_allocator, which was not called"
    };
    Error::Call(Class::NoMem, cause)
}

/// `most` has the lengths of the arrays, in their order. There are `large` counts only in the `_c` form.
fn contents(
    datatype: Old,
    most: [i64; 4],
    (integers, addresses, large, types): (Ptr<c_int>, Ptr<isize>, Option<Ptr<i64>>, Ptr<Old>),
) -> Result {
    let (combiner, counts) = envelope(datatype, large.is_some())?;
    require(combiner != NAMED, Class::Type, "a predefined datatype has no contents")?;
    let fits = most.into_iter().zip(counts).all(|(most, count)| most >= count as i64);
    require(fits, Class::Arg, "an array is shorter than MPI_Type_get_envelope says")?;
    let datatype = original(Entry::find(datatype)?).share();
    let (integers, addresses) = (integers.cells(counts[0])?, addresses.cells(counts[1])?);
    let (large, types) = (large.unwrap_or(Ptr::NULL).cells(counts[2])?, types.cells(counts[3])?);
    // SAFETY: `datatype` is kept until the call ends.
    let (olds, numbers) = unsafe { origin::words(datatype.arguments.get().ok_or_else(not_kept)?) };
    let mut numbers = numbers.iter();
    integers.iter().zip(&mut numbers).for_each(|(to, from)| to.set(*from as c_int));
    addresses.iter().zip(&mut numbers).for_each(|(to, from)| to.set(*from));
    large.iter().zip(numbers).for_each(|(to, from)| to.set(*from as i64));
    for (done, old) in olds.iter().enumerate() {
        types[done].set(hand_out(Handle::new(*old as usize)).inspect_err(|_| {
            let given = types[..done].iter().filter_map(|it| Entry::find(it.get()).ok());
            given.for_each(|given| drop(given.withdraw()));
        })?);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_contents(
    datatype: Old,
    most_integers: c_int,
    most_addresses: c_int,
    most_types: c_int,
    integers: Ptr<c_int>,
    addresses: Ptr<isize>,
    types: Ptr<Old>,
) -> c_int {
    let most = [most_integers, most_addresses, 0, most_types].map(i64::from);
    call("MPI_Type_get_contents", || contents(datatype, most, (integers, addresses, None, types)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_contents_c(
    datatype: Old,
    most_integers: i64,
    most_addresses: i64,
    most_counts: i64,
    most_types: i64,
    integers: Ptr<c_int>,
    addresses: Ptr<isize>,
    counts: Ptr<i64>,
    types: Ptr<Old>,
) -> c_int {
    let most = [most_integers, most_addresses, most_counts, most_types];
    let arrays = (integers, addresses, Some(counts), types);
    call("MPI_Type_get_contents_c", || contents(datatype, most, arrays))
}
