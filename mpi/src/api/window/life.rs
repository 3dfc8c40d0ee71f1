//! Making and freeing windows, and what a program may ask of one.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr;

use super::frame::call_on_window;
use crate::api::name::{self, Owner};
use crate::api::widths::widths;
use crate::api::{attribute, info};
use crate::call::{call, call_on};
use crate::comm::Comm;
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Integer, Ptr};
use crate::group::Group;
use crate::info::{Info, Pairs, Text};
use crate::table::{Entry, Handle, Stored};
use crate::tasks::Turn;
use crate::universe::UNIVERSE;
use crate::window::{self, Flavour, NULL, Plan, Window};

type Win = Handle<Window>;

/// The hints that the standard names, with their defaults. They are kept, and none changes anything.
const HINTS: Pairs<'_> = Pairs(
    b"no_locks\0false\0accumulate_ordering\0rar,raw,war,waw\0accumulate_ops\0same_op_no_op\0\
      same_size\0false\0same_disp_unit\0false\0alloc_shared_noncontig\0false\0",
);

fn set_hints(window: &Window, hints: Handle<Info>) -> Result {
    info::with_hints(hints, |given| {
        let mut known = given.iter().filter(|(key, _)| HINTS.get(key).is_some());
        known.try_for_each(|(key, value)| window.hints.borrow_mut().set(key, value))
    })?
}

fn size_of_memory(size: isize) -> Result<usize> {
    require(size >= 0, Class::Size, "the size is negative").map(|()| size as usize)
}

/// `allocated` is where a window that allocates its memory says where that is.
fn make(
    name: &'static str,
    (flavour, base, allocated): (Flavour, *mut u8, Option<Ptr<*mut u8>>),
    (size, unit): (isize, i64),
    (hints, comm): (Handle<Info>, Handle<Comm>),
    new: Ptr<Win>,
) -> c_int {
    call_on(name, comm, |comm| {
        new.set(NULL).and(info::ignore(hints))?;
        let (allocated, size) = (allocated.map(Ptr::cell).transpose()?, size_of_memory(size)?);
        let bad_unit = Error::Call(Class::Disp, "the displacement unit is not a positive int");
        let unit = c_int::try_from(unit).ok().filter(|unit| *unit > 0).ok_or(bad_unit)?;
        let window = window::create(comm, Plan { flavour, base, size, unit })?;
        // The other ranks have the window, so a want of room for hints must not fail it.
        let _ = set_hints(&window, hints);
        allocated.inspect(|allocated| allocated.set(window.base));
        new.set(window.publish())
    })
}

widths! {
    fn MPI_Win_create(
        base: *mut u8,
        size: isize,
        unit: Displacement,
        hints: Handle<Info>,
        comm: Handle<Comm>,
        new: Ptr<Win>,
    ) -> c_int {
        make(NAME, (Flavour::Create, base, None), (size, unit.wide()), (hints, comm), new)
    }

    fn MPI_Win_allocate(
        size: isize,
        unit: Displacement,
        hints: Handle<Info>,
        comm: Handle<Comm>,
        base: Ptr<*mut u8>,
        new: Ptr<Win>,
    ) -> c_int {
        let memory = (Flavour::Allocate, ptr::null_mut(), Some(base));
        make(NAME, memory, (size, unit.wide()), (hints, comm), new)
    }

    fn MPI_Win_allocate_shared(
        size: isize,
        unit: Displacement,
        hints: Handle<Info>,
        comm: Handle<Comm>,
        base: Ptr<*mut u8>,
        new: Ptr<Win>,
    ) -> c_int {
        let memory = (Flavour::Shared, ptr::null_mut(), Some(base));
        make(NAME, memory, (size, unit.wide()), (hints, comm), new)
    }

    fn MPI_Win_shared_query(
        win: Win,
        rank: c_int,
        size: Ptr<isize>,
        unit: Ptr<Displacement>,
        base: Ptr<*mut u8>,
    ) -> c_int {
        call_on_window(NAME, win, |window| {
            let (start, len, step) = query(window, rank)?;
            base.set(start).and(size.set(len as isize)).and(unit.set(step as Displacement))
        })
    }
}

/// The address, size and unit of a rank's memory. It has no size unless this core's CPU reaches it.
fn query(window: &Window, rank: c_int) -> Result<(*mut u8, usize, usize)> {
    require(window.flavour != Flavour::Dynamic, Class::RmaFlavor, "the window is dynamic")?;
    let first_with_memory = || window.members.iter().position(|it| it.span.get().len != 0);
    let member = &window.members[window.target(rank)?.or_else(first_with_memory).unwrap_or(0)];
    let span = member.span.get();
    let (base, size) = span
        .reach
        .pointer()
        .filter(|_| span.len != 0)
        .map_or((ptr::null_mut(), 0), |base| (base, span.len));
    Ok((base, size, member.unit))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_create_dynamic(
    hints: Handle<Info>,
    comm: Handle<Comm>,
    new: Ptr<Win>,
) -> c_int {
    let memory = (Flavour::Dynamic, ptr::with_exposed_provenance_mut(0), None);
    make("MPI_Win_create_dynamic", memory, (0, 1), (hints, comm), new)
}

fn expect_dynamic(window: &Window) -> Result {
    require(window.flavour == Flavour::Dynamic, Class::RmaFlavor, "the window is not dynamic")
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_attach(win: Win, base: *mut u8, size: isize) -> c_int {
    call_on_window("MPI_Win_attach", win, |window| {
        expect_dynamic(window)?;
        window.attached.borrow_mut().insert(base.expose_provenance(), size_of_memory(size)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_detach(win: Win, base: *mut u8) -> c_int {
    call_on_window("MPI_Win_detach", win, |window| {
        expect_dynamic(window).and_then(|()| window.attached.borrow_mut().remove(base.addr()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_free(place: Ptr<Win>) -> c_int {
    const NAME: &str = "MPI_Win_free";
    let Ok(handle) = place.cell().map(Cell::get) else {
        return call(NAME, || Err(Window::UNKNOWN));
    };
    let _turn = Turn::take();
    // The window outlasts its handle, for its handler to hear of an error.
    let kept = Entry::find(handle).map(Entry::share);
    let code = call_on_window(NAME, handle, |window| {
        window.expect_idle().and_then(|()| attribute::delete_all(handle))?;
        name::forget(Owner::Window(handle));
        place.set(NULL).and(window::free(window))
    });
    drop(kept);
    UNIVERSE.get().filter(|_| code == 0).map_or(code, |universe| call(NAME, || universe.release()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_get_group(win: Win, group: Ptr<Handle<Group>>) -> c_int {
    call_on_window("MPI_Win_get_group", win, |window| window.comm.group(true).publish(group))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_set_info(win: Win, hints: Handle<Info>) -> c_int {
    call_on_window("MPI_Win_set_info", win, |window| set_hints(window, hints))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Win_get_info(win: Win, new: Ptr<Handle<Info>>) -> c_int {
    call_on_window("MPI_Win_get_info", win, |window| {
        let mut all = Text::join(&[HINTS.0])?;
        window.hints.borrow().pairs().iter().try_for_each(|(key, value)| all.set(key, value))?;
        info::publish(all, new)
    })
}
