//! The table of the program's datatypes.

use core::cell::Cell;
use core::ptr::NonNull;

use super::blocks::{self, Block};
use super::layout::{Layout, Shape};
use super::predefined;
use crate::error::{Class, Result, require};
use crate::table::{Entry, Handle, Shared, stored};

pub const NULL: Handle<Datatype> = Handle::new(0x200);

/// The constructor that made a datatype, with the value of its `MPI_COMBINER_`.
#[derive(Clone, Copy)]
pub enum Combiner {
    /// None of the program's. If the program has it, it stands for its only child.
    StandIn = 0,
    Dup = 102,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    Resized = 116,
}

/// The head of a constructor's arguments, which follow it as `len` words.
pub struct Arguments {
    /// A pointer, so that a program that makes no datatype does not link it.
    pub release: unsafe fn(NonNull<Self>),
    /// How many of the words are datatypes.
    pub types: usize,
    pub len: usize,
}

/// A derived datatype. It keeps its layout's children alive.
pub struct Datatype {
    pub layout: Layout,
    pub committed: Cell<bool>,
    pub combiner: Cell<Combiner>,
    /// How many integers, addresses, large counts and datatypes its constructor took.
    pub envelope: Cell<[u32; 4]>,
    pub arguments: Cell<Option<NonNull<Arguments>>>,
}

stored!(Datatype, TYPES, Type, "datatype");

impl Datatype {
    pub fn new(layout: Layout) -> Self {
        if let Shape::Strided { child, .. } = layout.shape {
            Held::keep(child.handle);
        }
        let (committed, combiner) = (false.into(), Combiner::StandIn.into());
        Self { layout, committed, combiner, envelope: [0, 0, 0, 1].into(), arguments: None.into() }
    }

    /// Gives a new datatype its `count` blocks.
    pub fn set_blocks(&self, count: usize, blocks: &mut dyn Iterator<Item = Block>) -> Result {
        let mut held = blocks.inspect(|block| Held::keep(block.child.handle));
        blocks::store(&self.layout, count, &mut held)
    }
}

impl Drop for Datatype {
    fn drop(&mut self) {
        // SAFETY: `new` and `set_blocks` kept each child, and the arguments are this datatype's alone.
        unsafe {
            match self.layout.shape {
                Shape::Strided { child, .. } => Held::let_go(child.handle),
                Shape::Blocks => blocks::free(&self.layout)
                    .iter()
                    .for_each(|block| Held::let_go(block.child.handle)),
                Shape::Basic | Shape::Pair { .. } => {}
            }
            if let Some(arguments) = self.arguments.get() {
                (arguments.as_ref().release)(arguments);
            }
        }
    }
}

/// Keeps a layout alive, even after the program has freed its datatype.
pub struct Held {
    entry: Option<Shared<Datatype>>,
}

impl Held {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn new(layout: &Layout) -> Self {
        Self::of(layout.handle)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn of(handle: usize) -> Self {
        Self { entry: Entry::find_unpublished(Handle::new(handle)).map(Entry::share) }
    }

    /// Whether the program has freed the datatype.
    pub fn is_freed(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| !entry.is_published())
    }

    /// Keeps a datatype alive for an owner that has no room for a `Held`.
    pub fn keep(handle: usize) {
        core::mem::forget(Self::of(handle));
    }

    /// # Safety
    ///
    /// It undoes one call of [`keep`](Self::keep).
    pub unsafe fn let_go(handle: usize) {
        let held = Self::of(handle);
        // SAFETY: this stands for the copy that `keep` forgot.
        drop(unsafe { core::ptr::read(&held) });
    }
}

pub fn find(handle: Handle<Datatype>) -> Result<&'static Layout> {
    predefined::find(handle.0).map_or_else(|| Ok(&Entry::find(handle)?.layout), Ok)
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn find_committed(handle: Handle<Datatype>) -> Result<&'static Layout> {
    #[inline(never)]
    fn derived(handle: Handle<Datatype>) -> Result<&'static Layout> {
        let datatype = Entry::find(handle)?;
        require(datatype.committed.get(), Class::Type, "the datatype is not committed")?;
        Ok(&datatype.layout)
    }
    predefined::find(handle.0).map_or_else(|| derived(handle), Ok)
}
