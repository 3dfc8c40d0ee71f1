//! Synchronisation: fences, post and start, and locks.

use core::cell::Cell;
use core::ffi::c_int;

use moc_hal::{Fence, Hal};
use moc_kernel::{Deadline, Rank};

use super::client::{self, Client};
use super::order::Topic;
use super::queue::{Place, Purpose};
use super::reach::Reach;
use super::state::{Epochs, Set, Window};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Global, PROC_NULL};
use crate::group::Group;
use crate::request;

const NOCHECK: c_int = 1024;
const NOPRECEDE: c_int = 2048;
const NOPUT: c_int = 4096;
const NOSTORE: c_int = 8192;
const NOSUCCEED: c_int = 16384;

/// One in so many of the calls that need not wait makes progress all the same.
const POLL_EVERY: u8 = 32;

/// A rank of a window: `None` is `MPI_PROC_NULL`.
pub type Target = Option<usize>;

fn expect(is_so: bool, cause: &'static str) -> Result {
    require(is_so, Class::RmaSync, cause)
}

fn check_assertion(assertion: c_int, allowed: c_int) -> Result {
    require(assertion & !allowed == 0, Class::Assert, "the call takes no such assertion")
}

impl Epochs {
    fn has_locks(&self) -> bool {
        self.locked != Set::EMPTY
    }

    /// Fails if an access epoch is open, or with `but_locks` one of another kind.
    fn expect_no_access(&self, but_locks: bool) -> Result {
        expect(!self.has_used_fence, "accesses have followed the last fence, and await the next")?;
        expect(self.started.is_none(), "MPI_Win_start has had no MPI_Win_complete")?;
        expect(!self.has_locks() || but_locks && !self.has_locked_all, "the window is locked")
    }

    fn expect_no_exposure(&self) -> Result {
        expect(self.posted.is_none(), "MPI_Win_post has had no MPI_Win_wait")
    }
}

impl Window {
    fn change(&self, change: impl FnOnce(&mut Epochs)) {
        let mut epochs = self.epochs.get();
        change(&mut epochs);
        self.epochs.set(epochs);
    }

    fn everyone(&self) -> Set {
        Set(u32::MAX >> (32 - self.members.len()))
    }

    #[inline(always)]
    pub fn target(&self, rank: c_int) -> Result<Target> {
        if (rank as usize) < self.members.len() {
            return Ok(Some(rank as usize));
        }
        require(rank == PROC_NULL, Class::Rank, "the window has no such rank").map(|()| None)
    }

    fn ranks_of(&self, group: &Group) -> Result<Set> {
        let stranger = Error::Call(Class::Group, "the group is not within the window's");
        group.members().try_fold(Set::EMPTY, |set, core| {
            let rank = self.members.iter().position(|it| it.core.index() == usize::from(core));
            Ok(set.with(rank.ok_or(stranger)?, true))
        })
    }

    /// Fails unless an epoch allows an access to `target`. With `needs_lock`, only a passive one does.
    #[inline(always)]
    pub fn admit(&self, target: usize, needs_lock: bool) -> Result {
        let epochs = self.epochs.get();
        if epochs.locked.has(target) {
            return Ok(());
        }
        expect(!needs_lock, "the target is not locked")?;
        if let Some(started) = epochs.started {
            return expect(started.has(target), "the target is not in the group of MPI_Win_start");
        }
        expect(epochs.is_fenced, "no epoch allows access to the target")?;
        self.epochs.set(Epochs { has_used_fence: true, ..epochs });
        Ok(())
    }

    /// Orders this rank's accesses. A program may poll with this, so now and then it makes progress.
    #[inline(always)]
    pub fn sync(&self) {
        static CALLS: Global<Cell<u8>> = Global(Cell::new(0));
        self.kernel.hal().fence(Fence::Full);
        CALLS.update(|calls| calls.wrapping_add(1));
        if CALLS.get().is_multiple_of(POLL_EVERY) {
            self.poll();
        }
    }

    #[inline(never)]
    fn poll(&self) {
        let _has_moved = request::progress(self.kernel);
        // With more ranks than CPUs, the one that is polled for may need this one's.
        #[cfg(not(target_os = "none"))]
        if !_has_moved && !moc_hal::Doorbell::spin(self.kernel.hal(), 2) {
            std::thread::yield_now();
        }
    }

    /// Completes this rank's accesses to `targets`.
    #[inline(always)]
    fn complete_at(&self, targets: Set) -> Result {
        self.sync();
        let has_orders = self.unconfirmed.get().0 & targets.0 != 0;
        if has_orders { self.confirm(targets) } else { Ok(()) }
    }

    #[inline(never)]
    fn confirm(&self, targets: Set) -> Result {
        self.alone(|| client::confirm(self, targets))
    }

    /// Has a `dealing` with each of `ranks`, even after one that is lost.
    #[inline(never)]
    fn with_each<'a>(
        &'a self,
        ranks: Set,
        dealing: fn(Client<'a>, Topic) -> Result,
        topic: Topic,
    ) -> Result {
        let results = ranks.iter().map(|target| dealing(Client { window: self, target }, topic));
        results.fold(Ok(()), Result::and)
    }

    /// Tells the others that this rank is done with the window, and if it `waits` hears the same from all
    /// that live. A barrier would end as soon as any was lost.
    pub(super) fn part(&self, waits: bool) -> Result {
        let others = self.everyone().with(self.rank, false);
        self.kernel.hal().fence(Fence::Full);
        let told = self.with_each(others, Client::notify, Topic::Freed);
        let awaited = if waits { others } else { Set::EMPTY };
        let heard = self.with_each(awaited, Client::expect, Topic::Freed);
        self.kernel.hal().fence(Fence::Full);
        told.and(heard)
    }

    fn barrier(&self) -> Result {
        self.comm.inner().barrier(Deadline::NEVER)?;
        self.kernel.hal().fence(Fence::Full);
        Ok(())
    }

    pub fn fence(&self, assertion: c_int) -> Result {
        check_assertion(assertion, NOSTORE | NOPUT | NOPRECEDE | NOSUCCEED)?;
        let epochs = Epochs { has_used_fence: false, ..self.epochs.get() };
        epochs.expect_no_access(false).and(epochs.expect_no_exposure())?;
        self.epochs.set(Epochs { is_fenced: assertion & NOSUCCEED == 0, ..epochs });
        // The others wait for this rank, even if one of its accesses has failed.
        self.complete_at(self.everyone()).and(self.barrier())
    }

    /// Fails if any epoch is open.
    pub fn expect_idle(&self) -> Result {
        let epochs = self.epochs.get();
        epochs.expect_no_access(false).and(epochs.expect_no_exposure())
    }

    pub fn post(&self, group: &Group, assertion: c_int) -> Result {
        check_assertion(assertion, NOCHECK | NOSTORE | NOPUT)?;
        let origins = self.ranks_of(group)?;
        self.epochs.get().expect_no_exposure()?;
        self.change(|epochs| epochs.posted = Some(origins));
        self.sync();
        let told = if assertion & NOCHECK == 0 { origins } else { Set::EMPTY };
        self.with_each(told, Client::notify, Topic::Posted)
    }

    pub fn start(&self, group: &Group, assertion: c_int) -> Result {
        check_assertion(assertion, NOCHECK)?;
        let targets = self.ranks_of(group)?;
        self.epochs.get().expect_no_access(false)?;
        self.change(|epochs| (epochs.started, epochs.is_fenced) = (Some(targets), false));
        let awaited = if assertion & NOCHECK == 0 { targets } else { Set::EMPTY };
        self.with_each(awaited, Client::expect, Topic::Posted)
    }

    pub fn complete(&self) -> Result {
        let unstarted = Error::Call(Class::RmaSync, "there has been no MPI_Win_start");
        let targets = self.epochs.get().started.ok_or(unstarted)?;
        self.change(|epochs| epochs.started = None);
        self.complete_at(targets).and(self.with_each(targets, Client::notify, Topic::Completed))
    }

    /// Ends the exposure epoch, or unless it `waits` says that some origin has yet to complete.
    pub fn wait(&self, waits: bool) -> Result<bool> {
        let unposted = Error::Call(Class::RmaSync, "there has been no MPI_Win_post");
        let mut origins = self.epochs.get().posted.ok_or(unposted)?;
        if !waits {
            self.poll();
        }
        let mut result = Ok(());
        for target in origins.iter() {
            let (from, tag) = (Rank::new(target as u8), moc_kernel::Tag::from(Topic::Completed));
            if waits || self.comm.inner().try_probe(from, tag) != Ok(None) {
                result = result.and(Client { window: self, target }.expect(Topic::Completed));
                origins = origins.with(target, false);
            }
        }
        self.change(|epochs| epochs.posted = (origins != Set::EMPTY).then_some(origins));
        self.sync();
        result.map(|()| origins == Set::EMPTY)
    }

    /// This rank's place in the queue for the lock of `target`, if it reaches that.
    fn place(&self, target: usize) -> Option<Place<'_>> {
        let place = Place { window: self, owner: target, purpose: Purpose::Epoch, rank: self.rank };
        (!matches!(self.members[target].queues, Reach::Orders)).then_some(place)
    }

    fn acquire(&self, target: usize, is_exclusive: bool, assertion: c_int) -> Result {
        self.change(|it| (it.locked, it.is_fenced) = (it.locked.with(target, true), false));
        if assertion & NOCHECK != 0 {
            self.sync();
            return Ok(());
        }
        let result = match self.place(target) {
            Some(place) => place.acquire(is_exclusive),
            None => Client { window: self, target }.lock(is_exclusive),
        };
        self.change(|epochs| {
            epochs.locked = epochs.locked.with(target, result.is_ok());
            epochs.queued = epochs.queued.with(target, result.is_ok());
        });
        result
    }

    fn release(&self, target: usize) -> Result {
        let (alone, is_queued) =
            (Set::EMPTY.with(target, true), self.epochs.get().queued.has(target));
        let result = match self.place(target) {
            _ if !is_queued => self.complete_at(alone),
            Some(place) => self.complete_at(alone).and(place.release()),
            None => {
                self.sync();
                Client { window: self, target }.unlock()
            }
        };
        self.change(|epochs| {
            epochs.locked = epochs.locked.with(target, false);
            epochs.queued = epochs.queued.with(target, false);
        });
        // The server grants this rank's own lock to the next origin.
        if target == self.rank && self.is_served.get() {
            request::progress(self.kernel);
        }
        result
    }

    pub fn lock(&self, target: usize, is_exclusive: bool, assertion: c_int) -> Result {
        check_assertion(assertion, NOCHECK)?;
        let epochs = self.epochs.get();
        epochs.expect_no_access(true)?;
        expect(!epochs.locked.has(target), "the target is locked already")?;
        self.acquire(target, is_exclusive, assertion)
    }

    pub fn unlock(&self, target: usize) -> Result {
        let epochs = self.epochs.get();
        expect(epochs.locked.has(target), "the target is not locked")?;
        expect(!epochs.has_locked_all, "MPI_Win_lock_all ends with MPI_Win_unlock_all")?;
        self.release(target)
    }

    /// All ranks lock in one order, so that no two wait for each other.
    pub fn lock_all(&self, assertion: c_int) -> Result {
        check_assertion(assertion, NOCHECK)?;
        self.epochs.get().expect_no_access(false)?;
        self.change(|epochs| epochs.has_locked_all = true);
        let locked = self.everyone().iter().try_for_each(|it| self.acquire(it, false, assertion));
        locked.inspect_err(|_| _ = self.unlock_all())
    }

    pub fn unlock_all(&self) -> Result {
        let Epochs { has_locked_all, locked, .. } = self.epochs.get();
        expect(has_locked_all, "there has been no MPI_Win_lock_all")?;
        let result = locked.iter().map(|target| self.release(target)).fold(Ok(()), Result::and);
        self.change(|epochs| epochs.has_locked_all = false);
        result
    }

    /// Completes the accesses to one locked target, or else to all. Here they are complete already.
    #[inline(always)]
    pub fn flush(&self, target: Option<usize>, is_local: bool) -> Result {
        let locked = self.epochs.get().locked;
        let targets = target.map_or(locked, |target| Set(locked.0 & 1 << target));
        expect(targets != Set::EMPTY, "the target is not locked")?;
        self.complete_at(if is_local { Set::EMPTY } else { targets })
    }
}
