//! The receives of requests. Their owners move, so they lie in a table and not in a frame.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;

use crate::capacity::Capacity;
use crate::config::Config;
use crate::names::Owner;
use crate::recv::Receive;
use crate::slab::{Array, Key};

pub(crate) type RequestKey<C> = Key<<C as Config>::Receives>;

/// Zeros are an empty table. It lies outside the engine, which only points at its receives.
#[repr(C)]
pub(crate) struct Requests<C: Config> {
    used: Cell<u16>,
    /// No entry from here on has been taken since the table was last empty.
    fresh: Cell<u16>,
    /// The first vacant entry before that. Each holds the next in place of a receive.
    vacant: Cell<Option<RequestKey<C>>>,
    owners: Array<Cell<Owner>, C::Receives>,
    receives: Array<UnsafeCell<MaybeUninit<Receive<C>>>, C::Receives>,
}

impl<C: Config> Requests<C> {
    fn next_vacant(&self, key: RequestKey<C>) -> *mut Option<RequestKey<C>> {
        self.receives[key].get().cast()
    }

    pub fn used(&self) -> usize {
        self.used.get().into()
    }

    /// Gives a receive that has yet to start an entry, if there is one.
    pub fn insert(&self, receive: Receive<C>, owner: Owner) -> Option<RequestKey<C>> {
        if self.used() >= C::Receives::N - 1 {
            return None;
        }
        let key = if let Some(key) = self.vacant.get() {
            // SAFETY: `remove` has written that as it made the entry vacant.
            self.vacant.set(unsafe { self.next_vacant(key).read() });
            key
        } else {
            Key::checked(self.fresh.replace(self.fresh.get() + 1).into())?
        };
        self.used.update(|used| used + 1);
        self.owners[key].set(owner);
        // SAFETY: the entry was vacant, so nothing refers to it.
        unsafe { self.receives[key].get().write(MaybeUninit::new(receive)) };
        Some(key)
    }

    /// # Safety
    ///
    /// The entry is taken, and stays so while the reference is used.
    pub unsafe fn get(&self, key: RequestKey<C>) -> &Receive<C> {
        // SAFETY: the entry is taken, so it holds a receive.
        unsafe { (*self.receives[key].get()).assume_init_ref() }
    }

    /// # Safety
    ///
    /// The entry is taken, and its receive has ended.
    pub unsafe fn remove(&self, key: RequestKey<C>) {
        self.owners[key].set(Owner::NOBODY);
        self.used.update(|used| used.wrapping_sub(1));
        if self.used() == 0 {
            self.fresh.set(0);
            self.vacant.set(None);
        } else {
            // SAFETY: nothing refers to the receive any more, and a key fits its place.
            unsafe { self.next_vacant(key).write(self.vacant.replace(Some(key))) };
        }
    }

    /// The first entry from index `start` on that is `owner`'s.
    pub fn owned_by(&self, owner: Owner, start: usize) -> Option<RequestKey<C>> {
        (start..self.fresh.get().into())
            .map_while(Key::checked)
            .find(|key| self.owners[*key].get() == owner)
    }
}
