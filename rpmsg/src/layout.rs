//! Where each kind of peer keeps the rings and the buffers, and how it differs from the others.

use moc_hal::{Fence, Hal};

use crate::error::{Error, Flaw};
use crate::memory::{Memory, Span, Word, Words};
use crate::table::{self, HOST_CHOOSES};

/// The bytes of a buffer, with its header, unless a peer is built with another size.
const USUAL_BUFFER: usize = 512;
pub(crate) const MOST_BUFFERS: usize = 256;

/// An aligned address at which no ring fits.
const OUTSIDE: usize = usize::MAX << 8;

/// The bit of the status that says that the host has set up the rings.
pub(crate) const READY: u32 = 4;

/// The fields of a table's virtio device, and the bytes of each of the rings that follow them.
const OFFERED_FEATURES: usize = 12;
const TAKEN_FEATURES: usize = 16;
const STATUS: usize = 24;
const RINGS: usize = 28;
const RING: usize = 20;

bitflags::bitflags! {
    /// What sets a kind of peer apart.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Habits: u8 {
        /// The host does not kick when it has set up the rings.
        const STARTS_SILENTLY = 1;
        /// The peer does not kick when it gives a buffer back.
        const FREES_SILENTLY = 2;
        /// The host starts with all its sending buffers in ring 1's used part.
        const PREFILLS = 4;
        /// Nothing tells a live link from what an earlier run has left in memory.
        const LEAVES_NO_SIGN = 8;
        /// Empty messages bind an endpoint, and are not for the application.
        const GREETS = 16;
    }
}

/// The settings with which an RPMsg-Lite peer was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiteConfig {
    /// `RL_BUFFER_COUNT`.
    pub buffer_count: usize,
    /// `RL_BUFFER_PAYLOAD_SIZE`.
    pub payload_size: usize,
    /// `VRING_ALIGN`.
    pub vring_align: usize,
    /// `VRING_SIZE`, or `None` where the port works it out from the count.
    pub vring_size: Option<usize>,
}

impl LiteConfig {
    /// The defaults of most ports for microcontrollers, such as the LPC55S69 and the i.MX RT1170.
    pub const MCU: Self =
        Self { buffer_count: 2, payload_size: 496, vring_align: 0x10, vring_size: None };

    /// The defaults of most ports for application processors, such as the i.MX 8M.
    pub const IMX: Self = Self { vring_align: 0x1000, vring_size: Some(0x8000), ..Self::MCU };
}

/// The settings with which a Zephyr peer was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZephyrConfig {
    /// The devicetree's `zephyr,buffer-size`.
    pub buffer_size: usize,
    /// `CONFIG_IPC_SERVICE_STATIC_VRINGS_MEM_ALIGNMENT`.
    pub alignment: usize,
}

impl ZephyrConfig {
    /// Zephyr's defaults.
    pub const DEFAULT: Self = Self { buffer_size: USUAL_BUFFER, alignment: 4 };
}

/// One of the two rings, before it is checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub address: usize,
    pub count: usize,
    pub align: usize,
}

fn round_up(bytes: usize, align: usize) -> usize {
    bytes.wrapping_add(align).wrapping_sub(1) & align.wrapping_neg()
}

impl Ring {
    #[inline(always)]
    pub fn check(self) -> Result<(), Flaw> {
        if !self.count.is_power_of_two() || self.count > MOST_BUFFERS {
            return Err(Flaw::Count);
        }
        if self.align.is_power_of_two() { Ok(()) } else { Err(Flaw::Alignment) }
    }

    /// The offset of the part that the device writes, and the ring's length in whole words.
    #[inline(always)]
    pub fn used_and_len(self, habits: Habits) -> (usize, usize) {
        // RPMsg-Lite, the one that prefills, has no spare entry behind the available ones.
        let end = self.count.wrapping_mul(18).wrapping_add(if habits.contains(Habits::PREFILLS) {
            4
        } else {
            6
        });
        let used = round_up(self.address.wrapping_add(end), self.align).wrapping_sub(self.address);
        (used, used.wrapping_add(self.count.wrapping_mul(8)).wrapping_add(8))
    }
}

/// What a link needs to know of the shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub rings: [Ring; 2],
    /// The word that starts with the host's status byte.
    pub status: Option<Word>,
    /// Where a host puts its buffers, from the start of the memory.
    pub buffers: usize,
}

impl Plan {
    const NONE: Self =
        Self { rings: [Ring { address: 0, count: 0, align: 0 }; 2], status: None, buffers: 0 };
}

/// How a link's shared memory is laid out. Pick the one of the peer, by its name.
#[derive(Debug)]
pub struct Layout {
    pub(crate) memory: Memory,
    /// It may be a copy of `memory`.
    pub(crate) ring_memory: Memory,
    /// If there is a table, that has the plan.
    table: Words,
    plan: Plan,
    /// The bytes that the plan takes.
    needed: usize,
    pub(crate) buffer_size: usize,
    pub(crate) habits: Habits,
}

impl Layout {
    #[inline(always)]
    fn new(memory: Memory, plan: Plan, buffer_size: usize, habits: Habits) -> Self {
        let ring_memory = Memory { ..memory };
        Self { memory, ring_memory, table: Words::EMPTY, plan, needed: 0, buffer_size, habits }
    }

    /// For a device under Linux's remoteproc. `table` is the firmware's
    /// [`ResourceTable`](crate::ResourceTable), or the [`Memory`] where Linux keeps a copy of that. `memory` covers the
    /// device tree's `vdev0vring0`, `vdev0vring1` and `vdev0buffer`.
    #[inline]
    pub fn linux(table: impl Into<Memory>, memory: Memory) -> Self {
        let table = table.into().span.words().unwrap_or(Words::EMPTY);
        Self { table, ..Self::new(memory, Plan::NONE, USUAL_BUFFER, Habits::empty()) }
    }

    /// For either role beside OpenAMP, with the device's resource `table`. A host puts any ring that has
    /// no address at the start of `memory`, and the buffers at its end.
    #[inline]
    pub fn openamp(table: impl Into<Memory>, memory: Memory) -> Self {
        Self { habits: Habits::STARTS_SILENTLY, ..Self::linux(table, memory) }
    }

    /// For either role beside RPMsg-Lite, whose master is the host. `memory` is its `shmem_addr`.
    #[inline]
    pub fn rpmsg_lite(memory: Memory, config: LiteConfig) -> Self {
        let LiteConfig { buffer_count: count, vring_align: align, .. } = config;
        let part = |each: usize, more| round_up(each.wrapping_mul(count).wrapping_add(more), align);
        let size = part(16, 0).wrapping_add(part(2, 8)).wrapping_add(part(8, 14));
        let size = config.vring_size.unwrap_or(size);
        let ring = |at| Ring { address: memory.span.address().wrapping_add(at), count, align };
        let plan =
            Plan { rings: [ring(0), ring(size)], status: None, buffers: size.wrapping_mul(2) };
        let habits = Habits::FREES_SILENTLY | Habits::PREFILLS | Habits::LEAVES_NO_SIGN;
        let buffer_size = config.payload_size.saturating_add(16);
        let needed =
            round_up(buffer_size, 4).saturating_mul(count).saturating_add(size).saturating_mul(2);
        Self { needed, ..Self::new(memory, plan, buffer_size, habits) }
    }

    /// For either role beside Zephyr's `zephyr,ipc-openamp-static-vrings`. `memory` is the whole of its
    /// `memory-region`, since the length decides how many buffers there are.
    #[inline]
    pub fn zephyr(memory: Memory, config: ZephyrConfig) -> Self {
        let (align, start) = (config.alignment, memory.span.address());
        let pool = |count: usize| round_up(config.buffer_size.saturating_mul(count), align);
        let ring =
            |count| round_up(round_up(18 * count + 6, align).wrapping_add(8 * count + 6), align);
        // Zephyr wants more room than it uses.
        let needed = |count| {
            pool(count)
                .saturating_add(ring(count))
                .saturating_mul(2)
                .saturating_add(align)
                .saturating_add(4)
        };
        let counts = (1..10).map(|power| 1 << power);
        let count =
            counts.take_while(|&count| needed(count) <= memory.span.len()).last().unwrap_or(1);
        let buffers = round_up(start.wrapping_add(align), align);
        let ring1 = buffers.wrapping_add(pool(count).wrapping_mul(2));
        let plan = Plan {
            rings: [ring1.wrapping_add(ring(count)), ring1].map(|address| Ring {
                address,
                count,
                align,
            }),
            status: memory.span.words().and_then(|words| words.word(0)),
            buffers: buffers.wrapping_sub(start),
        };
        let habits = Habits::STARTS_SILENTLY | Habits::GREETS;
        Self { needed: needed(count), ..Self::new(memory, plan, config.buffer_size, habits) }
    }

    /// Says that a table's rings lie in `memory`, apart from the buffers.
    #[must_use]
    pub fn with_rings_in(self, memory: Memory) -> Self {
        Self { ring_memory: memory, ..self }
    }

    /// Says that the peer was built for buffers of so many `bytes`, with their header of 16, and not 512.
    /// It is for the layouts that have a table.
    #[must_use]
    pub fn with_buffer_size(self, bytes: usize) -> Self {
        Self { buffer_size: bytes, ..self }
    }

    /// Says that this device has been reset while its RPMsg-Lite master ran on. Without this, it waits
    /// for rings that are newly set up, since it cannot tell live ones from those of an earlier run.
    #[must_use]
    pub fn resuming(self) -> Self {
        Self { habits: self.habits - Habits::LEAVES_NO_SIGN, ..self }
    }

    /// Refuses a plan that does not fit. A table is checked when it is read.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.needed != 0 {
            self.plan.rings[0].check()?;
        }
        if self.needed > self.memory.span.len() {
            Err(Error::too_small(self.needed))
        } else {
            Ok(())
        }
    }

    /// The table's first RPMsg device, if it has two rings.
    fn device(&self, hal: &impl Hal) -> Option<Words> {
        let table = self.table;
        let count =
            if table.load(hal, 0) == table::VERSION { table.load(hal, table::COUNT) } else { 0 };
        hal.fence(Fence::Acquire);
        for index in 0..(count as usize).min(table.len() / 4) {
            let offset = table.load(hal, table::OFFSETS + 4 * index) as usize;
            if let Some(entry) = table.part(offset, RINGS + 2 * RING)
                && entry.load(hal, 0) == table::VIRTIO_DEVICE
                && entry.load(hal, 4) == table::RPMSG
                && entry.load(hal, STATUS) >> 8 & 0xff == 2
            {
                return Some(entry);
            }
        }
        None
    }

    #[inline(always)]
    fn ring_of(hal: &impl Hal, device: Words, index: usize) -> Ring {
        let field = |offset| device.load(hal, RINGS + index * RING + offset) as usize;
        Ring { address: field(0), align: field(4), count: field(8) }
    }

    /// Where this core has the ring that the peer has at `address`, or else an address outside the memory.
    #[inline(always)]
    fn translate(&self, address: usize) -> usize {
        self.ring_memory
            .translate(address as u32, (self.ring_memory.peer_address >> 32) as u32, 0)
            .map_or(OUTSIDE, Span::address)
    }

    /// The entry in a device's own table, which is always in the same place.
    #[inline(always)]
    fn own_entry(&self) -> Option<Words> {
        self.table.part(4 * table::DEVICE, RINGS + 2 * RING)
    }

    /// The word that starts with the status byte of a device's host.
    #[inline(always)]
    pub(crate) fn status(&self, hal: &impl Hal) -> Result<Option<Word>, Error> {
        match self.own_entry() {
            None => Ok(self.plan.status),
            // A host that keeps the table itself may not have written it yet.
            Some(entry) if entry.load(hal, 4) != table::RPMSG => Err(Error::Down),
            Some(entry) => Ok(entry.word(STATUS)),
        }
    }

    /// Where a device has ring `index`. A table says so once the host's status is [`READY`].
    #[inline(always)]
    pub(crate) fn ring(&self, hal: &impl Hal, index: usize, is_ready: bool) -> Result<Ring, Error> {
        let Some(entry) = self.own_entry() else { return Ok(self.plan.rings[index % 2]) };
        if !is_ready {
            return Err(Error::Down);
        }
        let mut ring = Self::ring_of(hal, entry, index % 2);
        // A table should have this core's addresses, but a host that knows of none writes its own.
        if self.ring_memory.span.at(ring.address, 1).is_none() {
            ring.address = self.translate(ring.address);
        }
        Ok(ring)
    }

    /// The plan that a host follows. It writes its choices to the table.
    pub(crate) fn for_host(&self, hal: &impl Hal) -> Result<Plan, Error> {
        if self.table.len() == 0 {
            return Ok(self.plan);
        }
        let device = self.device(hal).ok_or(Flaw::Table)?;
        device.store(hal, TAKEN_FEATURES, device.load(hal, OFFERED_FEATURES) & table::NAME_SERVICE);
        let mut rings = [0, 1].map(|index| Self::ring_of(hal, device, index));
        let (start, mut end) = (self.ring_memory.span.address(), self.ring_memory.span.address());
        for (index, ring) in rings.iter_mut().enumerate() {
            if ring.address as u32 == HOST_CHOOSES {
                ring.address = round_up(end, ring.align);
                let offset = ring.address.wrapping_sub(start) as u64;
                let address = u32::try_from(self.ring_memory.peer_address.wrapping_add(offset));
                device.store(hal, RINGS + index * RING, address.map_err(|_| Flaw::Ring)?);
            } else {
                ring.address = self.translate(ring.address);
            }
            end = ring.address.saturating_add(ring.used_and_len(self.habits).1);
        }
        let pool = rings[0].count.saturating_add(rings[1].count).saturating_mul(self.buffer_size);
        // Where the rings are in the way, this is past the room that there is, and says what is needed.
        let least = end.checked_sub(self.memory.span.address());
        let least = least.filter(|&least| least <= self.memory.span.len()).unwrap_or(0);
        let line = crate::memory::line_mask(hal) + 1;
        let buffers = self.memory.span.len().saturating_sub(pool) & line.wrapping_neg();
        Ok(Plan { rings, status: device.word(STATUS), buffers: buffers.max(round_up(least, line)) })
    }
}
