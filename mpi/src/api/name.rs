//! The names that a program gives communicators, datatypes and windows.

use core::cell::RefCell;
use core::ffi::{c_char, c_int};

use heapless::Vec;

use super::window::frame::call_on_window;
use crate::call::{call, call_on};
use crate::comm::{self, Comm};
use crate::datatype::{self, Datatype};
use crate::error::{Class, Error, Result};
use crate::ffi::{Global, Ptr};
use crate::settings::NAMES;
use crate::table::Handle;
use crate::window::{self, Window};

/// `MPI_MAX_OBJECT_NAME`, less the closing zero.
const LONGEST: usize = 127;

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Comm(Handle<Comm>),
    Datatype(Handle<Datatype>),
    Window(Handle<Window>),
}

type Name = (Owner, Vec<u8, LONGEST>);

static GIVEN: Global<RefCell<Vec<Name, NAMES>>> = Global(RefCell::new(Vec::new()));

pub fn forget(owner: Owner) {
    GIVEN.borrow_mut().retain(|(named, _)| *named != owner);
}

fn set(owner: Owner, name: Ptr<c_char>) -> Result {
    let text = name.text()?;
    let text = text[..text.len().min(LONGEST)].trim_ascii_end();
    forget(owner);
    let full = Error::Call(Class::NoMem, "the name table is full; its setting is MOC_MPI_NAMES");
    GIVEN.borrow_mut().push((owner, text.iter().copied().collect())).map_err(|_| full)
}

fn get(owner: Owner, default: &str, name: Ptr<c_char>, len: Ptr<c_int>) -> Result {
    let given = GIVEN.borrow();
    let found = given.iter().find(|(named, _)| *named == owner);
    name.set_text(found.map_or(default.as_bytes(), |(_, text)| text), len)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_set_name(comm: Handle<Comm>, name: Ptr<c_char>) -> c_int {
    call_on("MPI_Comm_set_name", comm, |_| set(Owner::Comm(comm), name))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_get_name(comm: Handle<Comm>, name: Ptr<c_char>, len: Ptr<c_int>) -> c_int {
    if comm == comm::NULL {
        return call("MPI_Comm_get_name", || name.set_text(b"MPI_COMM_NULL", len));
    }
    call_on("MPI_Comm_get_name", comm, |_| {
        let predefined = [
            (comm::WORLD, "MPI_COMM_WORLD"),
            (comm::SELF, "MPI_COMM_SELF"),
            (comm::PARENT.get(), "MPI_COMM_PARENT"),
        ];
        let default =
            predefined.iter().find(|(handle, _)| *handle == comm).map_or("", |(_, name)| name);
        get(Owner::Comm(comm), default, name, len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_set_name(datatype: Handle<Datatype>, name: Ptr<c_char>) -> c_int {
    call("MPI_Type_set_name", || {
        datatype::find(datatype).and_then(|_| set(Owner::Datatype(datatype), name))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Type_get_name(
    datatype: Handle<Datatype>,
    name: Ptr<c_char>,
    len: Ptr<c_int>,
) -> c_int {
    call("MPI_Type_get_name", || {
        if datatype == datatype::NULL {
            return name.set_text(b"MPI_DATATYPE_NULL", len);
        }
        datatype::find(datatype)?;
        get(Owner::Datatype(datatype), datatype::predefined::name(datatype.0), name, len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_set_name(win: Handle<Window>, name: Ptr<c_char>) -> c_int {
    call_on_window("MPI_Win_set_name", win, |_| set(Owner::Window(win), name))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_get_name(win: Handle<Window>, name: Ptr<c_char>, len: Ptr<c_int>) -> c_int {
    if win == window::NULL {
        return call("MPI_Win_get_name", || name.set_text(b"MPI_WIN_NULL", len));
    }
    call_on_window("MPI_Win_get_name", win, |_| get(Owner::Window(win), "", name, len))
}
