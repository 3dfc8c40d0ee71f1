//! A queue of nodes that lie in their owners' memory: a caller's frame, a future or a table.
//!
//! So a call that waits has a place in order however full the tables are.

use core::cell::Cell;
use core::marker::PhantomPinned;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// A node's neighbours.
pub(crate) struct Hook<T> {
    /// Both are set as the node joins a chain.
    previous: Cell<MaybeUninit<Option<NonNull<T>>>>,
    next: Cell<MaybeUninit<Option<NonNull<T>>>>,
    _pinned: PhantomPinned,
}

impl<T> Hook<T> {
    pub const fn new() -> Self {
        Self {
            previous: Cell::new(MaybeUninit::uninit()),
            next: Cell::new(MaybeUninit::uninit()),
            _pinned: PhantomPinned,
        }
    }
}

/// What can be in a [`Chain`].
///
/// # Safety
///
/// [`hook`](Self::hook) always gives the same field of `self`, which nothing else uses.
pub(crate) unsafe trait Node: Sized {
    fn hook(&self) -> &Hook<Self>;
}

/// The queue. Zeros are an empty one.
pub(crate) struct Chain<T> {
    first: Option<NonNull<T>>,
    last: Option<NonNull<T>>,
}

impl<T: Node> Chain<T> {
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// The nodes in order. The one last given may be removed meanwhile.
    ///
    /// # Safety
    ///
    /// No other is removed meanwhile, and no node's owner runs while it or this is in use.
    pub unsafe fn nodes<'a>(&self) -> Nodes<'a, T> {
        // SAFETY: a node is valid while it is in a chain, and this one is not removed meanwhile.
        Nodes(self.first.map(|node| unsafe { node.as_ref() }))
    }

    /// The nodes in order, while the chain stays as it is.
    pub fn iter(&self) -> Nodes<'_, T> {
        // SAFETY: a node is valid until it is removed, which the borrow prevents.
        unsafe { self.nodes() }
    }

    pub fn last(&self) -> Option<&T> {
        // SAFETY: a node is valid until it is removed, which the borrow prevents.
        self.last.map(|node| unsafe { node.as_ref() })
    }

    /// Takes the first node out, if there is one.
    pub fn pop(&mut self) {
        if let Some(first) = self.first {
            // SAFETY: it is in this chain, and so valid.
            unsafe { self.remove(first.as_ref()) };
        }
    }

    /// Puts `node` last.
    ///
    /// # Safety
    ///
    /// It is in no chain, and stays valid and where it is until it is removed from this one.
    pub unsafe fn push(&mut self, node: &T) {
        // SAFETY: the node is in no chain and stays where it is, and the last is in this one.
        unsafe { self.insert(node, self.last, None) }
    }

    /// # Safety
    ///
    /// `node` is in this chain.
    pub unsafe fn move_to_front(&mut self, node: &T) {
        // SAFETY: the node is in this chain, and so stays where it is; once removed it is in none.
        unsafe {
            self.remove(node);
            self.insert(node, None, self.first);
        }
    }

    /// # Safety
    ///
    /// As for [`push`](Self::push), and the neighbours are next to each other in this chain.
    unsafe fn insert(&mut self, node: &T, previous: Option<NonNull<T>>, next: Option<NonNull<T>>) {
        // SAFETY: the node is valid and in no chain, and the neighbours are in this chain.
        unsafe {
            self.join(previous, Some(node.into()));
            self.join(Some(node.into()), next);
        }
    }

    /// # Safety
    ///
    /// `node` is in this chain.
    pub unsafe fn remove(&mut self, node: &T) {
        // SAFETY: so are its neighbours, which were set as it joined.
        unsafe {
            self.join(
                node.hook().previous.get().assume_init(),
                node.hook().next.get().assume_init(),
            )
        }
    }

    /// # Safety
    ///
    /// Both nodes are valid.
    unsafe fn join(&mut self, left: Option<NonNull<T>>, right: Option<NonNull<T>>) {
        // SAFETY: both nodes are valid.
        unsafe {
            match left {
                Some(left) => left.as_ref().hook().next.set(MaybeUninit::new(right)),
                None => self.first = right,
            }
            match right {
                Some(right) => right.as_ref().hook().previous.set(MaybeUninit::new(left)),
                None => self.last = left,
            }
        }
    }
}

/// A walk along a chain.
pub(crate) struct Nodes<'a, T>(Option<&'a T>);

impl<'a, T: Node> Iterator for Nodes<'a, T> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        let node = self.0?;
        // SAFETY: the node was in a chain, so its hook is set. Only it may have left, so the next is valid.
        self.0 = unsafe { node.hook().next.get().assume_init().map(|next| next.as_ref()) };
        Some(node)
    }
}
