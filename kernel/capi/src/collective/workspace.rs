//! The library's one piece of spare memory. A call uses it only until it returns.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

use crate::error::{Class, Result, require};
use crate::ffi::Global;
use crate::settings::WORKSPACE;

/// No C type needs more.
pub const ALIGN: usize = 16;

#[repr(align(16))]
struct Bytes(UnsafeCell<MaybeUninit<[u8; WORKSPACE]>>);

#[cfg_attr(all(feature = "rt", target_os = "none"), unsafe(link_section = ".uninit.workspace"))]
static BYTES: Global<Bytes> = Global(Bytes(UnsafeCell::new(MaybeUninit::uninit())));

/// Its first `len` bytes.
#[inline(always)]
pub fn first(len: usize) -> Result<*mut u8> {
    require(
        len <= WORKSPACE,
        Class::NoMem,
        "the data is too large for the setting MOC_MPI_WORKSPACE",
    )?;
    Ok(BYTES.0.0.get().cast())
}
