//! The collectives that combine.

use moc_kernel::raw::{Buffer, Drives, Reduction};

use super::form::{Collective, Outcome};
use super::operation::Operator;
use crate::datatype::Message;
use crate::port::Run;

/// This rank's input, unless it is in the output, and its output if it has one.
#[derive(Clone, Copy)]
pub struct Operands {
    pub input: Option<Message>,
    pub output: Option<Message>,
}

impl Operands {
    #[inline(always)]
    pub fn output(&self) -> Buffer {
        self.output.as_ref().map_or(Buffer::EMPTY, Message::buffer)
    }

    #[inline(always)]
    pub fn input(&self) -> Buffer {
        self.input.as_ref().map_or_else(|| self.output(), Message::buffer)
    }
}

/// One of the kernel's reductions, with what it needs beside the operands.
pub trait Scheme: 'static {
    /// # Safety
    ///
    /// As for [`Collective::run`].
    async unsafe fn run<D: Drives>(
        &self,
        run: &Run<'_, D>,
        operands: &Operands,
        how: Reduction<'_>,
    ) -> Outcome;

    /// The spare bytes that it takes, just before the operator's.
    #[inline(always)]
    fn spare(&self) -> usize {
        0
    }
}

pub struct Reduce<S> {
    pub scheme: S,
    pub operands: Operands,
    pub operator: Operator,
}

impl<S: Scheme> Collective for Reduce<S> {
    #[inline(always)]
    fn spare(&self) -> usize {
        self.scheme.spare().saturating_add(self.operator.spare())
    }

    #[inline(always)]
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, spare: *mut u8) -> Outcome {
        let spare = spare.wrapping_add(self.scheme.spare());
        // SAFETY: the buffers are valid, and the kernel passes whole packed elements.
        unsafe {
            let combine = &|left, right, count| self.operator.combine(spare, left, right, count);
            self.scheme.run(run, &self.operands, self.operator.reduction(spare, combine)).await
        }
    }
}
