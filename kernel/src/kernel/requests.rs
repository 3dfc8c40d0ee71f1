//! The receives of requests. Their owners move, so they lie in a table and not in a frame.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;

use crate::capacity::Capacity;
use crate::config::Config;
use crate::names::Owner;
use crate::recv::Receive;
use crate::slab::{Array, Key, Linked, Slab};

pub(crate) type RequestKey<C> = Key<<C as Config>::Receives>;

struct Slot<C: Config> {
    next: Option<RequestKey<C>>,
}

impl<C: Config> Linked<C::Receives> for Slot<C> {
    #[inline(always)]
    fn next(&mut self) -> &mut Option<RequestKey<C>> {
        &mut self.next
    }
}

/// Zeros are an empty table. It lies outside the engine, which only points at its receives.
#[repr(C)]
pub(crate) struct Requests<C: Config> {
    slots: UnsafeCell<Slab<Slot<C>, C::Receives>>,
    owners: Array<Cell<Owner>, C::Receives>,
    receives: Array<UnsafeCell<MaybeUninit<Receive<C>>>, C::Receives>,
}

impl<C: Config> Requests<C> {
    #[inline(always)]
    fn slots<R>(&self, work: impl FnOnce(&mut Slab<Slot<C>, C::Receives>) -> R) -> R {
        // SAFETY: the table is not `Sync`, no handler uses it, and this file's closures do not nest.
        work(unsafe { &mut *self.slots.get() })
    }

    #[inline(always)]
    pub fn used(&self) -> usize {
        self.slots(|slots| slots.used())
    }

    /// Gives a receive that has yet to start an entry, if there is one.
    #[inline(always)]
    pub fn insert(&self, receive: Receive<C>, owner: Owner) -> Option<RequestKey<C>> {
        let key = self.slots(|slots| slots.take(C::Receives::N - 1))?;
        self.owners[key].set(owner);
        // SAFETY: the entry was vacant, so nothing refers to it.
        unsafe { self.receives[key].get().write(MaybeUninit::new(receive)) };
        Some(key)
    }

    /// # Safety
    ///
    /// The entry is taken, and stays so while the reference is used.
    #[inline(always)]
    pub unsafe fn get(&self, key: RequestKey<C>) -> &Receive<C> {
        // SAFETY: the caller's promise.
        unsafe { (*self.receives[key].get()).assume_init_ref() }
    }

    /// # Safety
    ///
    /// The entry is taken, and its receive has ended.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn remove(&self, key: RequestKey<C>) {
        self.owners[key].set(Owner::NOBODY);
        self.slots(|slots| slots.give(key));
    }

    /// The first entry from index `start` on that is `owner`'s.
    pub fn owned_by(&self, owner: Owner, start: usize) -> Option<RequestKey<C>> {
        self.slots(|slots| slots.keys_from(start).find(|key| self.owners[*key].get() == owner))
    }
}
