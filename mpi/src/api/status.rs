//! What a program may ask of a status, and set in one.

use core::ffi::c_int;

use super::widths::widths;
use crate::call::call;
use crate::datatype::{self, Datatype, TOO_LARGE};
use crate::error::{Class, Result, require};
use crate::ffi::{Integer, Ptr, natural, or_undefined};
use crate::status::Status;
use crate::table::Handle;

widths! {
    fn MPI_Get_count(status: Ptr<Status>, datatype: Handle<Datatype>, count: Ptr<Count>) -> c_int {
        call(NAME, || {
            let (bytes, size) = (status.cell()?.get().bytes(), datatype::find(datatype)?.size);
            let whole = bytes.checked_div(size).unwrap_or(0);
            count.set(or_undefined((whole * size == bytes).then_some(whole)))
        })
    }
}

fn elements(status: Ptr<Status>, datatype: Handle<Datatype>) -> Result<Option<usize>> {
    let bytes = status.cell()?.get().bytes();
    Ok(datatype::find(datatype)?.elements_in(bytes))
}

widths! {
    fn MPI_Get_elements(
        status: Ptr<Status>,
        datatype: Handle<Datatype>,
        count: Ptr<Count>,
    ) -> c_int {
        call(NAME, || count.set(or_undefined(elements(status, datatype)?)))
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_elements_x(
    status: Ptr<Status>,
    datatype: Handle<Datatype>,
    count: Ptr<i64>,
) -> c_int {
    call("MPI_Get_elements_x", || count.set(or_undefined(elements(status, datatype)?)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Test_cancelled(status: Ptr<Status>, flag: Ptr<c_int>) -> c_int {
    call("MPI_Test_cancelled", || flag.set(status.cell()?.get().cancelled.into()))
}

/// `count` is of basic elements, as `MPI_Get_elements` will give it back.
fn set_elements(status: Ptr<Status>, datatype: Handle<Datatype>, count: impl Integer) -> Result {
    let (status, layout) = (status.cell()?, datatype::find(datatype)?);
    let count = natural(count)?;
    require(count == 0 || layout.size != 0, Class::Count, "the datatype has no elements")?;
    let changed = layout.bytes_of(count).map(|bytes| status.get().with_bytes(bytes));
    changed.map(|changed| status.set(changed)).ok_or(TOO_LARGE)
}

widths! {
    fn MPI_Status_set_elements(
        status: Ptr<Status>,
        datatype: Handle<Datatype>,
        count: Count,
    ) -> c_int {
        call(NAME, || set_elements(status, datatype, count))
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Status_set_elements_x(
    status: Ptr<Status>,
    datatype: Handle<Datatype>,
    count: i64,
) -> c_int {
    call("MPI_Status_set_elements_x", || set_elements(status, datatype, count))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Status_set_cancelled(status: Ptr<Status>, flag: c_int) -> c_int {
    call("MPI_Status_set_cancelled", || {
        let mut changed = status.cell()?.get();
        changed.cancelled = (flag != 0).into();
        status.set(changed)
    })
}

/// Defines the two calls for one of the public fields.
macro_rules! field {
    ($field:ident: $get:ident, $set:ident) => {
        #[unsafe(export_name = concat!("P", stringify!($get)))]
        extern "C" fn $get(status: Ptr<Status>, value: Ptr<c_int>) -> c_int {
            call(stringify!($get), || value.set(status.cell()?.get().$field))
        }

        #[unsafe(export_name = concat!("P", stringify!($set)))]
        extern "C" fn $set(status: Ptr<Status>, value: c_int) -> c_int {
            call(stringify!($set), || {
                let mut changed = status.cell()?.get();
                changed.$field = value;
                status.set(changed)
            })
        }
    };
}

field!(source: MPI_Status_get_source, MPI_Status_set_source);
field!(tag: MPI_Status_get_tag, MPI_Status_set_tag);
field!(error: MPI_Status_get_error, MPI_Status_set_error);
