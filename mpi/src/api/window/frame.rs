//! The frame of a call on a window, and its error handler.

use core::ffi::c_int;

use crate::call::{end_unless, raise};
use crate::error::{Error, Result};
use crate::ffi::Ptr;
use crate::handler::{Handler, OwnHandler};
use crate::table::{Entry, Handle};
use crate::tasks::{self, Turn};
use crate::window::Window;

/// Runs the body of a call on a window, whose handler gets its error.
#[inline(always)]
pub fn call_on_window(
    name: &'static str,
    handle: Handle<Window>,
    body: impl FnOnce(&'static Entry<Window>) -> Result,
) -> c_int {
    let _turn = Turn::take();
    match Entry::find(handle) {
        Ok(window) => {
            let _kept = tasks::is_shared().then(|| window.share());
            body(window).map_or_else(|error| raise_on(name, window, error), |()| 0)
        }
        Err(error) => raise(name, None, error),
    }
}

#[cold]
#[inline(never)]
fn raise_on(name: &str, window: &Entry<Window>, error: Error) -> c_int {
    let handler = window.comm.handler.borrow().clone();
    end_unless(handler.survives(window.handle().0, error.code()), name, error)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_set_errhandler(win: Handle<Window>, handler: Handle<OwnHandler>) -> c_int {
    call_on_window("MPI_Win_set_errhandler", win, |window| {
        Handler::find_for(handler, true).map(|handler| drop(window.comm.handler.replace(handler)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_get_errhandler(
    win: Handle<Window>,
    handler: Ptr<Handle<OwnHandler>>,
) -> c_int {
    call_on_window("MPI_Win_get_errhandler", win, |window| {
        handler.cell()?.set(window.comm.handler.borrow().clone().publish());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_call_errhandler(win: Handle<Window>, code: c_int) -> c_int {
    const NAME: &str = "MPI_Win_call_errhandler";
    call_on_window(NAME, win, |window| {
        raise_on(NAME, window, Error::Callback(code));
        Ok(())
    })
}
