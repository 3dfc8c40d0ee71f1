//! How this core gets at some memory of a window's member.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use moc_kernel::Rank;
use moc_kernel::raw::{Place, Remote};

use crate::error::{Class, Error, Result};
use crate::port::Kernel;

const ENGINE_FAILED: Error = Error::Call(Class::Other, "a DMA transfer to a window's lock failed");

#[derive(Clone, Copy)]
pub enum Reach {
    Cpu(*mut u8),
    Engine(Remote),
    /// Only its owner can.
    Orders,
}

impl Reach {
    #[inline(always)]
    pub fn offset(self, bytes: usize) -> Self {
        match self {
            Self::Cpu(start) => Self::Cpu(start.wrapping_add(bytes)),
            Self::Engine(start) => Self::Engine(start.offset(bytes)),
            Self::Orders => Self::Orders,
        }
    }

    #[inline(always)]
    pub fn pointer(self) -> Option<*mut u8> {
        if let Self::Cpu(start) = self { Some(start) } else { None }
    }

    /// # Safety
    ///
    /// It is an aligned word of a live window's queue.
    #[inline(always)]
    pub unsafe fn load(self, kernel: &Kernel) -> Result<u32> {
        // SAFETY: such a word is valid, and is only ever accessed whole.
        unsafe {
            match self {
                Self::Cpu(word) => Ok(AtomicU32::from_ptr(word.cast()).load(Relaxed)),
                Self::Engine(word) => word.load(kernel).ok_or(ENGINE_FAILED),
                Self::Orders => Err(ENGINE_FAILED),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn store(self, kernel: &Kernel, value: u32) -> Result {
        // SAFETY: as there, and a queue is reached only by an engine that moves single words.
        unsafe {
            match self {
                Self::Cpu(word) => AtomicU32::from_ptr(word.cast()).store(value, Relaxed),
                Self::Engine(word) => word.store(kernel, value).ok_or(ENGINE_FAILED)?,
                Self::Orders => return Err(ENGINE_FAILED),
            }
        }
        Ok(())
    }
}

/// Some bytes of a rank, as it describes them to the others.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    pub len: u64,
    /// One more than the number of their region, or 0 if no peer may use them.
    region: u64,
    offset: u64,
}

// SAFETY: it is three integers of one width.
unsafe impl Zeroable for Location {}
// SAFETY: as above.
unsafe impl Pod for Location {}

impl Location {
    pub fn of(kernel: &Kernel, start: *mut u8, len: usize) -> Self {
        let place = Place::of(kernel.hal(), start.expose_provenance(), len);
        let (region, offset) = place.map_or((0, 0), |it| (u64::from(it.region) + 1, it.offset));
        Self { len: len as u64, region, offset: offset as u64 }
    }

    /// The way to them, if they are those of `core`, another rank of the chip.
    pub fn reach(self, kernel: &Kernel, core: Rank) -> Reach {
        let remote = || {
            let region = self.region.checked_sub(1)?.try_into().ok()?;
            let place = Place { region, offset: self.offset.try_into().ok()? };
            Remote::new(kernel.hal(), core, place, self.len.try_into().ok()?)
        };
        remote().map_or(Reach::Orders, |remote| {
            remote.pointer(kernel.hal()).map_or(Reach::Engine(remote), Reach::Cpu)
        })
    }
}
