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
use crate::table::{Entry, Handle, Shared};
use crate::tasks::Turn;

/// `MPI_MAX_ERROR_STRING`, less the closing zero.
const LONGEST: usize = 511;

const NO_SUCH_CODE: Error = Error::Call(Class::Arg, "there is no such error code");

struct Added {
    class: c_int,
    text: Option<Boxed<[u8]>>,
}

/// The codes that follow `MPI_ERR_LASTCODE`. A class is a code too. A removed one leaves a gap.
// LLVM would merge it with statics that every program links.
#[cfg_attr(target_os = "none", unsafe(link_section = ".bss.moc.ERROR_CODES"))]
static ADDED: Global<RefCell<heapless::Vec<Option<Added>, ERROR_CODES>>> =
    Global(RefCell::new(heapless::Vec::new()));

/// The value of `MPI_LASTUSEDCODE`.
pub fn last_code() -> c_int {
    LAST_CODE + ADDED.borrow().len() as c_int
}

fn with_added<R>(code: c_int, work: impl FnOnce(&mut Added) -> R) -> Result<R> {
    let index = code.wrapping_sub(LAST_CODE + 1) as usize;
    ADDED.borrow_mut().get_mut(index).and_then(Option::as_mut).map(work).ok_or(NO_SUCH_CODE)
}

fn class(code: c_int) -> Result<c_int> {
    describe(code).map_or_else(|| with_added(code, |added| added.class), |_| Ok(class_of(code)))
}

/// Adds a code of a `class`, or else a class.
fn add(class: Option<c_int>, new: Ptr<c_int>) -> Result {
    let (new, mut all) = (new.cell()?, ADDED.borrow_mut());
    let index = all.iter().position(Option::is_none).unwrap_or(all.len());
    let full = "the error code table is full; its setting is MOC_MPI_ERROR_CODES";
    require(index < all.len() || all.push(None).is_ok(), Class::NoMem, full)?;
    new.set(LAST_CODE + 1 + index as c_int);
    all[index] = Some(Added { class: class.unwrap_or(new.get()), text: None });
    Ok(())
}

fn remove(code: c_int, is_class: bool) -> Result {
    let (class, has_text) = with_added(code, |added| (added.class, added.text.is_some()))?;
    require(
        (class == code) == is_class,
        Class::Arg,
        "a class and a code each have their own call",
    )?;
    require(!has_text, Class::Arg, "it still has a string")?;
    let mut all = ADDED.borrow_mut();
    let members = all.iter().flatten().filter(|added| added.class == code).count();
    require(members <= 1, Class::Arg, "the class still has codes")?;
    all[(code - LAST_CODE - 1) as usize] = None;
    while all.last().is_some_and(Option::is_none) {
        all.pop();
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Remove_error_class(class: c_int) -> c_int {
    call("MPI_Remove_error_class", || remove(class, true))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Remove_error_code(code: c_int) -> c_int {
    call("MPI_Remove_error_code", || remove(code, false))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Remove_error_string(code: c_int) -> c_int {
    call("MPI_Remove_error_string", || {
        require(
            with_added(code, |added| added.text.take().is_some())?,
            Class::Arg,
            "it has no string",
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Add_error_class(new: Ptr<c_int>) -> c_int {
    call("MPI_Add_error_class", || add(None, new))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Add_error_code(of: c_int, new: Ptr<c_int>) -> c_int {
    call("MPI_Add_error_code", || {
        require(class(of)? == of, Class::Arg, "the code is not an error class")?;
        add(Some(of), new)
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

/// [`call_on`] that also takes the result of an `MPI_Comm_idup` that is under way, as MPICH does.
fn on_any(name: &'static str, comm: Handle<Comm>, body: impl FnOnce(&Comm) -> Result) -> c_int {
    let _turn = Turn::take();
    match Entry::find_unpublished(comm).filter(|it| it.is_freed() && it.own.get().is_none()) {
        Some(pending) => call(name, || body(pending)),
        None => call_on(name, comm, |comm| body(comm)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_set_errhandler(comm: Handle<Comm>, handler: Handle<OwnHandler>) -> c_int {
    on_any("MPI_Comm_set_errhandler", comm, |comm| {
        Handler::find_for(handler, false).map(|handler| drop(comm.handler.replace(handler)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_get_errhandler(
    comm: Handle<Comm>,
    handler: Ptr<Handle<OwnHandler>>,
) -> c_int {
    on_any("MPI_Comm_get_errhandler", comm, |comm| {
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
