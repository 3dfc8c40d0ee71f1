//! The tables behind handles. An entry lives while its handle or anything else refers to it.

use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Deref;

use crate::error::{Error, Result};
use crate::memory::Block;
use crate::shortage::{self, Shortage};

/// Predefined handles lie below this, and a table's entries from it on.
const FIRST: usize = 0x1000;

/// C's name for a `T`.
#[repr(transparent)]
pub struct Handle<T>(pub usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const fn new(value: usize) -> Self {
        Self(value, PhantomData)
    }

    /// Its place in its table.
    pub const fn index(self) -> usize {
        self.0.wrapping_sub(FIRST)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A kind of object that has a table.
pub trait Stored: Sized + 'static {
    /// The error for a handle that names nothing.
    const UNKNOWN: Error;
    /// The error for a full table.
    const FULL: Error;

    fn table() -> &'static Table<Self>;

    /// Only making an entry names this, so a program that makes none links none.
    fn room() -> &'static [Entry<Self>];

    /// Where it goes on in the heap, if it does.
    #[inline(always)]
    fn growth() -> Option<&'static Growth<Self>> {
        None
    }
}

/// Gives a type its table.
#[rustfmt::skip] // It would indent the long attribute further at each run.
macro_rules! stored {
    ($type:ty, $size:ident, $class:ident, $noun:literal $(, $grows:ident)?) => {
        impl $crate::table::Stored for $type {
            const UNKNOWN: $crate::error::Error = $crate::error::Error::Call(
                $crate::error::Class::$class,
                concat!("the ", $noun, " is null, freed or not valid"),
            );
            const FULL: $crate::error::Error = $crate::error::Error::Call(
                $crate::error::Class::NoMem,
                concat!(
                    "the ",
                    $noun,
                    " table is full; its setting is MOC_MPI_",
                    stringify!($size)
                ),
            );

            #[inline(always)]
            fn table() -> &'static $crate::table::Table<Self> {
                static TABLE: $crate::ffi::Global<$crate::table::Table<$type>> =
                    $crate::ffi::Global($crate::table::Table::new());
                &TABLE.0
            }

            #[inline(always)]
            fn room() -> &'static [$crate::table::Entry<Self>] {
                type Entries = [$crate::table::Entry<$type>; $crate::settings::$size];
                // LLVM would merge it with other statics, and each would then bring all into a program.
                #[cfg_attr(
                    target_os = "none",
                    unsafe(link_section = concat!(".bss.moc.", stringify!($size)))
                )]
                static ROOM: $crate::ffi::Global<Entries> =
                    $crate::ffi::Global($crate::table::Entry::unused());
                &ROOM.0
            }

            $(
                #[inline(always)]
                #[doc = stringify!($grows)]
                fn growth() -> Option<&'static $crate::table::Growth<Self>> {
                    static GROWTH: $crate::ffi::Global<$crate::table::Growth<$type>> =
                        $crate::ffi::Global($crate::table::Growth::new());
                    Some(&GROWTH.0)
                }
            )?
        }
    };
}
pub(crate) use stored;

pub struct Table<T: 'static> {
    /// One more than the index of the entry that was freed last, or 0.
    free: Cell<usize>,
    /// The entries that have ever been used.
    reached: Cell<&'static [Entry<T>]>,
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self { free: Cell::new(0), reached: Cell::new(&[]) }
    }
}

/// The entries of a table beyond its room. Each part is as long as all before it, and is kept for good.
pub struct Growth<T: 'static> {
    parts: [Cell<*const Entry<T>>; MOST_PARTS],
    /// How many entries they hold, and how many of those have ever been used.
    len: Cell<usize>,
    reached: Cell<usize>,
    /// The length of the room. Naming that would link it.
    first: Cell<usize>,
}

const MOST_PARTS: usize = if usize::BITS > 32 { 31 } else { 20 };

impl<T> Growth<T> {
    pub const fn new() -> Self {
        let parts = [const { Cell::new(core::ptr::null()) }; MOST_PARTS];
        Self { parts, len: Cell::new(0), reached: Cell::new(0), first: Cell::new(0) }
    }

    /// The entry at this `index` in the table, if it has been reached.
    #[inline(never)]
    fn get(&self, index: usize) -> Option<&'static Entry<T>> {
        let is_reached = index.checked_sub(self.first.get())? < self.reached.get();
        // SAFETY: such an entry has been written, and its part is never freed.
        self.place(index).filter(|_| is_reached).map(|entry| unsafe { &*entry })
    }

    fn place(&self, index: usize) -> Option<*const Entry<T>> {
        let part = index.checked_div(self.first.get())?.checked_ilog2()?;
        Some(self.parts.get(part as usize)?.get().wrapping_add(index - (self.first.get() << part)))
    }

    /// Brings one more entry into use, and gives its index.
    #[inline(never)]
    fn reach(&self) -> Option<(usize, &'static Entry<T>)> {
        let index = self.first.get() + self.reached.get();
        let entry = self.place(index).filter(|_| self.reached.get() < self.len.get())?;
        self.reached.update(|reached| reached + 1);
        // SAFETY: it lies in a part, nothing refers to it yet, and zeros are an unused entry.
        unsafe { entry.cast_mut().write_bytes(0, 1) };
        Some((index, self.get(index)?))
    }

    /// Doubles a table whose room has `first` entries, if the heap allows. An index has to fit 31 bits.
    fn double(&self, first: usize) -> Option<()> {
        let len = Some(first + self.len.get()).filter(|len| *len <= 1 << 30)?;
        let part = self.parts.get(len.checked_div(first)?.checked_ilog2()? as usize)?;
        part.set(Block::in_heap(len.checked_mul(size_of::<Entry<T>>())?)?.leak().cast());
        self.first.set(first);
        self.len.update(|before| before + len);
        Some(())
    }
}

/// One place in a table. A reference to it is only made while it is in use, and is kept beyond the
/// current call, or across a callback, only as a [`Shared`].
pub struct Entry<T> {
    value: UnsafeCell<MaybeUninit<T>>,
    users: Cell<u32>,
    /// The entry's own index while it is in use, and else the free list's next link.
    link: Cell<u32>,
    /// The program has a handle, which counts as a user.
    published: Cell<bool>,
}

impl<T> Entry<T> {
    /// All zeros, so that they take no room in the image and unused pages are never touched.
    pub const fn unused<const N: usize>() -> [Self; N] {
        // SAFETY: every field is a number, a flag or `MaybeUninit`.
        unsafe { MaybeUninit::zeroed().assume_init() }
    }
}

impl<T> Deref for Entry<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: references are made only to entries in use.
        unsafe { (*self.value.get()).assume_init_ref() }
    }
}

impl<T: Stored> Entry<T> {
    #[inline(always)]
    fn get(index: usize) -> Option<&'static Self> {
        T::table().reached.get().get(index).or_else(|| T::growth()?.get(index))
    }

    /// How many entries have ever been used.
    pub fn reached() -> usize {
        T::table().reached.get().len() + T::growth().map_or(0, |it| it.reached.get())
    }

    #[inline(always)]
    pub fn find(handle: Handle<T>) -> Result<&'static Self> {
        Self::get(handle.index()).filter(|entry| entry.published.get()).ok_or(T::UNKNOWN)
    }

    /// The entry that has or had this handle, if it is still in use.
    pub fn find_unpublished(handle: Handle<T>) -> Option<&'static Self> {
        Self::at(handle.index())
    }

    /// The entry at `index`, if it is in use.
    pub fn at(index: usize) -> Option<&'static Self> {
        Self::get(index).filter(|entry| entry.users.get() != 0)
    }

    /// Every entry in use.
    pub fn all() -> impl Iterator<Item = Shared<T>> {
        (0..Self::reached()).filter_map(Self::at).map(Self::share)
    }

    #[inline(always)]
    pub fn handle(&self) -> Handle<T> {
        Handle::new(FIRST + self.link.get() as usize)
    }

    #[inline(always)]
    pub fn share(&'static self) -> Shared<T> {
        self.users.set(self.users.get() + 1);
        Shared(self)
    }

    /// Whether the program has its handle.
    pub fn is_published(&self) -> bool {
        self.published.get()
    }

    /// Takes the handle back from the program.
    #[inline(always)]
    pub fn withdraw(&'static self) -> Shared<T> {
        if self.published.replace(false) { Shared(self) } else { self.share() }
    }
}

/// Keeps an entry in use.
pub struct Shared<T: Stored>(&'static Entry<T>);

impl<T: Stored> Shared<T> {
    #[inline(always)]
    pub fn new(value: T) -> Result<Self> {
        Self::new_with(|_| value)
    }

    /// Stores a value that knows its own handle.
    #[inline(always)]
    pub fn new_with(make: impl FnOnce(Handle<T>) -> T) -> Result<Self> {
        let table = T::table();
        let reused = table.free.get().checked_sub(1);
        let index = reused.unwrap_or(table.reached.get().len());
        let (index, entry) = match (T::room().get(index), T::growth(), reused) {
            (Some(entry), _, None) => {
                table.reached.set(&T::room()[..=index]);
                Some((index, entry))
            }
            (Some(entry), ..) => Some((index, entry)),
            (None, growth, None) => growth.and_then(Growth::reach),
            (None, growth, _) => growth.and_then(|it| Some((index, it.get(index)?))),
        }
        .ok_or(T::FULL)?;
        // The link of a new entry is 0.
        table.free.set(entry.link.replace(index as u32) as usize);
        // SAFETY: the entry was free, so nothing refers to its value.
        unsafe { (*entry.value.get()).write(make(entry.handle())) };
        Ok(entry.share())
    }

    /// Whether [`new`](Self::new) would fail.
    #[inline(always)]
    pub fn is_full() -> bool {
        T::table().free.get() == 0
            && T::table().reached.get().len() == T::room().len()
            && T::growth().is_none_or(|it| it.reached.get() == it.len.get())
    }

    /// Doubles the table, if it grows and the heap has room.
    pub fn grow() {
        T::growth().and_then(|it| it.double(T::room().len()));
    }

    /// A number that changes when an entry is freed.
    pub fn last_freed() -> usize {
        T::table().free.get()
    }

    /// If the table is full, waits for an entry that only a request keeps in use.
    #[inline(always)]
    pub fn make_room(shortage: Shortage) {
        if Self::is_full() {
            shortage::outlast(shortage, T::FULL, &mut || !Self::is_full());
        }
    }

    #[inline(always)]
    pub fn entry(&self) -> &'static Entry<T> {
        self.0
    }

    /// Hands a new entry to the program.
    #[inline(always)]
    pub fn publish(self) -> Handle<T> {
        let entry = core::mem::ManuallyDrop::new(self).0;
        entry.published.set(true);
        entry.handle()
    }
}

impl<T: Stored> Clone for Shared<T> {
    fn clone(&self) -> Self {
        self.0.share()
    }
}

impl<T: Stored> Deref for Shared<T> {
    type Target = Entry<T>;

    #[inline(always)]
    fn deref(&self) -> &Entry<T> {
        self.0
    }
}

impl<T: Stored> Drop for Shared<T> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn drop(&mut self) {
        let entry = self.0;
        entry.users.set(entry.users.get() - 1);
        if entry.users.get() == 0 {
            // SAFETY: this was the value's last user.
            unsafe { entry.vacate() };
        }
    }
}

impl<T: Stored> Entry<T> {
    /// Kept apart, so that a drop that is not the last one is inlined.
    #[inline(never)]
    unsafe fn vacate(&self) {
        // SAFETY: the value has no user left.
        unsafe { (*self.value.get()).assume_init_drop() };
        let next = T::table().free.replace(self.link.get() as usize + 1);
        self.link.set(next as u32);
    }
}
