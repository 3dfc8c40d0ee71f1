//! Brings the different programs of a run into one process.
//!
//! Rank 0's program is the executable, and the others are shared objects, each with its own copy of
//! this crate. A program's `main` never returns, so each adds itself to a list and calls the next
//! one's. The last gets the whole list.

use std::ffi::{OsString, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, mem, ptr};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use moc_board::Needs;

use crate::core::Core;

/// Copies of this crate that one compiler has made from one folder lay their types out alike.
#[unsafe(no_mangle)]
static MOC_SIM_SOURCE: [u8; 4096] = {
    let (folder, mut text) = (env!("CARGO_MANIFEST_DIR").as_bytes(), [0; 4096]);
    text.split_at_mut(folder.len()).0.copy_from_slice(folder);
    text
};

/// The programs before this one.
#[unsafe(no_mangle)]
static MOC_SIM_EARLIER: AtomicPtr<Vec<Image>> = AtomicPtr::new(ptr::null_mut());

/// One program, which runs on each rank from its first up to the next program's first.
pub(crate) struct Image {
    pub first_rank: usize,
    pub statics: Range<usize>,
    pub needs: fn(usize) -> Needs,
    /// Tells the program's statics which core they belong to.
    pub enter: fn(Core),
    pub rank_main: fn() -> !,
}

/// The list that this program is to add itself to, and its first rank.
pub(crate) fn earlier() -> (Vec<Image>, usize) {
    let list = MOC_SIM_EARLIER.swap(ptr::null_mut(), Ordering::Relaxed);
    // SAFETY: `pass_on` has stored a box there, and it is taken once.
    let list = if list.is_null() { Vec::new() } else { *unsafe { Box::from_raw(list) } };
    let first_rank = next(&list).map_or(0, |(rank, _)| rank);
    (list, first_rank)
}

/// The first rank and the file of the program that follows `list`.
fn next(list: &[Image]) -> Option<(usize, OsString)> {
    let file = |rank| env::var_os(format!("MOC_SIM_FILE_{rank}"));
    let current = list.last()?.first_rank;
    let rank = (current + 1..=u8::MAX.into())
        .find(|&rank| file(rank).is_some() && file(rank) != file(current))?;
    Some((rank, file(rank)?))
}

/// Goes on in the next program. It returns if there is none, or with a rank and its complaint.
pub(crate) fn pass_on(list: Vec<Image>) -> Result<Vec<Image>, (usize, String)> {
    let Some((rank, file)) = next(&list) else { return Ok(list) };
    // SAFETY: the tool names a program that `moc-rt` has made, in which the symbols are what they
    // are here. Its types are used only once its source is known to be this one.
    unsafe {
        let program = Library::open(Some(file), RTLD_NOW | RTLD_LOCAL)
            .map(ManuallyDrop::new)
            .map_err(|cause| (rank, format!("cannot be loaded: {cause}")))?;
        let find = |name: &str| {
            program.get::<*mut c_void>(name.as_bytes()).map_or(ptr::null_mut(), |it| *it)
        };
        let [source, earlier, main] = ["MOC_SIM_SOURCE", "MOC_SIM_EARLIER", "main"].map(find);
        if source.cast::<[u8; 4096]>().as_ref() != Some(&MOC_SIM_SOURCE) {
            let cause = "depends on another copy of MOC than rank 0, and one simulator runs both";
            return Err((rank, cause.to_owned()));
        }
        let mut place: libc::Dl_info = mem::zeroed();
        if libc::dladdr(main, &mut place) == 0 || place.dli_fbase.addr() & 0xffff != 0 {
            return Err((rank, "cannot be loaded where it can log: that needs glibc 2.35".into()));
        }
        let earlier = &*earlier.cast::<AtomicPtr<Vec<Image>>>();
        earlier.store(Box::into_raw(Box::new(list)), Ordering::Relaxed);
        mem::transmute::<*mut c_void, extern "C" fn() -> !>(main)()
    }
}
