//! Error handlers, and the classes and codes that a program adds.

use core::cell::RefCell;
use core::ffi::{c_char, c_int};

use crate::call::{call, call_on, raise};
use crate::comm::{self, Comm};
use crate::error::{Class, Error, LAST_CODE, Result, class_of, describe, require};
use crate::ffi::{Global, Ptr};
use crate::handler::{self, Function, Handler, OwnHandler};
use crate::memory::Boxed;
use crate::settings::ERROR_CODES;
use crate::shortage::Shortage;
use crate::table::{Handle, Shared};

/// `MPI_MAX_ERROR_STRING`, less the closing zero.
const LONGEST: usize = 511;

const NO_SUCH_CODE: Error = Error::Call(Class::Arg, "there is no such error code");

struct Added {
    class: c_int,
    text: Option<Boxed<[u8]>>,
}

/// The codes that follow `MPI_ERR_LASTCODE`. A class is a code too.
static ADDED: Global<RefCell<heapless::Vec<Added, ERROR_CODES>>> =
    Global(RefCell::new(heapless::Vec::new()));

/// The value of `MPI_LASTUSEDCODE`.
pub fn last_code() -> c_int {
    LAST_CODE + ADDED.borrow().len() as c_int
}

fn with_added<R>(code: c_int, work: impl FnOnce(&mut Added) -> R) -> Result<R> {
    let index = code.wrapping_sub(LAST_CODE + 1) as usize;
    ADDED.borrow_mut().get_mut(index).map(work).ok_or(NO_SUCH_CODE)
}

fn class(code: c_int) -> Result<c_int> {
    describe(code).map_or_else(|| with_added(code, |added| added.class), |_| Ok(class_of(code)))
}

fn add(class: c_int, code: Ptr<c_int>) -> Result {
    let (code, added) = (code.cell()?, Added { class, text: None });
    let fits = ADDED.borrow_mut().push(added).is_ok();
    require(
        fits,
        Class::NoMem,
        "the error code table is full; its setting is MOC_MPI_ERROR_CODES",
    )?;
    code.set(last_code());
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Add_error_class(new: Ptr<c_int>) -> c_int {
    call("MPI_Add_error_class", || add(last_code() + 1, new))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Add_error_code(of: c_int, new: Ptr<c_int>) -> c_int {
    call("MPI_Add_error_code", || {
        require(class(of)? == of, Class::Arg, "the code is not an error class")?;
        add(of, new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Add_error_string(code: c_int, text: Ptr<c_char>) -> c_int {
    call("MPI_Add_error_string", || {
        let text = text.text()?;
        require(text.len() <= LONGEST, Class::Arg, "the text is beyond MPI_MAX_ERROR_STRING")?;
        let text = Boxed::collect(text.len(), text.iter().copied().map(Ok))?;
        with_added(code, |added| added.text = Some(text))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Error_class(code: c_int, found: Ptr<c_int>) -> c_int {
    call("MPI_Error_class", || found.set(class(code)?))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Error_string(code: c_int, text: Ptr<c_char>, len: Ptr<c_int>) -> c_int {
    call("MPI_Error_string", || match describe(code) {
        Some(known) => text.set_text(known.as_bytes(), len),
        None => with_added(code, |added| text.set_text(added.text.as_deref().unwrap_or(&[]), len))?,
    })
}

type New = Ptr<Handle<OwnHandler>>;

fn create(function: Option<Function>, is_for_windows: bool, new: New) -> Result {
    let function = function.ok_or(Error::Call(Class::Arg, "the function is null"))?;
    Shared::<OwnHandler>::make_room(Shortage::Objects);
    let (new, own) = (new.cell()?, OwnHandler { function, is_for_windows, handles: 0.into() });
    new.set(Handler::Own(Shared::new(own)?).publish());
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_create_errhandler(function: Option<Function>, new: New) -> c_int {
    call("MPI_Comm_create_errhandler", || create(function, false, new))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_create_errhandler(function: Option<Function>, new: New) -> c_int {
    call("MPI_Win_create_errhandler", || create(function, true, new))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Errhandler_free(handler: Ptr<Handle<OwnHandler>>) -> c_int {
    call("MPI_Errhandler_free", || {
        Handler::find(handler.cell()?.get())?.withdraw();
        handler.set(handler::NULL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_set_errhandler(comm: Handle<Comm>, handler: Handle<OwnHandler>) -> c_int {
    call_on("MPI_Comm_set_errhandler", comm, |comm| {
        Handler::find_for(handler, false).map(|handler| drop(comm.handler.replace(handler)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_get_errhandler(
    comm: Handle<Comm>,
    handler: Ptr<Handle<OwnHandler>>,
) -> c_int {
    call_on("MPI_Comm_get_errhandler", comm, |comm| {
        handler.cell()?.set(comm.handler.borrow().clone().publish());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_call_errhandler(comm: Handle<Comm>, code: c_int) -> c_int {
    const NAME: &str = "MPI_Comm_call_errhandler";
    comm::with(comm, |comm| match comm {
        Ok(comm) => {
            raise(NAME, Some(comm), Error::Callback(code));
            0
        }
        Err(error) => raise(NAME, None, error),
    })
}
