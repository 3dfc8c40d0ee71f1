//! The calls that move one message, compiled a second time for the arguments that most have.
//!
//! Knowing those, the compiler drops the branches for wildcards, derived datatypes and threads, and
//! half of the instructions with them. On a chip, code size counts for more.

use core::ffi::c_int;

use crate::datatype::{Datatype, Message, predefined};
use crate::ffi::Address;
use crate::table::Handle;
use crate::tasks;

/// The message, the peer and the tag of a call, if those are plain and no other task uses the library.
#[inline(always)]
pub fn arguments(
    (buffer, count, datatype): (Address, i64, Handle<Datatype>),
    peer: c_int,
    tag: c_int,
) -> Option<(Message, c_int, c_int)> {
    if cfg!(target_os = "none")
        || tasks::is_shared()
        || peer | tag < 0
        || buffer.pointer().addr() <= 1
    {
        return None;
    }
    let layout = predefined::find(datatype.0).filter(|it| it.contiguous)?;
    let message = Message::displaced(buffer, 0, count.try_into().ok()?, layout).ok()?;
    // The masks change nothing, but tell the compiler of the signs.
    Some((message, peer & c_int::MAX, tag & c_int::MAX))
}

/// Defines both forms of each function. It has a buffer, a count and a datatype in place of its message,
/// and its body gets its communicator and gives a `Result`.
macro_rules! transfers {
    ($(
        fn $name:ident($message:ident, $peer:ident, $tag:ident, $comm:ident $(, $last:ident: $type:ty)?)
        $body:block
    )*) => {$(
        $crate::api::widths::widths! {
            fn $name(
                buffer: Address,
                count: Count,
                datatype: Handle<Datatype>,
                $peer: c_int,
                $tag: c_int,
                $comm: Handle<Comm>
                $(, $last: $type)?
            ) -> c_int {
                #[cfg_attr(not(target_os = "none"), inline(never))]
                extern "C" fn general(
                    buffer: Address,
                    count: Count,
                    datatype: Handle<Datatype>,
                    $peer: c_int,
                    $tag: c_int,
                    $comm: Handle<Comm>
                    $(, $last: $type)?
                ) -> c_int {
                    $crate::call::call_on(NAME, $comm, |$comm| {
                        let $message = Message::new(buffer, count, datatype)?;
                        $body
                    })
                }
                match $crate::api::plain::arguments((buffer, count.into(), datatype), $peer, $tag) {
                    Some(($message, $peer, $tag)) => {
                        $crate::call::call_alone(NAME, $comm, #[inline(always)] |$comm| $body)
                    }
                    None => general(buffer, count, datatype, $peer, $tag, $comm $(, $last)?),
                }
            }
        }
    )*};
}
pub(super) use transfers;
