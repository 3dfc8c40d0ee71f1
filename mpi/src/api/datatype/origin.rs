//! Keeping the call that made a datatype, so that the program can decode it.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::NonNull;

use crate::call::call;
use crate::datatype::{Arguments, Combiner, Datatype, Held};
use crate::error::Result;
use crate::ffi::{Integer, Integers, Ptr};
use crate::memory::{self, Block};
use crate::table::{Handle, Shared};

pub type Old = Handle<Datatype>;
pub type New = Ptr<Handle<Datatype>>;

/// One argument of a constructor's, as an array and its length.
#[derive(Clone, Copy)]
pub struct Argument(Integers, usize);

pub fn one<N: Integer>(value: &N) -> Argument {
    many(core::slice::from_ref(value).into(), 1)
}

pub fn many<N: Integer>(array: Ptr<N>, len: usize) -> Argument {
    Argument(N::any(array), len)
}

impl Argument {
    /// Its place in an envelope, which goes by its type.
    fn class(&self) -> usize {
        match self.0 {
            Integers::Ints(_) => 0,
            Integers::Addresses(_) => 1,
            Integers::Counts(_) => 2,
        }
    }
}

/// Notes how a datatype was made. The arguments are kept only if the program's allocator has room:
/// most programs never ask for them, and must not run short of anything on their account.
pub fn mark(
    made: Shared<Datatype>,
    combiner: Combiner,
    numbers: &[Argument],
    types: &[Cell<Old>],
) -> Shared<Datatype> {
    let mut envelope = [0, 0, 0, types.len() as u32];
    numbers.iter().for_each(|argument| envelope[argument.class()] += argument.1 as u32);
    made.combiner.set(combiner);
    made.envelope.set(envelope);
    if memory::has_allocator() {
        made.arguments.set(store(numbers, types));
    }
    made
}

fn store(numbers: &[Argument], types: &[Cell<Old>]) -> Option<NonNull<Arguments>> {
    let len = types.len() + numbers.iter().map(|argument| argument.1).sum::<usize>();
    let bytes = len.checked_mul(size_of::<isize>())?.checked_add(size_of::<Arguments>())?;
    let head = NonNull::new(Block::at_once(bytes)?.leak())?.cast();
    // SAFETY: the block is aligned, and has room for the head and for each word after it.
    unsafe {
        head.write(Arguments { release, types: types.len(), len });
        let mut next = head.add(1).cast::<isize>();
        let mut push = |word| {
            next.write(word);
            next = next.add(1);
        };
        for old in types {
            Held::keep(old.get().0);
            push(old.get().0 as isize);
        }
        for class in 0..3 {
            for Argument(array, len) in numbers.iter().filter(|it| it.class() == class) {
                // The constructor has read each number, and found that it fits.
                (0..*len).for_each(|at| push(array.at(at).unwrap_or(0) as isize));
            }
        }
    }
    Some(head)
}

/// The handles of the datatypes among the arguments, and then the numbers in their envelope's order.
///
/// # Safety
///
/// `head` belongs to a datatype that outlives the slices.
pub unsafe fn words<'a>(head: NonNull<Arguments>) -> (&'a [isize], &'a [isize]) {
    // SAFETY: the datatype outlives the slices, and `store` wrote that many words after the head.
    unsafe {
        let Arguments { types, len, .. } = head.read();
        core::slice::from_raw_parts(head.add(1).cast().as_ptr(), len).split_at(types)
    }
}

/// # Safety
///
/// `store` made `head`, which is not used again.
unsafe fn release(head: NonNull<Arguments>) {
    // SAFETY: `head` is not used again, and `store` kept each datatype and leaked the block.
    unsafe {
        words(head).0.iter().for_each(|old| Held::let_go(*old as usize));
        drop(Block::take_back(head.cast().as_ptr()));
    }
}

/// The frame of a constructor.
pub fn make(
    name: &'static str,
    new: New,
    body: impl FnOnce() -> Result<Shared<Datatype>>,
) -> c_int {
    call(name, || {
        new.cell()?.set(body()?.publish());
        Ok(())
    })
}
