//! The calls that move data. Each has finished with the program's buffers when it returns.

use core::ffi::c_int;

use super::frame::call_on_window;
use crate::api::blocks::{Type, apart};
use crate::api::widths::widths;
use crate::collective::Operation;
use crate::collective::arithmetic::NO_OP;
use crate::datatype::{Layout, Message, Shape, find_committed};
use crate::error::{Class, Result, require};
use crate::ffi::{Address, Integer, Ptr, natural};
use crate::request::{Request, SENT};
use crate::table::Handle;
use crate::window::{Access, Update, Window};

type Op = Handle<Operation>;
type Made = Option<Ptr<Handle<Request>>>;

/// A target's rank, displacement, count and datatype.
struct Place<N>(c_int, isize, N, Type);

#[cfg_attr(not(target_os = "none"), inline(always))]
fn access(
    window: &Window,
    Place(rank, displacement, count, datatype): Place<impl Integer>,
    (origin, result): (&Message, Option<&Message>),
    update: impl FnOnce(&Layout) -> Result<Update>,
    made: Made,
) -> Result {
    let (count, layout) = (natural(count)?, find_committed(datatype)?);
    let (update, made) = (update(layout)?, made.map(Ptr::cell).transpose()?);
    if let Some(target) = window.target(rank)? {
        window.admit(target, made.is_some())?;
        // SAFETY: the buffers are the caller's until this returns.
        unsafe {
            Access { update, origin, result, target, displacement, count, layout }.run(window)
        }?;
    }
    if let Some(made) = made {
        // Waiting for this request does nothing, so a program that polls with it makes progress here.
        window.sync();
        made.set(SENT);
    }
    Ok(())
}

#[inline(always)]
fn put(window: &Window, origin: Message, place: Place<impl Integer>, made: Made) -> Result {
    access(window, place, (&origin, None), |_| Ok(Update::PUT), made)
}

#[inline(always)]
fn get(window: &Window, result: Message, place: Place<impl Integer>, made: Made) -> Result {
    access(window, place, (&Message::NONE, Some(&result)), |_| Ok(Update::GET), made)
}

fn accumulate(
    window: &Window,
    (origin, result): (Message, Option<Message>),
    (place, op): (Place<impl Integer>, Op),
    made: Made,
) -> Result {
    require(result.is_some() || op.0 != NO_OP, Class::Op, "MPI_NO_OP needs a call that fetches")?;
    result.iter().try_for_each(|result| apart(&origin, result))?;
    let update = |layout: &Layout| Update::accumulate(op.0, &origin, layout);
    access(window, place, (&origin, result.as_ref()), update, made)
}

/// `MPI_NO_OP` ignores the origin's arguments.
fn operand(buffer: Address, count: impl Integer, datatype: Type, op: Op) -> Result<Message> {
    if op.0 == NO_OP { Ok(Message::NONE) } else { Message::new(buffer, count, datatype) }
}

/// Defines the four calls with or without a request.
macro_rules! calls {
    ([$($made:ident)?] $put:ident, $get:ident, $accumulate:ident, $exchange:ident) => {
        calls!([$($made)?] $put = put);
        calls!([$($made)?] $get = get);

        widths! {
            fn $accumulate(
                buffer: Address, count: Count, datatype: Type,
                rank: c_int, displacement: isize, their_count: Count, their_type: Type,
                op: Op, win: Handle<Window>, $($made: Ptr<Handle<Request>>)?
            ) -> c_int {
                call_on_window(NAME, win, |window| {
                    let place = Place(rank, displacement, their_count, their_type);
                    let origin = Message::new(buffer, count, datatype)?;
                    accumulate(window, (origin, None), (place, op), None$(.or(Some($made)))?)
                })
            }
        }

        widths! {
            fn $exchange(
                buffer: Address, count: Count, datatype: Type,
                result: Address, result_count: Count, result_type: Type,
                rank: c_int, displacement: isize, their_count: Count, their_type: Type,
                op: Op, win: Handle<Window>, $($made: Ptr<Handle<Request>>)?
            ) -> c_int {
                call_on_window(NAME, win, |window| {
                    let place = Place(rank, displacement, their_count, their_type);
                    let result = Some(Message::new(result, result_count, result_type)?);
                    let origin = operand(buffer, count, datatype, op)?;
                    accumulate(window, (origin, result), (place, op), None$(.or(Some($made)))?)
                })
            }
        }
    };
    ([$($made:ident)?] $name:ident = $body:ident) => {
        widths! {
            fn $name(
                buffer: Address, count: Count, datatype: Type,
                rank: c_int, displacement: isize, their_count: Count, their_type: Type,
                win: Handle<Window>, $($made: Ptr<Handle<Request>>)?
            ) -> c_int {
                call_on_window(NAME, win, |window| {
                    let place = Place(rank, displacement, their_count, their_type);
                    let buffer = Message::new(buffer, count, datatype)?;
                    $body(window, buffer, place, None$(.or(Some($made)))?)
                })
            }
        }
    };
}

calls!([] MPI_Put, MPI_Get, MPI_Accumulate, MPI_Get_accumulate);
calls!([made] MPI_Rput, MPI_Rget, MPI_Raccumulate, MPI_Rget_accumulate);

#[unsafe(no_mangle)]
extern "C" fn PMPI_Fetch_and_op(
    buffer: Address,
    result: Address,
    datatype: Type,
    rank: c_int,
    displacement: isize,
    op: Op,
    win: Handle<Window>,
) -> c_int {
    call_on_window("MPI_Fetch_and_op", win, |window| {
        let result = Message::new(result, 1, datatype)?;
        let is_predefined = matches!(result.layout().shape, Shape::Basic | Shape::Pair { .. });
        require(is_predefined, Class::Type, "the datatype is not a predefined one")?;
        let sides = (operand(buffer, 1, datatype, op)?, Some(result));
        accumulate(window, sides, (Place(rank, displacement, 1, datatype), op), None)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Compare_and_swap(
    buffer: Address,
    compare: Address,
    result: Address,
    datatype: Type,
    rank: c_int,
    displacement: isize,
    win: Handle<Window>,
) -> c_int {
    call_on_window("MPI_Compare_and_swap", win, |window| {
        let one = |buffer| Message::new(buffer, 1, datatype);
        let (origin, compare, result) = (one(buffer)?, one(compare)?, one(result)?);
        apart(&origin, &result)?;
        // SAFETY: the buffer is the caller's.
        let update = |_: &Layout| unsafe { Update::swap(&compare) };
        access(
            window,
            Place(rank, displacement, 1, datatype),
            (&origin, Some(&result)),
            update,
            None,
        )
    })
}
