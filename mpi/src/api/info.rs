//! The calls on info objects. They also work before `MPI_Init` and after `MPI_Finalize`.

use core::ffi::{c_char, c_int};
use core::fmt::Write;

use crate::call::{call, call_on};
use crate::comm::{self, Comm};
use crate::error::{Class, Error, Result, require};
use crate::ffi::Ptr;
use crate::info::{Info, Pairs, Text};
use crate::table::{Entry, Handle, Shared};

const NULL: Handle<Info> = Handle::new(0x130);
const ENVIRONMENT: Handle<Info> = Handle::new(0x131);

/// `MPI_MAX_INFO_KEY`, less the closing zero.
const LONGEST_KEY: usize = 255;
/// `MPI_MAX_INFO_VAL`. Every call that gives a value is told how much room there is.
const LONGEST_VALUE: usize = 1024;

type New = Ptr<Handle<Info>>;
type Word = Ptr<c_char>;

/// Shows `reader` what an info object holds.
fn read(info: Handle<Info>, reader: impl FnOnce(Pairs<'_>) -> Result) -> Result {
    let (mut environment, text) = (heapless::String::<16>::new(), writable(info));
    let text = if info == ENVIRONMENT { None } else { Some(text?.0.borrow()) };
    if let (None, Ok(world)) = (&text, comm::find(comm::WORLD)) {
        // A size has at most two digits.
        let _ = write!(environment, "maxprocs\0{}\0", world.sides.local.len());
    }
    reader(text.as_ref().map_or(Pairs(environment.as_bytes()), |text| text.pairs()))
}

fn writable(info: Handle<Info>) -> Result<&'static Entry<Info>> {
    require(info != ENVIRONMENT, Class::Info, "MPI_INFO_ENV cannot be changed or freed")?;
    Entry::find(info)
}

/// Checks an argument whose hints are of no use here.
pub fn ignore(hints: Handle<Info>) -> Result {
    if hints == NULL || hints == ENVIRONMENT { Ok(()) } else { Entry::find(hints).map(drop) }
}

/// Shows `reader` the hints of an argument that may be `MPI_INFO_NULL`. It must not wait.
pub fn with_hints<R>(hints: Handle<Info>, reader: impl FnOnce(Pairs<'_>) -> R) -> Result<R> {
    if hints == NULL || hints == ENVIRONMENT {
        return Ok(reader(Pairs::NONE));
    }
    Ok(reader(Entry::find(hints)?.0.borrow().pairs()))
}

pub fn publish(text: Text, new: New) -> Result {
    new.cell()?.set(Shared::new(Info(text.into()))?.publish());
    Ok(())
}

fn key_of<'call>(key: Word) -> Result<&'call [u8]> {
    let key = key.text().ok().filter(|key| (1..=LONGEST_KEY).contains(&key.len()));
    key.ok_or(Error::Call(Class::InfoKey, "an info key has 1 to 255 bytes"))
}

/// Sets `flag`, and shows `found` the key's value if it has one.
fn look_up(
    info: Handle<Info>,
    key: Word,
    flag: Ptr<c_int>,
    found: &dyn Fn(&[u8]) -> Result,
) -> Result {
    read(info, |pairs| {
        let value = pairs.get(key_of(key)?);
        flag.set(value.is_some().into())?;
        value.map_or(Ok(()), found)
    })
}

fn room(len: c_int) -> Result<usize> {
    usize::try_from(len).map_err(|_| Error::Call(Class::Arg, "the value's length is negative"))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_create(new: New) -> c_int {
    call("MPI_Info_create", || publish(Text::default(), new))
}

/// A value that would be too long is left out.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_create_env(count: c_int, words: Ptr<Word>, new: New) -> c_int {
    call("MPI_Info_create_env", || {
        require(count >= 0, Class::Arg, "argc is negative")?;
        let words = words.cells(if words.is_null() { 0 } else { count as usize })?;
        let (command, arguments) = words.split_at(words.len().min(1));
        let mut text = Text::default();
        for (key, words) in [("command", command), ("argv", arguments)] {
            let mut line = Text::default();
            for (index, word) in words.iter().enumerate() {
                let space = if index == 0 { "" } else { " " };
                line = Text::join(&[line.pairs().0, space.as_bytes(), word.get().text()?])?;
            }
            if (1..=LONGEST_VALUE).contains(&line.pairs().0.len()) {
                text.set(key.as_bytes(), line.pairs().0)?;
            }
        }
        publish(text, new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_dup(info: Handle<Info>, new: New) -> c_int {
    call("MPI_Info_dup", || read(info, |pairs| publish(Text::join(&[pairs.0])?, new)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_free(info: New) -> c_int {
    call("MPI_Info_free", || {
        writable(info.cell()?.get())?.withdraw();
        info.set(NULL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_set(info: Handle<Info>, key: Word, value: Word) -> c_int {
    call("MPI_Info_set", || {
        let (info, key) = (writable(info)?, key_of(key)?);
        let value = value.text().ok().filter(|value| value.len() <= LONGEST_VALUE);
        let bad = Error::Call(Class::InfoValue, "the value is null, or has more than 1024 bytes");
        info.0.borrow_mut().set(key, value.ok_or(bad)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_delete(info: Handle<Info>, key: Word) -> c_int {
    call("MPI_Info_delete", || writable(info)?.0.borrow_mut().delete(key_of(key)?))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_get(
    info: Handle<Info>,
    key: Word,
    most: c_int,
    value: Word,
    flag: Ptr<c_int>,
) -> c_int {
    call("MPI_Info_get", || {
        let most = room(most)?;
        look_up(info, key, flag, &|text| value.write_text(&text[..text.len().min(most)]))
    })
}

/// Unlike that of `MPI_Info_get`, this length counts the closing zero.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_get_string(
    info: Handle<Info>,
    key: Word,
    len: Ptr<c_int>,
    value: Word,
    flag: Ptr<c_int>,
) -> c_int {
    call("MPI_Info_get_string", || {
        let most = room(len.cell()?.get())?.checked_sub(1);
        look_up(info, key, flag, &|text| {
            most.map_or(Ok(()), |most| value.write_text(&text[..text.len().min(most)]))?;
            len.set(text.len() as c_int + 1)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_get_valuelen(
    info: Handle<Info>,
    key: Word,
    len: Ptr<c_int>,
    flag: Ptr<c_int>,
) -> c_int {
    call("MPI_Info_get_valuelen", || look_up(info, key, flag, &|text| len.set(text.len() as c_int)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_get_nkeys(info: Handle<Info>, count: Ptr<c_int>) -> c_int {
    call("MPI_Info_get_nkeys", || read(info, |pairs| count.set(pairs.iter().count() as c_int)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Info_get_nthkey(info: Handle<Info>, index: c_int, key: Word) -> c_int {
    let absent = Error::Call(Class::Arg, "the info object has no key of that number");
    call("MPI_Info_get_nthkey", || {
        read(info, |pairs| key.write_text(pairs.iter().nth(index as usize).ok_or(absent)?.0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_set_info(comm: Handle<Comm>, hints: Handle<Info>) -> c_int {
    call_on("MPI_Comm_set_info", comm, |_| ignore(hints))
}

/// The standard asks for the hints that are in use, and none is.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_get_info(comm: Handle<Comm>, new: New) -> c_int {
    call_on("MPI_Comm_get_info", comm, |_| publish(Text::default(), new))
}

/// MOC knows of no part of a chip or a machine, so the object is empty.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_hw_resource_info(new: New) -> c_int {
    call("MPI_Get_hw_resource_info", || publish(Text::default(), new))
}
