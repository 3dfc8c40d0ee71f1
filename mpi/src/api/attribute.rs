//! Attributes of communicators, datatypes and windows. A callback may call MPI, so no borrow lasts
//! across one.

use core::cell::{Cell, RefCell};
use core::ffi::{c_int, c_void};

use moc_hal::Hal;

use super::errors;
use super::window::frame::call_on_window;
use crate::call::{call, call_on};
use crate::comm::{self, Comm};
use crate::datatype::{self, Datatype};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{ANY_SOURCE, Global, Hook, PROC_NULL, Ptr};
use crate::settings::ATTRIBUTES;
use crate::table::{Entry, Handle, Shared, Stored, stored};
use crate::window::Window;

type Value = *mut c_void;
type Copier = unsafe extern "C" fn(usize, c_int, Value, Value, &mut Value, &mut c_int) -> c_int;
type Deleter = unsafe extern "C" fn(usize, c_int, Value, Value) -> c_int;

/// `MPI_COMM_DUP_FN` and `MPI_TYPE_DUP_FN`, which are a number and no function.
const DUPLICATE: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Comm,
    Datatype,
    Window,
}

/// Handles of different families may be the same number.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner {
    family: Family,
    handle: usize,
}

impl<T: Holder> From<Handle<T>> for Owner {
    fn from(object: Handle<T>) -> Self {
        Self { family: T::FAMILY, handle: object.0 }
    }
}

struct Key {
    family: Family,
    copy: Option<Copier>,
    delete: Option<Deleter>,
    state: Value,
}

stored!(Key, KEYS, Keyval, "attribute key");

struct Attribute {
    owner: Owner,
    key: Shared<Key>,
    value: Value,
}

/// In the order in which they were set.
static ALL: Global<RefCell<heapless::Vec<Attribute, ATTRIBUTES>>> =
    Global(RefCell::new(heapless::Vec::new()));

fn number(key: &Entry<Key>) -> c_int {
    key.handle().0 as c_int
}

/// A key that was freed still names the attributes that have it.
fn find_key(family: Family, key: c_int) -> Result<Shared<Key>> {
    let key = Entry::<Key>::find_unpublished(Handle::new(key as usize)).ok_or(Key::UNKNOWN)?;
    require(key.family == family, Class::Keyval, "the key is for another kind of object")?;
    Ok(key.share())
}

fn get(owner: Owner, key: &Entry<Key>) -> Option<Value> {
    ALL.borrow()
        .iter()
        .find(|it| it.owner == owner && it.key.handle() == key.handle())
        .map(|it| it.value)
}

fn add(owner: Owner, key: Shared<Key>, value: Value) -> Result {
    let added = ALL.borrow_mut().push(Attribute { owner, key, value }).is_ok();
    require(added, Class::NoMem, "the attribute table is full; its setting is MOC_MPI_ATTRIBUTES")
}

/// If the callback fails, the attribute stays.
fn delete(owner: Owner, key: &Shared<Key>) -> Result {
    if let (Some(value), Some(delete)) = (get(owner, key), key.delete) {
        // SAFETY: the program gave the function for this.
        Error::from_callback(unsafe { delete(owner.handle, number(key), value, key.state) })?;
    }
    ALL.borrow_mut().retain(|it| it.owner != owner || it.key.handle() != key.handle());
    Ok(())
}

fn nth(owner: Owner, index: usize) -> Option<(Shared<Key>, Value)> {
    let all = ALL.borrow();
    all.iter()
        .filter(|it| it.owner == owner)
        .nth(index)
        .map(|it| (it.key.entry().share(), it.value))
}

fn last(owner: Owner) -> Option<Shared<Key>> {
    ALL.borrow().iter().rfind(|it| it.owner == owner).map(|it| it.key.entry().share())
}

fn delete_each(owner: Owner, is_forced: bool) -> Result {
    let result = core::iter::from_fn(|| last(owner)).try_for_each(|key| delete(owner, &key));
    if is_forced {
        ALL.borrow_mut().retain(|it| it.owner != owner);
    }
    result
}

fn copy_each(from: Owner, to: Owner) -> Result {
    for (key, value) in (0..).map_while(|index| nth(from, index)) {
        let Some(copy) = key.copy else { continue };
        let (mut copied, mut wanted) = (value, 1);
        if copy as usize != DUPLICATE {
            wanted = 0;
            // SAFETY: the program gave the function for this.
            Error::from_callback(unsafe {
                copy(from.handle, number(&key), key.state, value, &mut copied, &mut wanted)
            })?;
        }
        if wanted != 0 {
            add(to, key, copied)?;
        }
    }
    Ok(())
}

/// What the end and the duplication of an object call. Making a key sets it, so that a program
/// that makes none links neither these nor the tables.
struct Hooks {
    delete: fn(Owner, bool) -> Result,
    copy: fn(Owner, Owner) -> Result,
}

static HOOKS: Hook<&Hooks> = Hook::new();

/// Deletes an object's attributes, the newest first.
pub fn delete_all(owner: impl Into<Owner>) -> Result {
    HOOKS.get().map_or(Ok(()), |hooks| (hooks.delete)(owner.into(), false))
}

/// As [`delete_all`], for an object that goes whatever the callbacks say.
pub fn discard_all(owner: impl Into<Owner>) {
    let _ = HOOKS.get().map(|hooks| (hooks.delete)(owner.into(), true));
}

pub fn copy_all<T: Into<Owner>>(from: T, to: T) -> Result {
    HOOKS.get().map_or(Ok(()), |hooks| (hooks.copy)(from.into(), to.into()))
}

/// An object that can have attributes.
trait Holder: Sized {
    const FAMILY: Family;

    /// Runs the body of a call on a valid object.
    fn call(name: &'static str, object: Handle<Self>, body: impl FnOnce(Owner) -> Result) -> c_int;

    /// The value of one of the standard's own keys.
    fn predefined(_object: Handle<Self>, _key: c_int) -> Option<Value> {
        None
    }
}

impl Holder for Comm {
    const FAMILY: Family = Family::Comm;

    fn call(name: &'static str, comm: Handle<Self>, body: impl FnOnce(Owner) -> Result) -> c_int {
        call_on(name, comm, |_| body(comm.into()))
    }

    /// `MPI_TAG_UB`, `MPI_IO`, `MPI_HOST`, `MPI_WTIME_IS_GLOBAL`, `MPI_APPNUM`, `MPI_LASTUSEDCODE` or
    /// `MPI_UNIVERSE_SIZE`.
    fn predefined(_: Handle<Self>, key: c_int) -> Option<Value> {
        static VALUES: Global<[Cell<c_int>; 7]> = Global([const { Cell::new(0) }; 7]);
        let index = key.wrapping_sub(501) as usize;
        let (place, size) = (VALUES.get(index)?, comm::kernel().ok()?.hal().ranks() as c_int);
        let command = crate::universe::COMMAND_NUMBER.get();
        place
            .set([c_int::MAX, ANY_SOURCE, PROC_NULL, 0, command, errors::last_code(), size][index]);
        Some(place.as_ptr().cast())
    }
}

impl Holder for Window {
    const FAMILY: Family = Family::Window;

    fn call(name: &'static str, win: Handle<Self>, body: impl FnOnce(Owner) -> Result) -> c_int {
        call_on_window(name, win, |_| body(win.into()))
    }

    /// `MPI_WIN_BASE`, `MPI_WIN_DISP_UNIT`, `MPI_WIN_SIZE`, `MPI_WIN_CREATE_FLAVOR` or `MPI_WIN_MODEL`.
    fn predefined(win: Handle<Self>, key: c_int) -> Option<Value> {
        static UNIFIED: c_int = 321;
        let window = Entry::find(win).ok()?;
        let values: [*const c_void; 5] = [
            window.base.cast(),
            (&raw const window.unit).cast(),
            (&raw const window.size).cast(),
            (&raw const window.flavour).cast(),
            (&raw const UNIFIED).cast(),
        ];
        values.get(key.wrapping_sub(601) as usize).map(|value| value.cast_mut())
    }
}

impl Holder for Datatype {
    const FAMILY: Family = Family::Datatype;

    fn call(name: &'static str, it: Handle<Self>, body: impl FnOnce(Owner) -> Result) -> c_int {
        call(name, || datatype::find(it).and_then(|_| body(it.into())))
    }
}

/// Defines the five calls for one kind of object, under the names given.
macro_rules! calls {
    ($holder:ty: $create:ident, $free:ident, $set:ident, $get:ident, $delete:ident) => {
        calls!($create = create_key::<$holder>(
            copy: Option<Copier>, delete: Option<Deleter>, key: Ptr<c_int>, state: Value
        ));
        calls!($free = free_key::<$holder>(key: Ptr<c_int>));
        calls!($set = set::<$holder>(object: Handle<$holder>, key: c_int, value: Value));
        calls!($get = look_up::<$holder>(
            object: Handle<$holder>, key: c_int, value: Ptr<Value>, flag: Ptr<c_int>
        ));
        calls!($delete = remove::<$holder>(object: Handle<$holder>, key: c_int));
    };
    ($name:ident = $body:ident::<$holder:ty>($($argument:ident: $type:ty),*)) => {
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        extern "C" fn $name($($argument: $type),*) -> c_int {
            $body::<$holder>(stringify!($name), $($argument),*)
        }
    };
}

calls!(Comm: MPI_Comm_create_keyval, MPI_Comm_free_keyval,
    MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr);
// The names of MPI 1.
calls!(Comm: MPI_Keyval_create, MPI_Keyval_free, MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete);
calls!(Datatype: MPI_Type_create_keyval, MPI_Type_free_keyval,
    MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr);
calls!(Window: MPI_Win_create_keyval, MPI_Win_free_keyval,
    MPI_Win_set_attr, MPI_Win_get_attr, MPI_Win_delete_attr);

fn create_key<T: Holder>(
    name: &'static str,
    copy: Option<Copier>,
    delete: Option<Deleter>,
    key: Ptr<c_int>,
    state: Value,
) -> c_int {
    call(name, || {
        HOOKS.set(Some(&Hooks { delete: delete_each, copy: copy_each }));
        let made = Key { family: T::FAMILY, copy, delete, state };
        key.cell()?.set(Shared::new(made)?.publish().0 as c_int);
        Ok(())
    })
}

fn free_key<T: Holder>(name: &'static str, key: Ptr<c_int>) -> c_int {
    call(name, || {
        find_key(T::FAMILY, key.cell()?.get())?.entry().withdraw();
        key.set(0)
    })
}

fn set<T: Holder>(name: &'static str, object: Handle<T>, key: c_int, value: Value) -> c_int {
    T::call(name, object, |owner| {
        let key = find_key(T::FAMILY, key)?;
        delete(owner, &key)?;
        add(owner, key, value)
    })
}

fn look_up<T: Holder>(
    name: &'static str,
    object: Handle<T>,
    key: c_int,
    value: Ptr<Value>,
    flag: Ptr<c_int>,
) -> c_int {
    T::call(name, object, |owner| {
        let found = match T::predefined(object, key) {
            None => get(owner, find_key(T::FAMILY, key)?.entry()),
            found => found,
        };
        flag.set(found.is_some().into())?;
        found.map_or(Ok(()), |found| value.set(found))
    })
}

fn remove<T: Holder>(name: &'static str, object: Handle<T>, key: c_int) -> c_int {
    T::call(name, object, |owner| delete(owner, &find_key(T::FAMILY, key)?))
}
