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
    ///
    /// Linux places the rings, so a layout that cannot work shows only in the link's calls, once
    /// Linux has done that.
    ///
    /// Linux needs `REMOTEPROC` and `RPMSG_VIRTIO`, with `RPMSG_CHAR` and `RPMSG_CTRL` for
    /// `/dev/rpmsgN` and `RPMSG_TTY` for `/dev/ttyRPMSGN`. Its drivers have limits of their own.
    /// `/dev/rpmsgN` can be open only once, a read takes one whole message and drops what does not
    /// fit, and reads give `EIO` after a stop. A write to the tty fails with `ENOMEM` when the ring
    /// is full. A tty that is open across a stop comes back under the next number.
    ///
    /// # STM32MP1
    ///
    /// This is for the Cortex-M4 of an STM32MP15, whose target is `thumbv7em-none-eabihf`. Linux
    /// needs `STM32_RPROC` and `STM32_IPCC`, which Debian's armhf kernel has.
    ///
    /// **Device tree.** That of ST's Discovery kits needs no change. For another board, copy its
    /// `reserved-memory`, `&ipcc` and `&m4_rproc` from `stm32mp15xx-dkx.dtsi`.
    ///
    /// | node | Linux's address | the M4's | size | use |
    /// |---|---|---|--:|---|
    /// | `retram` | `0x3800_0000` | `0` | 64 KiB | the vector table |
    /// | `mcuram2` | `0x1000_0000` | the same | 256 KiB | code, data and the resource table |
    /// | `vdev0vring0`, `vdev0vring1` | `0x1004_0000`, `0x1004_1000` | the same | 4 KiB each | the rings |
    /// | `vdev0buffer` | `0x1004_2000` | the same | 16 KiB | 16 buffers each way |
    ///
    /// So the link's memory is `Memory::new(0x1004_0000, 0x6000)`, and `Rings::new(16)` is the most
    /// that fits.
    ///
    /// **Linker script.** This `memory.x` for `cortex-m-rt` leaves only the vector table at address
    /// 0.
    ///
    /// ```text
    /// MEMORY {
    ///   FLASH : ORIGIN = 0x00000000, LENGTH = 0x10020000
    ///   TABLE : ORIGIN = 0x10020000, LENGTH = 1K
    ///   RAM   : ORIGIN = 0x10020400, LENGTH = 127K
    /// }
    /// _stext = 0x10000000;
    /// SECTIONS { .resource_table : { KEEP(*(.resource_table)) } > TABLE } INSERT AFTER .rodata;
    /// ```
    ///
    /// **Doorbell.** The mailbox is the IPCC at `0x4c00_1000`, for which the M4 is processor 2.
    /// Counted from 0, its channels 0 and 1 are the kicks of ring 0 and ring 1. Linux asks on
    /// channel 2 before it stops the core, and on channel 3 before it detaches.
    ///
    /// | when | what the firmware does, for channel `n` |
    /// |---|---|
    /// | at its start | Enable the IPCC's clock. Set bits 0 and 16 of `C2CR` (`+0x10`). In `C2MR` (`+0x14`), clear bits 0 to 3 and set bits 16 to 21. |
    /// | to kick | If bit `n` of `C2TOC1SR` (`+0x1c`) is clear, write bit `16 + n` to `C2SCR` (`+0x18`). Otherwise clear bit `16 + n` of `C2MR`, since Linux may have looked at the ring already. |
    /// | in interrupt 104, "channel free" | For each such channel that is now free, set that bit of `C2MR` again, and kick. |
    /// | in interrupt 103, "channel occupied" | Read `C1TOC2SR` (`+0x0c`), write the bits that are set to `C2SCR`, and then call `WAKERS.wake()`. |
    ///
    /// Clearing channel 2 tells Linux that it may stop the core, so first make safe whatever the
    /// firmware drives. Linux waits for at most 500 ms.
    ///
    /// **Attaching.** U-Boot's `rproc load` and `rproc start` leave the core's state and the
    /// table's address in the backup registers where Linux looks for them. The same ELF file
    /// serves.
    ///
    /// # i.MX 8M
    ///
    /// This is for the Cortex-M4 of an i.MX 8M Mini, whose target is also `thumbv7em-none-eabihf`.
    /// Linux needs `IMX_REMOTEPROC` and `IMX_MBOX`, which Debian's kernels lack.
    ///
    /// **Device tree.** Linux 6.1 has no node for the core, and NXP's kernel has one in
    /// `imx8mm-evk-rpmsg.dts`. Both cores see these regions of `reserved-memory` at the same
    /// addresses. Each is `no-map`, and the driver goes by their names.
    ///
    /// | node | address | size | use |
    /// |---|---|--:|---|
    /// | `vdev0vring0`, `vdev0vring1` | `0xb800_0000`, `0xb800_8000` | 32 KiB each | the rings |
    /// | `rsc-table` | `0xb80f_f000` | 4 KiB | the resource table |
    /// | `vdevbuffer`, a `shared-dma-pool` | `0xb840_0000` | 1 MiB | the buffers |
    ///
    /// ```text
    /// imx8mm-cm4 {
    ///     compatible = "fsl,imx8mm-cm4";
    ///     clocks = <&clk IMX8MM_CLK_M4_DIV>;
    ///     syscon = <&src>;
    ///     mbox-names = "tx", "rx", "rxdb";
    ///     mboxes = <&mu 0 1>, <&mu 1 1>, <&mu 3 1>;
    ///     /* The buffers have to be first. */
    ///     memory-region = <&vdevbuffer>, <&vdev0vring0>, <&vdev0vring1>, <&rsc_table>;
    /// };
    /// ```
    ///
    /// The rings and the buffers lie apart, so the layout names each. Up to `Rings::new(256)` fits.
    ///
    /// ```
    /// # use moc_rpmsg::{Layout, Memory, ResourceTable, Rings};
    /// # static TABLE: ResourceTable = ResourceTable::new(Rings::new(256));
    /// // SAFETY: the device tree reserves both for the link, and they are not cached.
    /// let rings = unsafe { Memory::new(0xb800_0000, 0x1_0000) };
    /// let buffers = unsafe { Memory::new(0xb840_0000, 0x10_0000) };
    /// let layout = Layout::linux(&TABLE, buffers).with_rings_in(rings);
    /// ```
    ///
    /// These regions are in DDR memory. Keep them and the table out of the core's data cache, or
    /// write a port that maintains it.
    ///
    /// **Linker script.** Code and data go in the core's two tightly coupled memories. Where there
    /// is a node `rsc-table`, Linux uses the table there and not the one in the image, so link the
    /// section at that very address.
    ///
    /// ```text
    /// MEMORY {
    ///   FLASH : ORIGIN = 0x1ffe0000, LENGTH = 128K
    ///   RAM   : ORIGIN = 0x20000000, LENGTH = 128K
    ///   TABLE : ORIGIN = 0xb80ff000, LENGTH = 1K
    /// }
    /// SECTIONS { .resource_table : { KEEP(*(.resource_table)) } > TABLE } INSERT AFTER .rodata;
    /// ```
    ///
    /// For the Cortex-M7 of a Nano or a Plus, `FLASH` starts at 0, and the node is `fsl,imx8mn-cm7`
    /// or `fsl,imx8mp-cm7`. Take the regions and the interrupt's number from that chip's own files.
    ///
    /// **Doorbell.** The mailbox is the messaging unit, whose side B is at `0x30ab_0000`. Both
    /// rings use its channel 1, and a kick is a word that holds the ring's number shifted left by
    /// 16.
    ///
    /// | when | what the firmware does |
    /// |---|---|
    /// | at its start | Set bit 26 of `CR` (`+0x24`), which enables the interrupt for a word received. |
    /// | to kick | If bit 22 of `SR` (`+0x20`) is set, write the word to `TR1` (`+0x04`). Otherwise do nothing: Linux has yet to read the last word, and then looks at both rings. |
    /// | in interrupt 97 | If bit 26 of `SR` is set, read `RR1` (`+0x14`). Then call `WAKERS.wake()`. Linux waits up to 100 ms for each word to be read. |
    ///
    /// **Attaching.** U-Boot's `bootaux` starts the core, and Linux then takes the table from
    /// `rsc-table`. Give `bootaux` the ELF file, so that the table is loaded there too. A raw
    /// binary cannot hold a section that far away. For one, link the table with the code, call
    /// `TABLE.copy_to` once at power-on, and give `Layout::linux` the `Memory` of `rsc-table`. This
    /// driver cannot detach in Linux 6.1, and reports no crashes.
    ///
    /// # Sources
    ///
    /// The addresses, registers and behaviour of the drivers above come from these files.
    ///
    /// | source | STM32MP1 | i.MX 8M |
    /// |---|---|---|
    /// | Linux 6.1 | `stm32mp151.dtsi`, `stm32mp15xx-dkx.dtsi`, `stm32_rproc.c`, `stm32-ipcc.c` | `imx8mm.dtsi`, `fsl,imx-rproc.yaml`, `imx_rproc.c`, `imx-mailbox.c`, `remoteproc_virtio.c` |
    /// | NXP's Linux, and RPMsg-Lite | | `imx8mm-evk-rpmsg.dts`, `imx8mm_m4/rpmsg_platform.c` |
    /// | Zephyr, for the Cortex-M's side | `stm32mp157.dtsi`, `ipm_stm32_ipcc.c` | `nxp_imx8m_m4.dtsi` |
    /// | U-Boot | `stm32_copro.c` | `imx_bootaux.c` |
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
