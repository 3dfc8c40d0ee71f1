//! PMIx, as Open MPI's `mpiexec` has it, through the library that comes with the launcher.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use libloading::{Library, Symbol};

use super::store::{Joined, Store};
use crate::error::Result;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
const GLOBAL: u8 = 3;
const WILDCARD: u32 = u32::MAX - 1;

/// `pmix_proc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    space: [u8; 256],
    rank: u32,
}

/// `pmix_value_t`.
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    string: *const c_char,
    number: u32,
    flag: bool,
    whole: [u64; 3],
}

/// `pmix_info_t`.
#[repr(C)]
struct Directive {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

type Info = *const Directive;

struct Pmix {
    library: Library,
    own: Process,
}

fn check(call: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("got the error {status} from {call}")) }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| error.to_string())
}

pub(super) fn open() -> Result<Joined> {
    type Init = unsafe extern "C" fn(*mut Process, Info, usize) -> c_int;
    // SAFETY: the library's constructors may run in any process.
    let library = unsafe { Library::new("libpmix.so.2") }.map_err(|error| error.to_string())?;
    let mut own = Process { space: [0; 256], rank: 0 };
    let mut pmix = Pmix { library, own };
    // SAFETY: that is its type in `pmix.h`, and it writes only `own`.
    check("PMIx_Init", unsafe { pmix.function::<Init>("PMIx_Init")?(&mut own, ptr::null(), 0) })?;
    pmix.own = own;
    // SAFETY: a value of that kind holds a number.
    let number = |rank, key| pmix.fetch(rank, key, UINT32).map(|it| unsafe { it.number } as usize);
    let (ranks, program) =
        (number(WILDCARD, "pmix.job.size")?, number(own.rank, "pmix.appnum").ok());
    Ok(Joined { rank: own.rank as usize, ranks, program, store: Box::new(pmix) })
}

impl Pmix {
    /// # Safety
    ///
    /// `T` is the function's type.
    unsafe fn function<T>(&self, name: &str) -> Result<Symbol<'_, T>> {
        // SAFETY: the caller says that `T` is the function's type.
        unsafe { self.library.get(name.as_bytes()) }.map_err(|error| error.to_string())
    }

    /// Values are few and never freed, since the call for that differs between releases.
    fn fetch(&self, rank: u32, key: &str, kind: u16) -> Result<&Data> {
        type Get =
            unsafe extern "C" fn(&Process, *const c_char, Info, usize, *mut *mut Value) -> c_int;
        let (process, name, mut value) =
            (Process { rank, ..self.own }, c_string(key)?, ptr::null_mut());
        // SAFETY: that is its type in `pmix.h`, and what it gives is the caller's to keep.
        let value = unsafe {
            let get = self.function::<Get>("PMIx_Get")?;
            check("PMIx_Get", get(&process, name.as_ptr(), ptr::null(), 0, &mut value))?;
            value.as_ref().filter(|value| value.kind == kind)
        };
        value.map(|value| &value.data).ok_or_else(|| format!("got no {key} from PMIx"))
    }
}

impl Store for Pmix {
    fn put(&self, key: &str, value: &str) -> Result<()> {
        type Put = unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int;
        let (key, text, mut data) = (c_string(key)?, c_string(value)?, Data { whole: [0; 3] });
        data.string = text.as_ptr();
        let mut value = Value { kind: STRING, data };
        // SAFETY: that is its type in `pmix.h`, and it copies the key and the value.
        let status = unsafe { self.function::<Put>("PMIx_Put")?(GLOBAL, key.as_ptr(), &mut value) };
        check("PMIx_Put", status)
    }

    fn fence(&self) -> Result<()> {
        type Commit = unsafe extern "C" fn() -> c_int;
        type Fence = unsafe extern "C" fn(*const Process, usize, Info, usize) -> c_int;
        // Otherwise a machine may answer from what it has kept of a peer since the fence before.
        const COLLECT: &[u8] = b"pmix.collect";
        let value = Value { kind: BOOL, data: Data { whole: [0; 3] } };
        let mut collect = Directive { key: [0; 512], flags: 0, value };
        collect.key[..COLLECT.len()].copy_from_slice(COLLECT);
        collect.value.data.flag = true;
        // SAFETY: those are their types in `pmix.h`. A fence that names nobody is for the whole job.
        unsafe {
            check("PMIx_Commit", self.function::<Commit>("PMIx_Commit")?())?;
            let fence = self.function::<Fence>("PMIx_Fence")?;
            check("PMIx_Fence", fence(ptr::null(), 0, &collect, 1))
        }
    }

    fn get(&self, rank: usize, key: &str) -> Result<String> {
        let data = self.fetch(rank as u32, key, STRING)?;
        // SAFETY: a value of that kind holds a C string, and none that is put here is empty.
        Ok(unsafe { CStr::from_ptr(data.string) }.to_string_lossy().into_owned())
    }

    fn finish(&self) {
        type Finalize = unsafe extern "C" fn(Info, usize) -> c_int;
        // SAFETY: that is its type in `pmix.h`.
        let _ = unsafe { self.function::<Finalize>("PMIx_Finalize").map(|it| it(ptr::null(), 0)) };
    }

    fn abort(&self, status: u8) {
        type Abort = unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> c_int;
        // SAFETY: that is its type in `pmix.h`. It needs no message, and naming nobody means all.
        let _ = unsafe {
            let abort = self.function::<Abort>("PMIx_Abort");
            abort.map(|abort| abort(status.into(), ptr::null(), ptr::null(), 0))
        };
    }
}
