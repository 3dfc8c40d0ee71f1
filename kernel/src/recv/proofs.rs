//! The types that say what the engine may do with a receive. A [`Receive`] alone is only data.
//!
//! Each proves all that the one before it does. They are made where a receive's owner enters its kernel,
//! and where the engine takes a receive from one of its own chains. None says that a receive is unmatched
//! or moving, since any pass may change that.

use core::ops::Deref;

use super::op::Receive;
use crate::config::Config;

/// Holding one proves that the engine may put the receive in its chains. It stays where it is, and its
/// buffer is valid as its [`Target`](super::Target) says, until its owner has seen it end. No other
/// engine has it.
pub(crate) struct Registered<'a, C: Config>(&'a Receive<C>);

/// Holding one also proves that the buffer may be written now, even if it is a future's.
pub(crate) struct Fillable<'a, C: Config>(Registered<'a, C>);

/// Holding one also proves that the receive is in no chain. Whatever may post it consumes this.
pub(crate) struct Unposted<'a, C: Config>(Fillable<'a, C>);

impl<'a, C: Config> Registered<'a, C> {
    /// # Safety
    ///
    /// The receive is as the type says, and this goes only to the engine that has it.
    pub unsafe fn new(op: &'a Receive<C>) -> Self {
        Self(op)
    }

    pub fn get(self) -> &'a Receive<C> {
        self.0
    }
}

impl<'a, C: Config> Fillable<'a, C> {
    /// # Safety
    ///
    /// As for [`Registered::new`], and the buffer may be written whenever this is used.
    pub unsafe fn new(op: &'a Receive<C>) -> Self {
        Self(Registered(op))
    }

    pub fn registered(self) -> Registered<'a, C> {
        self.0
    }
}

impl<'a, C: Config> Unposted<'a, C> {
    /// # Safety
    ///
    /// The receive is new, and nothing else starts it while this lives.
    pub unsafe fn new(op: Fillable<'a, C>) -> Self {
        Self(op)
    }

    pub fn into_fillable(self) -> Fillable<'a, C> {
        self.0
    }
}

macro_rules! deref {
    ($($name:ident)*) => {$(
        impl<C: Config> Deref for $name<'_, C> {
            type Target = Receive<C>;

            fn deref(&self) -> &Receive<C> {
                &self.0
            }
        }
    )*};
}

deref!(Registered Fillable Unposted);

/// `derive` would ask for a configuration that is `Copy`.
macro_rules! copy {
    ($($name:ident)*) => {$(
        impl<C: Config> Clone for $name<'_, C> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<C: Config> Copy for $name<'_, C> {}
    )*};
}

copy!(Registered Fillable);
