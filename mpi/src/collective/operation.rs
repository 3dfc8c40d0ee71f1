//! Operations, and how the kernel is to apply one to a datatype.

use core::ffi::c_int;
use core::num::NonZeroUsize;
use core::ptr;

use moc_kernel::raw::Reduction;

use super::arithmetic::{self, Arithmetic};
use crate::datatype::{Datatype, Held, Layout, Message};
use crate::error::{Class, Result, require};
use crate::memory;
use crate::pool::ALIGN;
use crate::settings::{SCRATCH, WORKSPACE};
use crate::table::{Entry, Handle, stored};

pub type Callback<N> = unsafe extern "C" fn(*const u8, *mut u8, &mut N, &mut Handle<Datatype>);

/// The program's function, by the type of its count.
#[derive(Clone, Copy)]
pub enum Function {
    Plain(Callback<c_int>),
    Large(Callback<i64>),
}

impl Function {
    /// # Safety
    ///
    /// Each side has `count` elements of the datatype, which are `extent` apart.
    unsafe fn call(
        self,
        (left, right): (*const u8, *mut u8),
        count: usize,
        (datatype, extent): (Handle<Datatype>, isize),
    ) {
        const MOST: usize = c_int::MAX as usize;
        // SAFETY: the program gave the function for such elements.
        unsafe {
            match self {
                Self::Large(function) => {
                    function(left, right, &mut (count as i64), &mut { datatype })
                }
                Self::Plain(function) => (0..count).step_by(MOST).for_each(|done| {
                    let (skip, now) =
                        ((done as isize).wrapping_mul(extent), MOST.min(count - done));
                    let (left, right) = (left.wrapping_offset(skip), right.wrapping_offset(skip));
                    function(left, right, &mut (now as c_int), &mut { datatype });
                }),
            }
        }
    }
}

/// An operation of the program's own.
pub struct Operation {
    function: Function,
    pub commutes: bool,
    /// A pointer, so that a program that makes no operation links no [`Caller`].
    operator: fn(Function, Handle<Datatype>, &'static Layout) -> Operator,
}

impl Operation {
    pub fn new(function: Function, commutes: bool) -> Self {
        let operator = |function, datatype, layout| {
            let method = Method::Own(Caller::new(function, datatype, layout));
            Operator { method, layout, _datatype: Held::new(layout) }
        };
        Self { function, commutes, operator }
    }
}

stored!(Operation, OPERATIONS, Op, "operation");

/// An operation on the elements of one datatype, which it keeps alive.
pub struct Operator {
    method: Method,
    layout: &'static Layout,
    _datatype: Held,
}

enum Method {
    Predefined(Arithmetic),
    Own(Caller),
}

impl Operator {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn new(
        op: Handle<Operation>,
        datatype: Handle<Datatype>,
        layout: &'static Layout,
    ) -> Result<Self> {
        let Some(arithmetic) = arithmetic::find(op.0, layout.kind) else {
            return Self::own(op, datatype, layout);
        };
        Ok(Self { method: Method::Predefined(arithmetic), layout, _datatype: Held::new(layout) })
    }

    /// Out of line, or a predefined method would be copied as if it were as large.
    #[inline(never)]
    fn own(
        op: Handle<Operation>,
        datatype: Handle<Datatype>,
        layout: &'static Layout,
    ) -> Result<Self> {
        let is_own = !arithmetic::is_predefined(op.0);
        require(is_own, Class::Op, "the operation is not defined for this datatype")?;
        Entry::find(op).map(|own| (own.operator)(own.function, datatype, layout))
    }

    /// The bytes of spare memory that it takes: the kernel's scratch space, and then its own.
    #[inline(always)]
    pub fn spare(&self) -> usize {
        match &self.method {
            Method::Predefined(_) => SCRATCH,
            Method::Own(own) => own.scratch.saturating_add(own.side.map_or(0, |side| 2 * side.len)),
        }
    }

    #[inline(always)]
    pub fn reduction<'a>(
        &self,
        spare: *mut u8,
        combine: &'a dyn Fn(*const u8, *mut u8, usize),
    ) -> Reduction<'a> {
        let (element, len) = match &self.method {
            Method::Predefined(arithmetic) => (arithmetic.element, SCRATCH),
            Method::Own(own) => (self.layout.size, own.scratch),
        };
        Reduction { element, combine, scratch: ptr::slice_from_raw_parts_mut(spare, len) }
    }

    /// See [`Reduction::combine`].
    ///
    /// # Safety
    ///
    /// Each operand has `count` packed and aligned elements, and `spare` is its aligned spare memory.
    #[inline(always)]
    pub unsafe fn combine(&self, spare: *mut u8, left: *const u8, right: *mut u8, count: usize) {
        // SAFETY: each operand has `count` aligned elements, and `spare` is this operator's.
        unsafe {
            match &self.method {
                Method::Predefined(arithmetic) => (arithmetic.combine)(left, right, count),
                Method::Own(own) => (own.combine)(own, self.layout, spare, (left, right), count),
            }
        }
    }

    /// Combines the `count` elements of `left` into `right`.
    ///
    /// # Safety
    ///
    /// The messages are valid, and have this operator's datatype.
    pub unsafe fn apply(&self, left: &Message, right: &Message, count: usize) {
        // SAFETY: the messages are valid, and the method was chosen for their datatype.
        unsafe {
            match self.method {
                Method::Own(_) if count == 0 => {}
                Method::Own(Caller { function, datatype, .. }) => {
                    function.call(
                        (left.base(), right.base()),
                        count,
                        (datatype, self.layout.extent),
                    );
                }
                Method::Predefined(arithmetic) => arithmetic.apply(left, right),
            }
        }
    }
}

/// Calls the program's function, which expects elements laid out as in its own buffers.
struct Caller {
    /// [`Self::combine`], which only [`Self::new`] links.
    combine: Combine,
    function: Function,
    datatype: Handle<Datatype>,
    /// The bytes of the kernel's scratch space.
    scratch: usize,
    /// How each operand is laid out after that, unless packed elements will do.
    side: Option<Side>,
}

type Combine = unsafe fn(&Caller, &'static Layout, *mut u8, (*const u8, *mut u8), usize);

#[derive(Clone, Copy)]
struct Side {
    len: usize,
    /// The offset of an element's first byte.
    lowest: isize,
    /// How many elements fit.
    batch: NonZeroUsize,
}

impl Caller {
    fn new(function: Function, datatype: Handle<Datatype>, layout: &Layout) -> Self {
        let (combine, align) = (Self::combine, isize::from(layout.align.max(1)));
        let scratch = SCRATCH.max(layout.size.saturating_mul(2));
        if layout.size == 0 || layout.contiguous && layout.first % align == 0 {
            return Self { combine, function, datatype, scratch, side: None };
        }
        // A function may assign whole structs, so an element's padding needs room too.
        let padded = layout.extent > layout.span && layout.lower <= layout.first;
        let lowest = if padded { layout.lower } else { layout.first };
        let end = layout.first.wrapping_add(layout.span);
        let highest = if padded { end.max(lowest.wrapping_add(layout.extent)) } else { end };
        let one = (highest.wrapping_sub(lowest) as usize).min(usize::MAX / 4) + 2 * ALIGN;
        let most =
            if memory::has_allocator() { SCRATCH } else { WORKSPACE.saturating_sub(scratch) / 2 };
        let len = one.max(most.min(SCRATCH));
        let more =
            if layout.extent >= layout.span { (len - one) / layout.extent as usize } else { 0 };
        let side = Some(Side { len, lowest, batch: NonZeroUsize::MIN.saturating_add(more) });
        Self { combine, function, datatype, scratch, side }
    }

    /// # Safety
    ///
    /// As for [`Operator::combine`].
    unsafe fn combine(
        &self,
        layout: &'static Layout,
        spare: *mut u8,
        (left, right): (*const u8, *mut u8),
        count: usize,
    ) {
        let back = layout.first.wrapping_neg();
        // SAFETY: each operand has `count` elements, and a batch fits a side.
        unsafe {
            let call = |left, right, count: usize| {
                self.function.call((left, right), count, (self.datatype, layout.extent));
            };
            let Some(Side { len, lowest, batch }) = self.side else {
                return call(left.wrapping_offset(back), right.wrapping_offset(back), count);
            };
            let bases = [0, len].map(|at| {
                let side = spare.add(self.scratch + at).wrapping_offset(lowest.wrapping_neg());
                side.map_addr(|base| base.wrapping_add(ALIGN - 1) & !(ALIGN - 1))
            });
            for done in (0..count).step_by(batch.get()) {
                let now = batch.get().min(count - done);
                let (offset, len) = (done * layout.size, now * layout.size);
                let [input, output] = bases.map(|base| Message::within(base, len, layout));
                input.unpack(0, left.add(offset), len);
                output.unpack(0, right.add(offset), len);
                call(bases[0], bases[1], now);
                output.pack(0, right.add(offset), len);
            }
        }
    }
}
