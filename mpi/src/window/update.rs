//! What an access does to the values at its target.

use crate::collective::arithmetic::{self, NO_OP, REPLACE};
use crate::datatype::{Kind, Layout, Message, Number, Shape};
use crate::error::{Class, Error, Result, require};

/// Beside the predefined operations: replace the value if it is the one expected.
const SWAP: usize = 0x3e;

#[derive(Clone, Copy)]
pub struct Update {
    pub op: u8,
    /// The code of the values' [`Kind`].
    pub kind: u8,
    pub is_atomic: bool,
    /// The bytes of the value that a swap expects.
    pub expected: [u8; 8],
}

impl Update {
    pub const PUT: Self = Self { op: REPLACE as u8, kind: 0, is_atomic: false, expected: [0; 8] };
    pub const GET: Self = Self { op: NO_OP as u8, ..Self::PUT };

    /// The operation with this handle, on `target` with the values of `origin`.
    pub fn accumulate(op: usize, origin: &Message, target: &Layout) -> Result<Self> {
        if !matches!(op, REPLACE | NO_OP) && origin.len() != 0 {
            let cause = "the operation is not a predefined one for this datatype";
            arithmetic::find(op, target.kind).ok_or(Error::Call(Class::Op, cause))?;
            let is_alike = origin.layout().kind == target.kind;
            require(is_alike, Class::Type, "the origin's values are not of the target's type")?;
        }
        require(arithmetic::is_predefined(op), Class::Op, "the operation is not a predefined one")?;
        Ok(Self { op: op as u8, kind: target.kind.code(), is_atomic: true, expected: [0; 8] })
    }

    /// A compare and swap that expects the one value of `compare`.
    ///
    /// # Safety
    ///
    /// The message is valid.
    pub unsafe fn swap(compare: &Message) -> Result<Self> {
        let is_whole = match compare.layout().kind {
            Kind::Number(Number::Float | Number::Double | Number::LongDouble) => false,
            kind => matches!(kind, Kind::Number(_) | Kind::Byte | Kind::Bool | Kind::Logical),
        };
        let is_basic = matches!(compare.layout().shape, Shape::Basic);
        require(is_whole && is_basic, Class::Type, "only an integer or a truth can be swapped")?;
        let mut expected = [0; 8];
        // SAFETY: no such value is longer.
        unsafe { compare.pack(0, expected.as_mut_ptr(), compare.len()) };
        Ok(Self { op: SWAP as u8, kind: 0, is_atomic: true, expected })
    }

    /// Whether it may change the target, and so has values from the origin.
    #[inline(always)]
    pub fn writes(&self) -> bool {
        usize::from(self.op) != NO_OP
    }

    /// Whether the target's new values depend on its old ones.
    pub fn reads(&self) -> bool {
        usize::from(self.op) != REPLACE
    }

    /// Copies `target` to any `result`, and then updates it.
    ///
    /// # Safety
    ///
    /// The messages are valid, and `result` is no shorter than `target`. If this
    /// [`writes`](Self::writes), `origin` is as long as that.
    #[inline(always)]
    pub unsafe fn apply(&self, origin: &Message, target: &Message, result: Option<&Message>) {
        // SAFETY: every access stays within the length of `target`.
        unsafe {
            result.inspect(|result| target.copy_to(result));
            match usize::from(self.op) {
                NO_OP => {}
                REPLACE => origin.copy_to(target),
                SWAP => {
                    let mut found = [0; 8];
                    target.pack(0, found.as_mut_ptr(), target.len().min(found.len()));
                    if found == self.expected {
                        origin.copy_to(target);
                    }
                }
                op => {
                    let found = Kind::from_code(self.kind).and_then(|it| arithmetic::find(op, it));
                    found.inspect(|arithmetic| arithmetic.apply(origin, target));
                }
            }
        }
    }
}
