//! The resource table, by which firmware tells its host what it needs.

use core::cell::UnsafeCell;

use moc_hal::Hal;

use crate::memory::Memory;
use crate::name::{encode, is_valid};
#[cfg(target_pointer_width = "32")]
use crate::trace::Trace;

/// The STM32MP1's driver takes a running core's table to be this long, and rewrites all of it.
const BYTES: usize = 1024;
const MOST_ENTRIES: usize = 12;

pub(crate) const VERSION: u32 = 1;
/// Where a table has the number of its entries, and their offsets.
pub(crate) const COUNT: usize = 4;
pub(crate) const OFFSETS: usize = 16;

const CARVEOUT: u32 = 0;
const DEVICE_MEMORY: u32 = 1;
const TRACE: u32 = 2;
pub(crate) const VIRTIO_DEVICE: u32 = 3;

/// The number of RPMsg among virtio's devices.
pub(crate) const RPMSG: u32 = 7;
pub(crate) const NAME_SERVICE: u32 = 1;
/// In place of an address that the host is to choose.
pub(crate) const HOST_CHOOSES: u32 = u32::MAX;

/// The two rings of a [`ResourceTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rings {
    buffers: u32,
    align: u32,
    addresses: [u32; 2],
}

impl Rings {
    /// Rings for so many `buffers` each way, wherever the host puts them, and aligned to 64 bytes.
    ///
    /// # Panics
    ///
    /// Unless that is a power of two up to 256. In a `static`, this fails the build.
    pub const fn new(buffers: u32) -> Self {
        assert!(buffers.is_power_of_two() && buffers <= 256, "buffers: a power of two up to 256");
        Self { buffers, align: 64, addresses: [HOST_CHOOSES; 2] }
    }

    /// Fixes the rings' addresses, as this core sees them. Ring 0 carries messages to the host.
    #[must_use]
    pub const fn at(self, ring0: u32, ring1: u32) -> Self {
        Self { addresses: [ring0, ring1], ..self }
    }

    /// Sets the alignment of the part of a ring that the device writes. It must cover any cache line.
    ///
    /// # Panics
    ///
    /// Unless that is a power of two from 4. In a `static`, this fails the build.
    #[must_use]
    pub const fn aligned_to(self, bytes: u32) -> Self {
        assert!(bytes.is_power_of_two() && bytes >= 4, "alignment: a power of two from 4");
        Self { align: bytes, ..self }
    }
}

/// Only the linker knows the address of a `static`, so a constant has to keep it as a pointer.
#[derive(Clone, Copy)]
union Field {
    number: u32,
    #[cfg(target_pointer_width = "32")]
    pointer: *const u8,
}

/// A resource table with one RPMsg device, which has the name service. It takes 1 KiB.
///
/// The host writes to it, so the linker script must put its section in RAM that the host loads, and
/// that the start-up code leaves alone. A core that resets itself then finds the link as it was.
///
/// ```
/// use moc_rpmsg::{ResourceTable, Rings};
///
/// #[cfg_attr(target_os = "none", unsafe(link_section = ".resource_table"))]
/// #[used]
/// static TABLE: ResourceTable = ResourceTable::new(Rings::new(16));
/// ```
///
/// Each method that adds an entry panics if there are 12 already, or if a name is not 1 to 31 bytes long.
/// In a `static`, that fails the build.
#[repr(C, align(128))]
pub struct ResourceTable(UnsafeCell<[Field; BYTES / 4]>);

// SAFETY: through a shared reference the table is only loaded and stored by volatile words, as memory that
// another core writes.
unsafe impl Sync for ResourceTable {}

/// Where each entry is, in words. The device comes first, and has 17.
pub(crate) const DEVICE: usize = OFFSETS / 4 + MOST_ENTRIES + 1;
const ENTRIES: usize = DEVICE + 17;
const ENTRY: usize = 14;

const fn fill(fields: &mut [Field], mut at: usize, mut numbers: &[u32]) {
    while let [number, rest @ ..] = numbers {
        fields[at] = Field { number: *number };
        (at, numbers) = (at + 1, rest);
    }
}

impl ResourceTable {
    /// The table of a device with these `rings`.
    pub const fn new(rings: Rings) -> Self {
        let Rings { buffers, align, addresses: [ring0, ring1] } = rings;
        let mut fields = [Field { number: 0 }; BYTES / 4];
        fill(&mut fields, 0, &[VERSION, 1, 0, 0, 4 * DEVICE as u32]);
        // The last word is a status of 0, and the number of rings.
        // OpenAMP ignores a ring's kicks if the device has the same number, so that is 2.
        fill(&mut fields, DEVICE, &[VIRTIO_DEVICE, RPMSG, 2, NAME_SERVICE, 0, 0, 2 << 8]);
        fill(&mut fields, DEVICE + 7, &[ring0, align, buffers, 0, 0, ring1, align, buffers, 1, 0]);
        Self(UnsafeCell::new(fields))
    }

    /// Adds an entry that begins with `kind` and `address`. The device stays last in the list, since
    /// Linux looks for its memory among the entries before it.
    const fn with(self, kind: u32, address: Field, rest: &[u32], name: &str) -> Self {
        assert!(is_valid(name), "a name has 1 to 31 bytes");
        let mut fields = self.0.into_inner();
        // SAFETY: the count is always written as a number.
        let count = unsafe { fields[COUNT / 4].number } as usize;
        assert!(count <= MOST_ENTRIES, "a table has at most 12 entries beside its device");
        let at = ENTRIES + (count - 1) * ENTRY;
        fill(&mut fields, COUNT / 4, &[count as u32 + 1]);
        fill(&mut fields, OFFSETS / 4 + count - 1, &[4 * at as u32, 4 * DEVICE as u32]);
        fill(&mut fields, at, &[kind]);
        fields[at + 1] = address;
        fill(&mut fields, at + 2, rest);
        fill(&mut fields, at + 2 + rest.len(), &encode(name));
        Self(UnsafeCell::new(fields))
    }

    /// Adds a trace buffer. Linux shows the first as `trace0` in debugfs.
    #[cfg(target_pointer_width = "32")]
    #[must_use]
    pub const fn trace<const N: usize>(self, trace: &'static Trace<N>) -> Self {
        self.with(TRACE, Field { pointer: trace.text() }, &[N as u32, 0], "trace")
    }

    /// Adds a trace buffer by its address, as a core with wider pointers has to.
    #[must_use]
    pub const fn trace_at(self, address: u32, len: u32) -> Self {
        self.with(TRACE, Field { number: address }, &[len, 0], "trace")
    }

    /// Asks the host for `len` bytes of its memory, which this core will have at `address`.
    #[must_use]
    pub const fn carveout(self, name: &str, address: u32, len: u32) -> Self {
        self.with(CARVEOUT, Field { number: address }, &[HOST_CHOOSES, len, 0, 0], name)
    }

    /// Asks the host to have this core's IOMMU map `len` bytes at `address` to those at `physical`.
    #[must_use]
    pub const fn device_memory(self, name: &str, address: u32, physical: u32, len: u32) -> Self {
        self.with(DEVICE_MEMORY, Field { number: address }, &[physical, len, 0, 0], name)
    }

    /// Writes the table to `place`, for a host that looks for it there and does not load it. Call it only
    /// before the host has attached, since it undoes what the host has written. A `place` of less than
    /// 1 KiB gets as much as fits.
    pub fn copy_to(&self, hal: &impl Hal, place: &Memory) {
        let Some(place) = place.span.words() else { return };
        // The version goes last, since it makes the table valid.
        for index in (0..BYTES / 4).rev() {
            // SAFETY: that is a field of the table, and any field is a number once it is linked.
            let number = unsafe { self.0.get().cast::<u32>().add(index).read_volatile() };
            hal.fence(moc_hal::Fence::Release);
            place.store(hal, 4 * index, number);
        }
    }
}

impl From<&'static ResourceTable> for Memory {
    fn from(table: &'static ResourceTable) -> Self {
        // SAFETY: the table lasts, is whole lines, and is never borrowed but through its cell. Links that
        // share it could only confuse each other, since they check all that they load.
        unsafe { Self::new(table.0.get().expose_provenance(), BYTES) }
    }
}

impl core::fmt::Debug for ResourceTable {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("ResourceTable").finish_non_exhaustive()
    }
}
