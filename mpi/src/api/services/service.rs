//! A `moc_service`: one end of a service, which C keeps for the library.

use core::ffi::{c_char, c_int};

use moc_services::raw::{LONGEST_MESSAGE, Named};

use super::node::{Node, node};
use crate::call::attempt;
use crate::error::Class;
use crate::failure::{Failure, Result, ensure, given};
use crate::fatal::Sentence;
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

const WRONG_END: Failure =
    Failure::Mistake(&(Class::Arg, "the moc_service is not declared as that kind"));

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
        let head = given(self.cell())?.get();
        let is_declared = (Kind::Sender as u32..=Kind::Crashes as u32).contains(&head.mark);
        head.is_ready.filter(|_| is_declared).ok_or(WRONG_END)
    }

    /// Makes it undeclared.
    pub fn forget(self) -> Result {
        given(self.set(Service { mark: 0, is_ready: None }))
    }

    /// Declares it, if it is not null.
    #[inline(always)]
    fn fill<T: End>(self, end: T) {
        const {
            assert!(size_of::<Declared<T>>() <= 8 * (8 + size_of::<usize>()));
            assert!(align_of::<Declared<T>>() <= 8);
        }
        let ask: fn(Self) -> bool =
            |this| this.end().ok().zip(T::IS_READY).is_some_and(|(end, is_ready)| is_ready(end));
        let head = Service { mark: T::KIND as u32, is_ready: T::IS_READY.and(Some(ask)) };
        if !self.is_null() {
            // SAFETY: a `moc_service` has room for it, as checked above.
            unsafe { self.pointer().cast::<Declared<T>>().write(Declared(head, end)) };
        }
    }
}

/// Unlike `dyn Fn`, this links one copy of a closure.
trait Make {
    fn make(&self, node: Node, named: &Named<'_>, service: Ptr<Service>) -> Result;
}

impl<T: End, F: Fn(Node, Named<'_>) -> Result<T>> Make for F {
    fn make(&self, node: Node, named: &Named<'_>, service: Ptr<Service>) -> Result {
        self(node, *named).map(|end| service.fill(end))
    }
}

/// A name, a fingerprint and a length.
type Terms = (Ptr<c_char>, u32, usize);

/// The whole of a call that declares `service` as what `make` gives.
#[inline(always)]
pub fn declare<T: End>(
    call: &str,
    service: Ptr<Service>,
    terms: Terms,
    make: impl Fn(Node, Named<'_>) -> Result<T>,
) -> c_int {
    declare_any(call, service, &terms, &make)
}

#[inline(never)]
fn declare_any(call: &str, service: Ptr<Service>, terms: &Terms, make: &dyn Make) -> c_int {
    attempt(call, || {
        let &(name, fingerprint, longest) = terms;
        let name = given(service.cell().and(name.text()))?;
        make.make(node()?, &Named { name, fingerprint, longest }, service).map_err(|failure| {
            let Failure::Service(code) = failure else { return failure };
            code.lack().map_or(failure, |lack| no_room(name, lack))
        })
    })
}

/// Checks the length of a message that goes in one piece.
pub fn short(longest: usize) -> Result<usize> {
    ensure(longest <= LONGEST_MESSAGE, &(Class::Count, "a message has at most 1,024 bytes"))?;
    Ok(longest)
}

/// Says what a name lacks. An error code could not, and the error handler may be one that returns.
#[cold]
pub fn no_room(name: &[u8], (lacking, is_for_frames): (u32, bool)) -> Failure {
    Sentence::with(|line| {
        line.text("\"").text(name).text("\" does not fit: the setting MOC_MPI_");
        line.text(if is_for_frames { "FRAMES" } else { "ANNEX" });
        line.text(" lacks ").number(lacking).text(" bytes").warn();
    });
    Failure::Mistake(&(Class::NoMem, "the service has no room"))
}
