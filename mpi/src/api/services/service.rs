//! A `moc_service`: one end of a service, which C keeps for the library.

use core::ffi::{c_char, c_int};

use moc_services::raw::{Code, LONGEST_MESSAGE, Named};

use super::node::{Node, attempt, node};
use crate::error::{Class, Error, Result, require};
use crate::ffi::Ptr;

/// The marks that tell a declared `moc_service` from other bytes.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    Sender = 0x6d6f_6300,
    Receiver,
    Client,
    Server,
    Publisher,
    Subscriber,
    FrameSender,
    FrameReceiver,
    LongSender,
    LongReceiver,
    LongClient,
    LongServer,
    Stream,
    Listener,
    LogWriter,
    LogReader,
    Crashes,
}

/// What a `moc_service` holds. Other tasks run between two looks of a wait, so whatever changes is in
/// a cell, and is borrowed only within one look.
pub trait End: Sized + 'static {
    const KIND: Kind;
    /// What `moc_select` asks, of an end that has things to take.
    const IS_READY: Option<fn(&Self) -> bool> = None;
}

/// The start of a `moc_service`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Service {
    mark: u32,
    /// It is chosen by the declaration, so `moc_select` links no kind that the program lacks.
    is_ready: Option<fn(Ptr<Service>) -> bool>,
}

#[repr(C)]
struct Declared<T>(Service, T);

const WRONG_END: Error = Error::Call(Class::Arg, "the moc_service is not declared as that kind");

impl Ptr<Service> {
    #[inline(always)]
    pub fn end<'call, T: End>(self) -> Result<&'call T> {
        let head = self.optional(0).filter(|head| head.get().mark == T::KIND as u32);
        head.ok_or(WRONG_END)?;
        // SAFETY: only `fill` writes that mark, and C neither looks inside nor declares the service
        // anew during a call that uses it.
        Ok(unsafe { &(*self.pointer().cast::<Declared<T>>()).1 })
    }

    /// How to ask whether it has something to take.
    pub fn readiness(self) -> Result<fn(Self) -> bool> {
        let head = self.cell()?.get();
        let is_declared = (Kind::Sender as u32..=Kind::Crashes as u32).contains(&head.mark);
        head.is_ready.filter(|_| is_declared).ok_or(WRONG_END)
    }

    /// Makes it undeclared.
    pub fn forget(self) -> Result {
        self.set(Service { mark: 0, is_ready: None })
    }

    /// Declares it as what `make` gives.
    #[inline(always)]
    pub fn fill<T: End>(self, make: impl FnOnce(Node) -> Result<T>) -> Result {
        const {
            assert!(size_of::<Declared<T>>() <= 8 * (8 + size_of::<usize>()));
            assert!(align_of::<Declared<T>>() <= 8);
        }
        self.cell()?;
        let ask: fn(Self) -> bool =
            |this| this.end().ok().zip(T::IS_READY).is_some_and(|(end, is_ready)| is_ready(end));
        let head = Service { mark: T::KIND as u32, is_ready: T::IS_READY.and(Some(ask)) };
        let declared = Declared(head, make(node()?)?);
        // SAFETY: a `moc_service` has room for it, as checked above.
        unsafe { self.pointer().cast::<Declared<T>>().write(declared) };
        Ok(())
    }
}

/// The whole of a call that declares an end with a name.
#[inline(always)]
pub fn declare<T: End>(
    call: &str,
    service: Ptr<Service>,
    (name, fingerprint, longest): (Ptr<c_char>, u32, usize),
    make: impl FnOnce(Node, Named<'_>) -> Result<T>,
) -> c_int {
    attempt(call, || {
        let named = Named { name: name.text()?, fingerprint, longest };
        service.fill(|node| make(node, named))
    })
}

/// Checks the length of a message that goes in one piece.
pub fn short(longest: usize) -> Result<usize> {
    require(longest <= LONGEST_MESSAGE, Class::Count, "a message has at most 1024 bytes")?;
    Ok(longest)
}

/// The end that was declared as `name`, or else why not.
pub fn declared<T>(end: core::result::Result<T, Code>, name: &[u8]) -> Result<T> {
    end.map_err(|code| code.lack().map_or(code.into(), |lack| no_room(name, lack)))
}

/// Says what a name lacks. An error code could not, and the error handler may be one that returns.
#[cold]
pub fn no_room(name: &[u8], (lacking, is_for_frames): (u32, bool)) -> Error {
    let setting = if is_for_frames { "FRAMES" } else { "ANNEX" };
    let name = str::from_utf8(name).unwrap_or("");
    crate::fatal::warn(format_args!(
        "\"{name}\" does not fit: the setting MOC_MPI_{setting} lacks {lacking} bytes"
    ));
    Error::Call(Class::NoMem, "the service has no room")
}
