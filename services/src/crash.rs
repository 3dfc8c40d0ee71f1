//! Crash reports: leaving one, and hearing of a peer's.

use core::fmt;
use core::panic::PanicInfo;

use moc_hal::{Deadline, Hal, Interrupts, MAX_RANKS};
use moc_kernel::annex::{PeerAnnex, SUPERVISES};
use moc_kernel::{Cause, Config, Rank, Registers};

use crate::code::Code;
use crate::error::Error;
use crate::format::ENTRIES;
use crate::node::{Node, Ready};
use crate::typed::Masked;
use crate::wait::{block, until};

/// The report of a core that has panicked or faulted.
///
/// The text is cut at 220 bytes. A panic of `defmt`'s has its text in the log, and no place.
///
/// The report takes the last 256 bytes of the crashed core's annex. If declarations reach into
/// those, it is still delivered. But that core is then cut off, its unread messages and logs are
/// lost, and the report lasts only until its next boot's declarations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Crash {
    /// The core.
    pub peer: Rank,
    /// Its message and place, or its registers.
    pub cause: Cause,
    /// False if the core has been stopped or reset since.
    pub is_halted: bool,
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} {}", self.peer, self.cause)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Crash {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "rank {=usize} {}", self.peer.index(), self.cause);
    }
}

/// Gives each crash of any peer once, as it happens. A new one starts with the peers that have crashed and
/// have not been reset.
pub struct Crashes<C: Config, H: Interrupts + 'static> {
    node: Node<C, H>,
    /// For each rank, the last boot whose crash has been given.
    told: [u32; MAX_RANKS],
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Starts to supervise the other ranks' crashes. On the tool's runtime, those then no longer end the run
    /// if this is rank 0. Like a declaration, it belongs before the rank's first send, call or wait.
    pub fn crashes(self) -> Crashes<C, H> {
        let (annex, mut told) = (self.kernel.annex(), [0; MAX_RANKS]);
        for (peer, told) in annex.peers().zip(&mut told) {
            let is_old =
                |boot: &u32| peer.glimpse().is_ok_and(|it| it.map(|it| it.0) != Some(*boot));
            *told = read(peer, 0).map(|(boot, _)| boot).filter(is_old).unwrap_or(0);
        }
        // SAFETY: that flag is no part of the count of bytes.
        unsafe { annex.tell(0, SUPERVISES) };
        Crashes { node: self, told }
    }

    /// The report of the last crash of `rank`, which may be this one. It outlasts any number of resets, as
    /// long as that rank's declarations leave the last 256 bytes of its annex free.
    pub fn last_crash(self, rank: Rank) -> Option<Crash> {
        read(self.kernel.annex().peers().nth(rank.index())?, 0).map(|(_, crash)| crash)
    }

    /// This node for a panic handler or a fault handler, which may keep it in a static.
    pub fn for_handler(self) -> Masked<Self> {
        Masked(self)
    }
}

/// The report that `peer` has left, with the boot that crashed, unless that is `told`.
fn read<C: Config, H: Interrupts>(peer: PeerAnnex<'_, C, H>, told: u32) -> Option<(u32, Crash)> {
    peer.glimpse().ok()??;
    let at = (peer.room().ok()? & !3).checked_sub(Cause::BYTES).filter(|&at| at >= ENTRIES)?;
    let (from, mut words) = (peer.address() + at, [0; Cause::BYTES / 4]);
    // SAFETY: the words lie in the annex's room, and the array has as many.
    unsafe {
        let boot = peer.word(from).ok().filter(|&boot| boot != told)?;
        peer.word(from + 4).ok().filter(|&check| check == !boot)?;
        peer.read(from, words.as_mut_ptr(), Cause::BYTES).ok()?;
    }
    let (boot, cause) = Cause::read(&words)?;
    let (now, _) = peer.glimpse().ok()??;
    Some((boot, Crash { peer: peer.rank(), cause, is_halted: now == boot }))
}

impl<C: Config, H: Interrupts> Crashes<C, H> {
    fn find(&self) -> Option<(u32, Crash)> {
        let annex = self.node.kernel.annex();
        let mut others =
            annex.peers().zip(self.told).filter(|it| it.0.rank() != annex.own().rank());
        others.find_map(|(peer, told)| read(peer, told))
    }

    /// Takes a crash if there has been one.
    pub fn try_next(&mut self) -> Option<Crash> {
        let (boot, crash) = self.find()?;
        self.told[crash.peer.index() % MAX_RANKS] = boot;
        Some(crash)
    }

    /// Waits for the next crash.
    pub fn next(&mut self, deadline: Deadline) -> Result<Crash, Error> {
        let (kernel, mut crash) = (self.node.kernel, None);
        block(kernel, &deadline, || self.try_next().map(|it| crash = Some(it)).ok_or(Code::EMPTY))?;
        crash.ok_or(Error::Empty)
    }

    /// [`next`](Self::next) as a future. If that is dropped, no crash is lost.
    pub async fn next_async(&mut self) -> Crash {
        loop {
            let _ = until(self.node.kernel, || self.find().map(drop).ok_or(Code::EMPTY)).await;
            if let Some(crash) = self.try_next() {
                return crash;
            }
        }
    }
}

impl<C: Config, H: Interrupts> Ready for Crashes<C, H> {
    fn is_ready(&self) -> bool {
        self.find().is_some()
    }
}

/// Tells this core's supervisor of a panic. It is the one call that a panic handler needs, and it does
/// nothing unless a kernel has started, in this boot or before, with an `ANNEX` of at least 268 bytes.
///
/// # Safety
///
/// `hal` is this core's port, which may be made anew for the call. Interrupts are masked, and no call of
/// the kernel or of its services runs afterwards until the core has been reset.
pub unsafe fn report_panic(hal: &impl Hal, info: &PanicInfo<'_>) {
    // SAFETY: it is this core's port, interrupts are masked, and the kernel is not called again.
    unsafe { Cause::panic(info.message(), info.location()).report(hal) };
}

/// The same for a fault of the kind `what`, such as "hard fault".
///
/// # Safety
///
/// As for [`report_panic`].
pub unsafe fn report_fault(hal: &impl Hal, what: &str, registers: Registers) {
    // SAFETY: it is this core's port, interrupts are masked, and the kernel is not called again.
    unsafe { Cause::fault(what, registers).report(hal) };
}

impl<C: Config, H: Interrupts> Masked<Node<C, H>> {
    /// [`report_panic`] with the node's own port.
    ///
    /// # Safety
    ///
    /// As for that, on the node's own core.
    pub unsafe fn report_panic(&self, info: &PanicInfo<'_>) {
        // SAFETY: it is this core's port, interrupts are masked, and the kernel is not called again.
        unsafe { report_panic(self.0.kernel.hal(), info) }
    }

    /// [`report_fault`] with the node's own port.
    ///
    /// # Safety
    ///
    /// As for [`report_panic`], on the node's own core.
    pub unsafe fn report_fault(&self, what: &str, registers: Registers) {
        // SAFETY: it is this core's port, interrupts are masked, and the kernel is not called again.
        unsafe { report_fault(self.0.kernel.hal(), what, registers) }
    }
}
