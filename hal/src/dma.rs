//! A DMA engine between this core's memory and a peer's.

/// What an engine can do, and when it is worth using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DmaLimits {
    /// Both addresses and the length are multiples of this power of two. At most the kernel's
    /// `LINE` setting; regions start and end on it.
    pub align: usize,
    /// The longest transfer in bytes: a multiple of `align` and of the cache line.
    pub longest: usize,
    /// Above this many bytes, a get beats a copy by the CPU.
    pub get_above: usize,
    /// Above this many bytes, a put beats a copy by the CPU.
    pub put_above: usize,
}

/// The kernel keeps at most one transfer going on each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Short transfers, which the kernel waits for on the spot.
    Control,
    /// Gets into a user's buffer, which run while the core computes or sleeps.
    Bulk,
}

/// Which way a transfer goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the peer to this core.
    Get,
    /// From this core to the peer.
    Put,
}

/// One copy, within the engine's [`DmaLimits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Which way it goes.
    pub direction: Direction,
    /// The rank that owns the far end.
    pub peer: usize,
    /// The far end: a [`Region`](crate::Region)'s base plus an offset.
    pub remote: usize,
    /// The near end, as this core's CPU sees it.
    pub local: *mut u8,
    /// Its length in bytes. Not zero.
    pub len: usize,
}

/// How a channel's last transfer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DmaState {
    /// Some words have yet to land.
    Busy,
    /// Every word has landed.
    Done,
    /// It has ended, and some words may not have landed.
    Failed,
}

/// A DMA engine. Words may land in any order. The kernel does the cache maintenance.
///
/// A program can look at its kernel's engine, but safe code cannot disturb a transfer:
///
/// ```compile_fail,E0133
/// fn disturb(dma: &impl moc_hal::Dma) {
///     dma.stop(moc_hal::Channel::Bulk);
/// }
/// ```
///
/// # Safety
///
/// 1. A transfer touches only its two ends, and neither once [`poll`](Self::poll) has reported
///    its end or [`stop`](Self::stop) has returned.
/// 2. A transfer sees the stores before [`start`](Self::start), and the accesses after a
///    [`DmaState::Done`] see the transfer.
/// 3. [`bounce`](Self::bounce) is memory that nothing but this kernel uses.
pub unsafe trait Dma {
    /// The engine's limits, which never change.
    fn limits(&self) -> DmaLimits;

    /// Local memory that the engine reaches, for data that is misaligned or out of its reach. It
    /// is not empty, and starts and ends on a multiple of 4, of the alignment and of the cache
    /// line. It may be empty if the CPU reaches every window and the engine needs no alignment
    /// and reaches all local memory.
    fn bounce(&self) -> *mut [u8];

    /// Whether the engine reaches these local bytes.
    fn reaches(&self, local: *const u8, len: usize) -> bool;

    /// Starts a transfer on an idle channel. A driver with one hardware channel first lets the
    /// other transfer finish. The end of a [`Channel::Bulk`] transfer must wake this core as a
    /// ring does, unless it has already ended when this call returns.
    ///
    /// # Safety
    ///
    /// Both ends stay valid, and this core leaves the near end alone, until the transfer ends.
    unsafe fn start(&self, channel: Channel, transfer: Transfer);

    /// How the channel's last transfer stands. It is [`DmaState::Busy`] for a bounded time,
    /// whatever other cores do. An engine may still show as running after an error: that is
    /// [`DmaState::Failed`], and the channel must work again at the next [`start`](Self::start).
    ///
    /// # Safety
    ///
    /// The caller started that transfer, since a driver may report a failure only once.
    unsafe fn poll(&self, channel: Channel) -> DmaState;

    /// For an engine whose gets wait for a network: frees the bulk channel of its busy get, which goes
    /// on under the name `owner`, and says whether it has. With `lets_go`, that get touches its near
    /// end again only within a [`poll`](Self::poll). Such an engine refuses only with `lets_go`.
    ///
    /// # Safety
    ///
    /// The caller started that get, which has not ended until it has been taken up again.
    unsafe fn set_aside(&self, owner: usize, lets_go: bool) -> bool {
        let _ = (owner, lets_go);
        false
    }

    /// Puts the get that was set aside for `owner` back on the bulk channel, and gives its length.
    ///
    /// # Safety
    ///
    /// The caller set any such get aside, and the channel is then idle.
    unsafe fn take_up(&self, owner: usize) -> Option<usize> {
        let _ = owner;
        None
    }

    /// Ends the channel's transfer, finished or not, in bounded time.
    ///
    /// # Safety
    ///
    /// The caller started that transfer. Anyone else would take a part of it for the whole.
    unsafe fn stop(&self, channel: Channel);
}

/// The engine of a core that has none.
#[derive(Debug)]
pub enum NoDma {}

// SAFETY: there is no value of this type, so no method can run.
unsafe impl Dma for NoDma {
    fn limits(&self) -> DmaLimits {
        match *self {}
    }

    fn bounce(&self) -> *mut [u8] {
        match *self {}
    }

    fn reaches(&self, _: *const u8, _: usize) -> bool {
        match *self {}
    }

    unsafe fn start(&self, _: Channel, _: Transfer) {}

    unsafe fn poll(&self, _: Channel) -> DmaState {
        match *self {}
    }

    unsafe fn stop(&self, _: Channel) {}
}
