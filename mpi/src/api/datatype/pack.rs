//! Packing. The packed form is the data's bytes in order, as in a message, or else external32.

use core::ffi::{c_char, c_int};

use crate::api::widths::widths;
use crate::call::{call, call_on};
use crate::comm::Comm;
use crate::datatype::{Datatype, Layout, Message, TOO_LARGE, external, find};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Address, Ptr, natural};
use crate::table::Handle;

/// Moves `position` past `len` bytes of a buffer of `size`, and gives their address.
fn advance<T>(buffer: Address, size: T, position: Ptr<T>, len: usize) -> Result<*mut u8>
where
    T: Copy + TryInto<usize> + TryFrom<usize> + 'static,
{
    let within = position.cell()?.get().try_into().ok().zip(size.try_into().ok());
    let outside = Error::Call(Class::Arg, "the position is outside the buffer");
    let (start, size): (usize, usize) =
        within.filter(|(start, size)| start <= size).ok_or(outside)?;
    require(len <= size - start, Class::Truncate, "the packed buffer is too short")?;
    require(len == 0 || !buffer.pointer().is_null(), Class::Buffer, "the packed buffer is null")?;
    position.set((start + len).try_into().map_err(|_| TOO_LARGE)?)?;
    Ok(buffer.pointer().wrapping_add(start))
}

widths! {
    fn MPI_Pack(
        data: Address,
        count: Count,
        datatype: Handle<Datatype>,
        packed: Address,
        size: Count,
        position: Ptr<Count>,
        comm: Handle<Comm>,
    ) -> c_int {
        call_on(NAME, comm, |_| {
            let message = Message::new(data, count, datatype)?;
            let into = advance(packed, size, position, message.len())?;
            // SAFETY: the caller's buffer has room there.
            unsafe { message.pack(0, into, message.len()) };
            Ok(())
        })
    }

    fn MPI_Unpack(
        packed: Address,
        size: Count,
        position: Ptr<Count>,
        data: Address,
        count: Count,
        datatype: Handle<Datatype>,
        comm: Handle<Comm>,
    ) -> c_int {
        call_on(NAME, comm, |_| {
            let message = Message::new(data, count, datatype)?;
            let from = advance(packed, size, position, message.len())?;
            // SAFETY: the caller's buffer holds that much there.
            unsafe { message.unpack(0, from, message.len()) };
            Ok(())
        })
    }

    fn MPI_Pack_size(
        count: Count,
        datatype: Handle<Datatype>,
        comm: Handle<Comm>,
        size: Ptr<Count>,
    ) -> c_int {
        call_on(NAME, comm, |_| {
            size.set(find(datatype)?.bytes(natural(count)?)?.try_into().map_err(|_| TOO_LARGE)?)
        })
    }
}

/// How long `len` bytes of elements are in the representation called `form`.
fn external_size(form: Ptr<c_char>, layout: &Layout, len: usize) -> Result<usize> {
    let is_known = form.text()? == b"external32";
    require(is_known, Class::UnsupportedDatarep, "the only data representation is external32")?;
    external::size(layout, len)
}

widths! {
    fn MPI_Pack_external(
        form: Ptr<c_char>,
        data: Address,
        count: Count,
        datatype: Handle<Datatype>,
        packed: Address,
        size: Bytes,
        position: Ptr<Bytes>,
    ) -> c_int {
        call(NAME, || {
            let message = Message::new(data, count, datatype)?;
            let len = external_size(form, message.layout(), message.len())?;
            // SAFETY: the caller's buffer has room there.
            advance(packed, size, position, len)
                .map(|into| unsafe { external::pack(&message, into) })
        })
    }

    fn MPI_Unpack_external(
        form: Ptr<c_char>,
        packed: Address,
        size: Bytes,
        position: Ptr<Bytes>,
        data: Address,
        count: Count,
        datatype: Handle<Datatype>,
    ) -> c_int {
        call(NAME, || {
            let message = Message::new(data, count, datatype)?;
            let len = external_size(form, message.layout(), message.len())?;
            // SAFETY: the caller's buffer holds that much there.
            advance(packed, size, position, len)
                .map(|from| unsafe { external::unpack(&message, from) })
        })
    }

    fn MPI_Pack_external_size(
        form: Ptr<c_char>,
        count: Count,
        datatype: Handle<Datatype>,
        size: Ptr<Bytes>,
    ) -> c_int {
        call(NAME, || {
            let layout = find(datatype)?;
            let len = external_size(form, layout, layout.bytes(natural(count)?)?)?;
            size.set(len.try_into().map_err(|_| TOO_LARGE)?)
        })
    }
}
