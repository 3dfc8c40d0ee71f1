//! Memory whose parts point at each other, so that every copy is put back at one address to run.

use std::cell::UnsafeCell;
use std::hash::{Hash, Hasher};
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard};

pub struct Place<T> {
    memory: UnsafeCell<MaybeUninit<T>>,
    turn: Mutex<()>,
}

// SAFETY: only the holder of `turn` uses the memory.
unsafe impl<T> Sync for Place<T> {}

impl<T> Place<T> {
    /// # Safety
    ///
    /// Zeros are a valid `T`, all of which is in cells. It is used only under the guard that
    /// [`load`](Self::load) gives.
    pub const unsafe fn new() -> Self {
        Self { memory: UnsafeCell::new(MaybeUninit::zeroed()), turn: Mutex::new(()) }
    }

    pub fn get(&self) -> &T {
        // SAFETY: it is zeros or a copy of itself, and changes only through its cells.
        unsafe { (*self.memory.get()).assume_init_ref() }
    }

    /// Puts `snapshot` back, or zeros.
    pub fn load(&self, snapshot: Option<&Snapshot<T>>) -> MutexGuard<'_, ()> {
        let turn = self.turn.lock().expect("no search has panicked");
        // SAFETY: the lock is held, and no reference into the memory is in use.
        unsafe {
            match snapshot {
                Some(snapshot) => self.memory.get().copy_from(&*snapshot.memory, 1),
                None => self.memory.get().write_bytes(0, 1),
            }
        }
        turn
    }

    pub fn snapshot(&self, fingerprint: u64) -> Snapshot<T> {
        let mut memory = Box::new_uninit();
        // SAFETY: the lock is held.
        unsafe { std::ptr::from_mut(&mut *memory).copy_from(self.memory.get(), 1) };
        Snapshot { memory, fingerprint }
    }
}

/// Two with the same fingerprint go on alike.
pub struct Snapshot<T> {
    memory: Box<MaybeUninit<T>>,
    fingerprint: u64,
}

impl<T> Snapshot<T> {
    pub fn memory(&self) -> &T {
        // SAFETY: it is a copy of a place.
        unsafe { self.memory.assume_init_ref() }
    }
}

impl<T> PartialEq for Snapshot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl<T> Hash for Snapshot<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.fingerprint.hash(hasher);
    }
}

// SAFETY: it is only bytes until it is put back.
unsafe impl<T> Send for Snapshot<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Snapshot<T> {}

/// Whether two values have the same bytes, padding included.
pub fn is_same<T>(one: &T, other: &T) -> bool {
    let [one, other] = [one, other].map(|it| std::ptr::from_ref(it).cast());
    // SAFETY: both are valid, and C may compare padding.
    unsafe { libc::memcmp(one, other, size_of::<T>()) == 0 }
}

/// Hashes the bytes of a value, padding included. That can only tell equal values apart.
pub fn hash_bytes<T>(value: &T, hasher: &mut impl Hasher) {
    let bytes = std::hint::black_box(std::ptr::from_ref(value).cast::<u8>());
    // SAFETY: a place starts as zeros, and the compiler cannot see what has left padding there since.
    hasher.write(unsafe { std::slice::from_raw_parts(bytes, size_of::<T>()) });
}
