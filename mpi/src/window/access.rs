//! Puts, gets and accumulates. Each goes the shortest way that this core has to its target.

use core::ptr;

use moc_hal::Direction;

use super::client::{self, Client, OUTSIDE};
use super::queue::{Place, Purpose};
use super::reach::Reach;
use super::state::{Flavour, Set, Span, Window};
use super::update::Update;
use crate::datatype::{Held, Layout, Message};
use crate::error::{Class, Error, Result, require};

/// One call's arguments.
pub struct Access<'a> {
    pub update: Update,
    pub origin: &'a Message,
    pub result: Option<&'a Message>,
    pub target: usize,
    pub displacement: isize,
    pub count: usize,
    pub layout: &'static Layout,
}

impl Span {
    /// The way to offset 0, if the span holds the `len` bytes at `start`.
    #[inline(always)]
    fn serving(self, start: usize, len: usize) -> Option<Reach> {
        let rest = self.len.checked_sub(start.checked_sub(self.start)?)?;
        (len <= rest).then(|| self.reach.offset(self.start.wrapping_neg()))
    }
}

impl Access<'_> {
    /// The offset and the length of the range that holds all elements at `offset`.
    #[inline(always)]
    fn hull(&self, offset: usize) -> Option<(usize, usize)> {
        let last = isize::try_from(self.count - 1).ok()?.checked_mul(self.layout.extent)?;
        let start = offset.wrapping_add_signed(self.layout.first.checked_add(last.min(0))?);
        Some((start, last.unsigned_abs().checked_add(self.layout.span as usize)?))
    }

    /// # Safety
    ///
    /// The origin and the result are valid.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub unsafe fn run(&self, window: &Window) -> Result {
        let (member, room) = (&window.members[self.target], self.layout.bytes(self.count)?);
        let len = if self.update.writes() { self.origin.len() } else { room };
        let fits = len <= room && self.result.is_none_or(|result| len <= result.len());
        require(fits, Class::Truncate, "the data is longer than the place that it goes to")?;
        if len == 0 {
            return Ok(());
        }
        let is_address = window.flavour == Flavour::Dynamic;
        require(is_address || self.displacement >= 0, Class::Disp, "the displacement is negative")?;
        let offset = (self.displacement as usize).checked_mul(member.unit).ok_or(OUTSIDE)?;
        let (start, extent) = self.hull(offset).ok_or(OUTSIDE)?;
        let reach = match member.span.get().serving(start, extent) {
            Some(reach) if !is_address || self.target != window.rank => reach,
            // SAFETY: the lengths have been checked.
            _ if is_address => return unsafe { self.run_located(window, (start, extent), len) },
            _ => return Err(OUTSIDE),
        };
        // SAFETY: the elements lie in the target's window, and the lengths have been checked.
        unsafe { self.run_by(window, reach, offset, len) }
    }

    /// Another task may free the datatypes while this one waits.
    fn hold(&self) -> (Held, Option<Held>, Held) {
        (self.origin.hold(), self.result.map(Message::hold), Held::new(self.layout))
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and that has checked `len` and found the hull.
    #[inline(never)]
    unsafe fn run_located(&self, window: &Window, hull: (usize, usize), len: usize) -> Result {
        let _held = self.hold();
        let reach = self.locate(window, hull.0, hull.1)?;
        // SAFETY: the elements have been found in the target's window.
        unsafe { self.run_by(window, reach, self.displacement as usize, len) }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and that has checked the `len` bytes at `offset`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    unsafe fn run_by(&self, window: &Window, reach: Reach, offset: usize, len: usize) -> Result {
        // SAFETY: the elements are valid where `reach` leads, and fit the program's buffers.
        unsafe {
            match reach {
                Reach::Cpu(base) if !self.update.is_atomic => {
                    window.check_memory(self.target)?;
                    let target = Message::within(base.wrapping_add(offset), len, self.layout);
                    self.update.apply(self.origin, &target, self.result);
                    Ok(())
                }
                _ => self.run_otherwise(window, reach, offset, len),
            }
        }
    }

    /// Finds bytes of a dynamic window. A datatype may span several of its ranges, and then every run is
    /// checked before any is touched.
    fn locate(&self, window: &Window, start: usize, len: usize) -> Result<Reach> {
        let is_own = self.target == window.rank;
        let find = |start, len| {
            if is_own {
                let range = window.attached.borrow().around(start, len);
                return range.map(|_| Reach::Cpu(window.base)).ok_or(OUTSIDE);
            }
            let last = &window.members[self.target].span;
            if last.get().serving(start, len).is_none() {
                last.set(Client { window, target: self.target }.locate(start, len)?);
            }
            last.get().serving(start, len).ok_or(OUTSIDE)
        };
        match find(start, len) {
            Err(Error::Call(Class::RmaRange, _)) if !self.layout.contiguous => {}
            found => return found,
        }
        let (base, mut found) = (ptr::without_provenance_mut(self.displacement as usize), Ok(()));
        self.layout.walk(base, 0, self.layout.bytes(self.count)?, &mut |run, len| {
            found = found.and_then(|()| find(run.addr(), len).map(drop));
        });
        found.map(|()| if is_own { Reach::Cpu(window.base) } else { Reach::Orders })
    }

    /// # Safety
    ///
    /// As for [`run_by`](Self::run_by).
    #[inline(never)]
    unsafe fn run_otherwise(
        &self,
        window: &Window,
        reach: Reach,
        offset: usize,
        len: usize,
    ) -> Result {
        let Self { update, origin, result, target, layout, .. } = *self;
        let _held = self.hold();
        // SAFETY: a place is valid where `reach` leads, and is otherwise only walked.
        unsafe {
            let place = |base: *mut u8| Message::within(base.wrapping_add(offset), len, layout);
            let offsets = place(ptr::null_mut());
            match reach {
                Reach::Cpu(base) if window.members[target].queues.pointer().is_some() => {
                    let purpose = Purpose::Atomic;
                    let turn = Place { window, owner: target, purpose, rank: window.rank };
                    return window.alone(|| {
                        // The target may still stand in the queue for an order of any task here.
                        if window.unconfirmed.get().has(target) {
                            client::confirm(window, Set::EMPTY.with(target, true))?;
                        }
                        turn.acquire(true)?;
                        update.apply(origin, &place(base), result);
                        turn.release()
                    });
                }
                Reach::Engine(base) if !update.is_atomic => {
                    let (direction, near) = match result {
                        Some(result) => (Direction::Get, result.first(len)),
                        None => (Direction::Put, *origin),
                    };
                    window.check_alive(target)?;
                    if transfer_runs(window, base, direction, &near, &offsets) {
                        return Ok(());
                    }
                }
                _ => {}
            }
            Client { window, target }.update(update, origin, &offsets, result)
        }
    }
}

/// Has the engine move each run that the two sides have in common, and says whether it has.
///
/// # Safety
///
/// `near` is valid, and `far` has as many bytes, at offsets from `base` within the target's window.
unsafe fn transfer_runs(
    window: &Window,
    base: moc_kernel::raw::Remote,
    direction: Direction,
    near: &Message,
    far: &Message,
) -> bool {
    // On Linux each transfer is a system call, which costs more than packing a few KiB.
    let is_whole = near.run().is_some() && far.run().is_some();
    let (mut is_well, mut done) = (is_whole || cfg!(target_os = "none"), 0);
    far.layout().walk(far.base(), 0, if is_well { far.len() } else { 0 }, &mut |run, len| {
        let mut remote = base.offset(run.addr());
        near.layout().walk(near.base(), done, len, &mut |local, len| {
            // SAFETY: the run is within both sides, and its owner has made a window of it.
            is_well = is_well && unsafe { remote.transfer(window.kernel, direction, local, len) };
            remote = remote.offset(len);
        });
        done += len;
    });
    is_well
}
