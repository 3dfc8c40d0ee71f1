//! Committing and freeing datatypes, and asking about them.

use core::ffi::c_int;

use crate::api::attribute;
use crate::api::name::{self, Owner};
use crate::api::widths::widths;
use crate::call::call;
use crate::datatype::{Datatype, NULL, find, predefined};
use crate::error::{Class, Error, require};
use crate::ffi::{Address, Ptr, or_undefined};
use crate::table::{Entry, Handle};

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_commit(datatype: Ptr<Handle<Datatype>>) -> c_int {
    call("MPI_Type_commit", || {
        let handle = datatype.cell()?.get();
        if predefined::find(handle.0).is_none() {
            Entry::find(handle)?.committed.set(true);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_free(datatype: Ptr<Handle<Datatype>>) -> c_int {
    call("MPI_Type_free", || {
        let handle = datatype.cell()?.get();
        require(
            predefined::find(handle.0).is_none(),
            Class::Type,
            "a predefined datatype cannot be freed",
        )?;
        let entry = Entry::find(handle)?.share();
        attribute::delete_all(handle)?;
        entry.entry().withdraw();
        name::forget(Owner::Datatype(handle));
        datatype.set(NULL)
    })
}

widths! {
    fn MPI_Type_size(datatype: Handle<Datatype>, size: Ptr<Count>) -> c_int {
        call(NAME, || size.set(or_undefined(Some(find(datatype)?.size))))
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_size_x(datatype: Handle<Datatype>, size: Ptr<i64>) -> c_int {
    call("MPI_Type_size_x", || size.set(or_undefined(Some(find(datatype)?.size))))
}

macro_rules! bounds {
    ($($name:ident = $lower:ident, $extent:ident as $type:ty;)*) => {$(
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        extern "C" fn $name(old: Handle<Datatype>, lower: Ptr<$type>, extent: Ptr<$type>) -> c_int {
            call(stringify!($name), || {
                let layout = find(old)?;
                lower.set(layout.$lower as $type).and(extent.set(layout.$extent as $type))
            })
        }
    )*};
}

bounds! {
    MPI_Type_get_extent = lower, extent as isize;
    MPI_Type_get_extent_x = lower, extent as i64;
    MPI_Type_get_extent_c = lower, extent as i64;
    MPI_Type_get_true_extent_c = first, span as i64;
    MPI_Type_get_true_extent = first, span as isize;
    MPI_Type_get_true_extent_x = first, span as i64;
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_match_size(
    class: c_int,
    size: c_int,
    datatype: Ptr<Handle<Datatype>>,
) -> c_int {
    call("MPI_Type_match_size", || {
        // `MPI_INTEGER1`, `MPI_REAL4`, `MPI_COMPLEX8` and their longer kin, by `MPI_TYPECLASS_`.
        let sized: &[usize] = match class {
            192 => &[0x2c1, 0x2c9, 0x2d1, 0x2d9, 0x2e1],
            193 => &[0x2d2, 0x2da, 0x2e2],
            194 => &[0x2db, 0x2e3, 0x2eb],
            _ => return Err(Error::Call(Class::Arg, "the class is none of MPI_TYPECLASS_*")),
        };
        let fits = |it: &&usize| predefined::find(**it).is_some_and(|it| it.size as c_int == size);
        let none = Error::Call(Class::Arg, "the class has no datatype of that size");
        datatype.set(Handle::new(*sized.iter().find(fits).ok_or(none)?))
    })
}

/// Only the predefined pairs are found. The standard allows `MPI_DATATYPE_NULL` for the others.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_value_index(
    value: Handle<Datatype>,
    index: Handle<Datatype>,
    pair: Ptr<Handle<Datatype>>,
) -> c_int {
    call("MPI_Type_get_value_index", || {
        find(value).and(find(index))?;
        pair.set(predefined::pair_of(value.0, index.0).map_or(NULL, Handle::new))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_address(location: Address, address: Ptr<isize>) -> c_int {
    call("MPI_Get_address", || address.set(location.pointer().expose_provenance() as isize))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Aint_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Aint_diff(address: isize, base: isize) -> isize {
    address.wrapping_sub(base)
}
