//! Gives each rank of one program statics of its own, by swapping them at every switch.
//!
//! The simulator keeps its state on the heap and on the scheduler's stack, and the C library is
//! linked dynamically, so neither is among them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::slice;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

/// A multiple of every host's page size.
const PAGE: usize = 64 << 10;
/// Above this many bytes, mapping a rank's pages costs less than copying them.
const MOST_COPIED: usize = 256 << 10;

unsafe extern "C" {
    static mut __data_start: u8;
    static mut _end: u8;
}

/// Where the calling program's statics are.
pub(crate) fn own() -> Range<usize> {
    &raw mut __data_start as usize..&raw mut _end as usize
}

pub(crate) struct Statics {
    /// The bytes before and after `mapped`.
    copied: [Range<usize>; 2],
    mapped: Range<usize>,
    /// A copy of `mapped` for each rank.
    pages: File,
    pristine: Vec<u8>,
    /// The `copied` bytes of each rank.
    saved: Vec<[Vec<u8>; 2]>,
    present: Option<usize>,
}

/// # Safety
///
/// `range` lies in the statics, which nothing else uses while the result lives.
unsafe fn bytes<'a>(range: &Range<usize>) -> &'a mut [u8] {
    // SAFETY: the caller's range lies in the statics, which nothing else uses meanwhile.
    unsafe { slice::from_raw_parts_mut(range.start as *mut u8, range.len()) }
}

impl Statics {
    /// Takes the statics as they are now for what every boot starts with.
    ///
    /// # Safety
    ///
    /// `all` is what [`own`] gave in some program. The process has one thread, no static owns heap memory that its users would free, and
    /// nothing that outlives a call of [`switch_to`](Self::switch_to) keeps its state in one.
    pub unsafe fn capture(all: Range<usize>, ranks: usize) -> io::Result<Self> {
        let mapped = if all.len() > MOST_COPIED {
            all.start.next_multiple_of(PAGE)..all.end / PAGE * PAGE
        } else {
            all.end..all.end
        };
        let pages = File::from(memfd_create(c"statics", MemfdFlags::CLOEXEC)?);
        // SAFETY: the linker's symbols bound the statics.
        let pristine = unsafe { bytes(&all).to_vec() };
        pages.set_len((ranks * mapped.len()) as u64)?;
        let copied = [all.start..mapped.start, mapped.end..all.end];
        let saved = vec![copied.clone().map(|range| vec![0; range.len()]); ranks];
        Ok(Self { copied, mapped, pages, pristine, saved, present: None })
    }

    /// Puts the statics of `rank` in place: pristine ones if it is booting.
    pub fn switch_to(&mut self, rank: usize, is_booting: bool) -> io::Result<()> {
        let leaving = self.present.replace(rank);
        if leaving == Some(rank) && !is_booting {
            return Ok(());
        }
        let (origin, place) = (self.copied[0].start, rank * self.mapped.len());
        let pristine = |range: &Range<usize>| &self.pristine[range.start - origin..][..range.len()];
        for (part, range) in self.copied.iter().enumerate() {
            // SAFETY: `capture` was promised that only the ranks, all suspended, use the statics.
            let live = unsafe { bytes(range) };
            if let Some(leaving) = leaving {
                self.saved[leaving][part].copy_from_slice(live);
            }
            live.copy_from_slice(if is_booting {
                pristine(range)
            } else {
                &self.saved[rank][part]
            });
        }
        if self.mapped.is_empty() {
            return Ok(());
        }
        if is_booting {
            self.pages.write_all_at(pristine(&self.mapped), place as u64)?;
        }
        let (protection, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
        let (start, len, pages) = (self.mapped.start, self.mapped.len(), &self.pages);
        // SAFETY: as above; these are whole pages of statics.
        unsafe { mmap(start as _, len, protection, flags, pages, place as _) }?;
        Ok(())
    }
}
