//! The services as Rust programs use them: with types, and blocking or as futures.

mod call;
mod channel;
#[allow(unsafe_code)]
mod handler;
mod latest;

pub use self::call::{Client, Endpoint, Responder, Server};
pub use self::channel::{Receiver, Reserve, Sender};
pub use self::handler::Masked;
pub use self::latest::{Publisher, Reading, Subscriber};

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
