//! The services as Rust programs use them: with types, and blocking or as futures.

mod call;
mod channel;
#[allow(unsafe_code)]
mod frames;
#[allow(unsafe_code)]
mod handler;
mod latest;
mod log;
mod long_call;
mod long_channel;
mod stream;

pub use self::call::{Client, Endpoint, Responder, Server};
pub use self::channel::{Receiver, Reserve, Sender};
pub use self::frames::{Frame, FrameMut, FrameReceiver, FrameSender};
pub use self::handler::Masked;
pub use self::latest::{Publisher, Reading, Subscriber};
pub use self::log::{LogReader, LogWriter};
pub use self::long_call::{LongClient, LongEndpoint, LongResponder, LongServer};
pub(crate) use self::long_call::{fingerprint_of, piece_of};
pub use self::long_channel::{LongReceiver, LongSender};
pub use self::stream::{Item, Listener, Stream};
use crate::code::Code;
use crate::error::{Error, Name};
use crate::format::LONGEST_NAME;

/// The end that was declared with `name`, or else why not.
fn declared<T>(end: Result<T, Code>, name: &str) -> Result<T, Error> {
    match end {
        Ok(end) => Ok(end),
        Err(code) => Err(refusal(code, name)),
    }
}

fn refusal(code: Code, name: &str) -> Error {
    code.explain(false, || Name::new(name.as_bytes()))
}

/// The result of a take that does not wait.
fn if_any<T>(taken: Result<T, Error>) -> Result<Option<T>, Error> {
    match taken {
        Err(Error::Empty | Error::Gone { .. }) => Ok(None),
        taken => taken.map(Some),
    }
}

const fn assert_name(name: &str) {
    assert!(matches!(name.len(), 1..=LONGEST_NAME), "a name has 1 to 24 bytes");
}

/// A derive would ask the same of the message's type.
macro_rules! copyable {
    ($handle:ident) => {
        impl<T> Clone for $handle<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $handle<T> {}
    };
}
use copyable;
