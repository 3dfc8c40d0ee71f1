//! Two cores that take turns on one thread, over memory whose every access is checked.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal, Mask, NoDma, Reach, Region};
use moc_rpmsg::{
    Device, Endpoint, Error, Host, Layout, LiteConfig, Memory, ResourceTable, Rings, Transport,
    ZephyrConfig,
};

/// The addresses that descriptors have for the memory. Each core has it elsewhere.
pub const BUS: u64 = 0x1_5000_0000;
pub const TABLE: usize = 1024;
pub const TICKS_PER_SECOND: u64 = 1_000_000;

/// A peer's kind, with its settings.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A device that takes its host for Linux.
    Linux(Rings),
    OpenAmp(Rings),
    Lite(LiteConfig),
    Zephyr(ZephyrConfig, usize),
}

/// Every layout with `count` buffers each way, for cores whose cache lines have `line` bytes.
pub fn kinds(count: usize, line: usize) -> [Kind; 5] {
    let rings = Rings::new(count as u32).aligned_to(line.max(16) as u32);
    let lite = LiteConfig { buffer_count: count, vring_align: line.max(16), ..LiteConfig::MCU };
    [
        Kind::Linux(rings),
        Kind::OpenAmp(rings),
        Kind::Lite(lite),
        Kind::Lite(LiteConfig { buffer_count: count, ..LiteConfig::IMX }),
        Kind::Zephyr(
            ZephyrConfig { alignment: line, ..ZephyrConfig::DEFAULT },
            count * 1_100 + 512,
        ),
    ]
}

pub const FOUR: Kind = Kind::Linux(Rings::new(4));

impl Kind {
    /// The bytes that it needs for so many buffers, with a table in front.
    pub fn bytes(self, count: usize) -> usize {
        TABLE
            + match self {
                Self::Zephyr(_, len) => len,
                Self::Lite(LiteConfig { vring_size: Some(size), .. }) => 2 * size + count * 1_024,
                _ => count * 1_152 + 1_024,
            }
    }

    /// The layout in the `len` bytes that a core has at `base`.
    ///
    /// # Safety
    ///
    /// As for [`Memory::new`].
    pub unsafe fn at(self, base: usize, len: usize, is_host: bool) -> Layout {
        // SAFETY: the caller has given these bytes to one link.
        let (table, memory) =
            unsafe { (Memory::new(base, TABLE), Memory::new(base + TABLE, len - TABLE)) };
        // A table has addresses of 32 bits.
        let is_narrow = matches!(self, Self::Linux(_) | Self::OpenAmp(_));
        let memory = memory.seen_by_peer_at(if is_narrow { BUS & 0xffff_ffff } else { BUS });
        match self {
            Self::Linux(_) if !is_host => Layout::linux(table, memory),
            Self::Linux(_) | Self::OpenAmp(_) => Layout::openamp(table, memory),
            Self::Lite(config) => Layout::rpmsg_lite(memory, config),
            Self::Zephyr(config, _) => Layout::zephyr(memory, config),
        }
    }

    /// Writes the device's table, if it has one, as whoever loads it does.
    ///
    /// # Safety
    ///
    /// The port reaches the table at `base`.
    pub unsafe fn load(self, hal: &impl Hal, base: usize) {
        if let Self::Linux(rings) | Self::OpenAmp(rings) = self {
            // SAFETY: the caller has those bytes.
            ResourceTable::new(rings).copy_to(hal, &unsafe { Memory::new(base, TABLE) });
        }
    }
}

/// What the cores share.
pub struct Ram {
    pub words: Vec<Cell<u32>>,
    pub now: Cell<u64>,
    /// How often each core has been rung, and who waits for the next ring.
    pub rings: [Cell<u32>; 2],
    wakers: [RefCell<Vec<Waker>>; 2],
}

/// One of the cores. It fails the test if it would sleep for ever.
pub struct Core {
    ram: Rc<Ram>,
    rank: usize,
    pub line: Cell<usize>,
    /// After so many more stores it is as if reset, and its stores have no effect.
    pub stores_left: Cell<usize>,
    /// Whether the last of those overtakes all of its call's that no fence has put before it, so that they are lost.
    pub overtakes: Cell<bool>,
    /// Where those went, and what was there.
    unfenced: RefCell<Vec<(usize, u32)>>,
    pub loads: Cell<usize>,
    pub sleeps: Cell<usize>,
    /// What happens while it sleeps, as if on the other core.
    pub meanwhile: RefCell<Option<Box<dyn FnMut()>>>,
    /// What happens when it next lifts its mask, as if in an interrupt handler.
    pub interrupt: Cell<Option<Box<dyn FnOnce()>>>,
    pub unmasked_loads: Cell<usize>,
    /// The addresses of bytes that are only in its cache. It fails the test if they are dropped.
    pub dirty: RefCell<Vec<usize>>,
    is_masked: Cell<bool>,
    rings_seen: Cell<u32>,
}

impl Core {
    pub fn base(&self) -> usize {
        (1 + self.rank) * 0x1000_0000 - TABLE
    }

    fn word(&self, address: usize) -> &Cell<u32> {
        let offset = address.wrapping_sub(self.base());
        let word = self.ram.words.get(offset / 4).filter(|_| offset.is_multiple_of(4));
        word.unwrap_or_else(|| panic!("rank {} strayed to {address:#x}", self.rank))
    }

    /// These bytes of the shared memory.
    pub fn memory(&self, range: Range<usize>) -> Memory {
        // SAFETY: the port checks each access.
        unsafe { Memory::new(self.base() + range.start, range.len()) }
    }
}

// SAFETY: each access goes to a checked word, and no kernel runs on it.
unsafe impl Hal for Core {
    type Dma = NoDma;

    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        2
    }

    fn window(&self, _: usize) -> Region {
        Region { base: 0, len: 0, reach: Reach::CPU }
    }

    unsafe fn load(&self, address: usize) -> u32 {
        self.loads.set(self.loads.get() + 1);
        self.unmasked_loads.set(self.unmasked_loads.get() + usize::from(!self.is_masked.get()));
        self.word(address).get()
    }

    unsafe fn store(&self, address: usize, value: u32) {
        let word = self.word(address);
        let left = self.stores_left.replace(self.stores_left.get().saturating_sub(1));
        if left == 1 && self.overtakes.get() {
            self.unfenced.take().into_iter().rev().for_each(|(at, old)| self.word(at).set(old));
        }
        if left != 0 {
            self.unfenced.borrow_mut().push((address, word.replace(value)));
        }
    }

    fn fence(&self, kind: Fence) {
        if !matches!(kind, Fence::Acquire) {
            self.unfenced.borrow_mut().clear();
        }
    }

    fn pointer(&self, address: usize) -> *const u8 {
        self.ram.words.as_ptr().cast::<u8>().wrapping_add(address - self.base())
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        for at in 0..len {
            let word = self.word((from + at) & !3).get().to_le_bytes();
            // SAFETY: the caller has `len` bytes at `into`.
            unsafe { into.add(at).write(word[(from + at) % 4]) };
        }
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        for at in (0..len).step_by(4) {
            let mut word = [0xee; 4];
            // SAFETY: the caller has `len` bytes at `from`, and the store is checked.
            unsafe {
                from.add(at).copy_to(word.as_mut_ptr(), (len - at).min(4));
                self.store(to + at, u32::from_le_bytes(word));
            }
        }
    }

    fn cache_line(&self) -> usize {
        self.line.get()
    }

    fn clean(&self, address: usize, len: usize) {
        self.dirty.borrow_mut().retain(|byte| !(address..address + len).contains(byte));
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        let is_dirty =
            self.dirty.borrow().iter().any(|byte| (address..address + len).contains(byte));
        assert!(!is_dirty, "rank {} dropped its stores at {address:#x}", self.rank);
    }
}

// SAFETY: it is not `Sync`, and its interrupt waits until the mask is lifted.
unsafe impl Mask for Core {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let was_masked = self.is_masked.replace(true);
        let result = run();
        self.is_masked.set(was_masked);
        self.unfenced.borrow_mut().clear();
        if !was_masked && let Some(handler) = self.interrupt.take() {
            handler();
        }
        result
    }
}

impl Doorbell for Core {
    fn ring(&self, peer: usize) {
        self.ram.rings[peer].set(self.ram.rings[peer].get() + 1);
        self.ram.wakers[peer].take().into_iter().for_each(Waker::wake);
    }

    fn sleep(&self, deadline: Deadline) {
        self.sleeps.set(self.sleeps.get() + 1);
        self.meanwhile.borrow_mut().iter_mut().for_each(|work| work());
        let rings = self.ram.rings[self.rank].get();
        if self.rings_seen.replace(rings) == rings {
            let ticks = deadline.ticks_left(self.now()).expect("it would sleep for ever");
            self.ram.now.set(self.now() + ticks);
        }
    }

    fn register_waker(&self, waker: &Waker) {
        self.ram.wakers[self.rank].borrow_mut().push(waker.clone());
    }
}

impl Clock for Core {
    fn now(&self) -> u64 {
        self.ram.now.get()
    }

    fn ticks_per_second(&self) -> u32 {
        TICKS_PER_SECOND as u32
    }
}

pub type TestHost = Host<Core, 4>;
pub type TestDevice = Device<Core, 4>;

/// Rank 0 is the host. Its cores last for ever, unless it is [freed](Self::free).
pub struct Chip {
    pub ram: Rc<Ram>,
    pub cores: [&'static Core; 2],
    pub kind: Kind,
}

impl Chip {
    /// One whose memory has so many `bytes`, and holds noise.
    pub fn with_bytes(kind: Kind, bytes: usize) -> Self {
        let noise =
            |at: usize| Cell::new((at as u32 + 1).wrapping_mul(0x9e37_79b9).rotate_left(13));
        let words = (0..bytes / 4).map(noise).collect();
        let ram = Rc::new(Ram {
            words,
            now: Cell::new(0),
            rings: Default::default(),
            wakers: Default::default(),
        });
        let core = |rank| Core {
            ram: ram.clone(),
            rank,
            line: Cell::new(1),
            stores_left: Cell::new(usize::MAX),
            overtakes: Cell::new(false),
            unfenced: RefCell::default(),
            loads: Cell::new(0),
            sleeps: Cell::new(0),
            meanwhile: RefCell::new(None),
            interrupt: Cell::new(None),
            unmasked_loads: Cell::new(0),
            dirty: RefCell::default(),
            is_masked: Cell::new(false),
            rings_seen: Cell::new(0),
        };
        let cores = [0, 1].map(|rank| &*Box::leak(Box::new(core(rank))));
        // SAFETY: the port checks each access.
        unsafe { kind.load(cores[0], cores[0].base()) };
        Self { ram, cores, kind }
    }

    pub fn new(kind: Kind, count: usize) -> Self {
        Self::with_bytes(kind, kind.bytes(count))
    }

    /// # Safety
    ///
    /// No link on it is used again.
    pub unsafe fn free(self) {
        // SAFETY: each came from a box, and the caller is done with it.
        self.cores
            .into_iter()
            .for_each(|core| drop(unsafe { Box::from_raw(std::ptr::from_ref(core).cast_mut()) }));
    }

    pub fn layout(&self, rank: usize) -> Layout {
        // SAFETY: the port checks each access.
        unsafe { self.kind.at(self.cores[rank].base(), 4 * self.ram.words.len(), rank == 0) }
    }

    pub fn try_host(&self) -> Result<TestHost, Error> {
        Host::new(self.cores[0], self.layout(0), [1; 2])
    }

    pub fn host(&self) -> TestHost {
        self.try_host().unwrap()
    }

    pub fn device(&self) -> TestDevice {
        Device::new(self.cores[1], self.layout(1), [0; 2]).unwrap()
    }

    /// A device that knows that it has been reset.
    pub fn device_again(&self) -> TestDevice {
        self.cores[1].stores_left.set(usize::MAX);
        Device::new(self.cores[1], self.layout(1).resuming(), [0; 2]).unwrap()
    }

    /// The word so many bytes into the memory that follows the table.
    pub fn word(&self, offset: usize) -> &Cell<u32> {
        &self.ram.words[(TABLE + offset) / 4]
    }

    pub fn pass_millis(&self, millis: u64) {
        self.ram.now.set(self.ram.now.get() + millis * TICKS_PER_SECOND / 1_000);
    }

    pub fn in_millis(&self, millis: u64) -> Deadline {
        self.cores[0].after(Duration::from_millis(millis))
    }
}

/// Endpoints at `address` on both sides, which send to each other.
pub fn facing<'a>(
    host: &'a TestHost,
    device: &'a TestDevice,
    address: u32,
) -> (Endpoint<'a, TestHost>, Endpoint<'a, TestDevice>) {
    (
        host.endpoint_at(address).unwrap().to(address),
        device.endpoint_at(address).unwrap().to(address),
    )
}

/// The message with that `number`.
pub fn pattern(number: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| (number * 31 + at * 7 + at / 256) as u8).collect()
}

/// The next message, if there is one.
pub fn take<L: Transport>(end: Endpoint<'_, L>) -> Result<Option<Vec<u8>>, Error> {
    let mut buffer = [0; 1_024];
    Ok(end.try_receive(&mut buffer)?.map(|received| buffer[..received.len].to_vec()))
}

/// Checks that safe code cannot race with an interrupt handler for the state of `link`, to which `from` sends.
pub fn assert_state_is_guarded<L: Transport + std::fmt::Debug>(
    core: &Core,
    link: &L,
    from: Endpoint<'_, impl Transport>,
    end: Endpoint<'_, L>,
) {
    from.try_send(&[1]).unwrap();
    let mut received = end.try_receive(&mut [0]).unwrap().unwrap();
    let show = || format!("{link:?} {:?}", link.waits());
    let before = (show(), core.unmasked_loads.get());
    // The bound lets anybody call these.
    assert!(L::send_quickly(&end, &[2]));
    assert_eq!(L::receive_quickly(&end, &mut [], &mut received), Err(Error::Empty));
    assert!(pin!(end.send_async(&[3])).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    assert_eq!((show(), core.unmasked_loads.get()), before);
}

/// The first byte of each message that there is.
pub fn drain<L: Transport>(end: Endpoint<'_, L>) -> Vec<u8> {
    std::iter::from_fn(|| take(end).unwrap()).map(|message| message[0]).collect()
}
