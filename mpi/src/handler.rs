//! Error handlers.

use core::ffi::c_int;

use crate::error::{Class, Result, require};
use crate::table::{Entry, Handle, Shared, stored};

pub const NULL: Handle<OwnHandler> = Handle::new(0x140);
const ARE_FATAL: usize = 0x141;
const ABORT: usize = 0x142;
const RETURN: usize = 0x143;

/// It is given the handle of a communicator or a window, and the code.
pub type Function = unsafe extern "C" fn(*mut usize, *mut c_int, ...);

/// A handler of the program's own.
pub struct OwnHandler {
    pub function: Function,
    pub is_for_windows: bool,
    /// The program gets the same handle from each call that gives it, and frees it as often.
    pub handles: core::cell::Cell<usize>,
}

stored!(OwnHandler, HANDLERS, Errhandler, "error handler");

#[derive(Clone)]
pub enum Handler {
    /// With the handle that asked for it.
    Fatal(usize),
    Return,
    Own(Shared<OwnHandler>),
}

impl Handler {
    pub const DEFAULT: Self = Self::Fatal(ARE_FATAL);

    pub fn find(handle: Handle<OwnHandler>) -> Result<Self> {
        Ok(match handle.0 {
            ARE_FATAL | ABORT => Self::Fatal(handle.0),
            RETURN => Self::Return,
            _ => Self::Own(Entry::find(handle)?.share()),
        })
    }

    /// One that may be set on a window, or else on a communicator.
    pub fn find_for(handle: Handle<OwnHandler>, is_window: bool) -> Result<Self> {
        let handler = Self::find(handle)?;
        let fits = !matches!(&handler, Self::Own(own) if own.is_for_windows != is_window);
        require(fits, Class::Arg, "the error handler is for another kind of object")?;
        Ok(handler)
    }

    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Fatal(_))
    }

    /// Tells it of an error on the object with this `handle`, and says whether the run goes on.
    pub fn survives(self, mut handle: usize, mut code: c_int) -> bool {
        if let Self::Own(own) = &self {
            // SAFETY: the program gave the function for this.
            unsafe { (own.function)(&mut handle, &mut code) };
        }
        !self.is_fatal()
    }

    /// Hands it to the program.
    pub fn publish(self) -> Handle<OwnHandler> {
        match self {
            Self::Fatal(handle) => Handle::new(handle),
            Self::Return => Handle::new(RETURN),
            Self::Own(own) if own.handles.replace(own.handles.get() + 1) == 0 => own.publish(),
            Self::Own(own) => own.handle(),
        }
    }

    /// Takes one handle back.
    pub fn withdraw(self) {
        if let Self::Own(own) = self
            && own.handles.replace(own.handles.get() - 1) == 1
        {
            own.entry().withdraw();
        }
    }
}
