//! Reductions and scans.

use core::ffi::c_int;

use moc_kernel::raw::{Drives, Reduction};

use super::blocks::{Type, apart, everyone, root_of, same};
use super::forms::collective;
use crate::call::call_on;
use crate::collective::{Delivery, Form, Operands, Operation, Operator, Outcome};
use crate::collective::{Pairwise, Reduce, Scheme, across};
use crate::comm::Comm;
use crate::datatype::{Layout, Message, TOO_LARGE, find_committed};
use crate::error::Result;
use crate::ffi::{Address, Integer, PROC_NULL, Ptr, ROOT, natural};
use crate::port::Run;
use crate::settings::RANKS;
use crate::table::{Entry, Handle};

type Op = Handle<Operation>;

/// Defines a [`Scheme`] that is one call of the kernel's.
macro_rules! scheme {
    ($name:ident$(($field:ty))? = |$this:pat_param, $run:ident, $operands:ident, $how:ident| $call:expr) => {
        struct $name$(($field))?;

        impl Scheme for $name {
            #[inline(always)]
            async unsafe fn run<D: Drives>(
                &self,
                $run: &Run<'_, D>,
                $operands: &Operands,
                $how: Reduction<'_>,
            ) -> Outcome {
                let $this = self;
                // SAFETY: the buffers are valid until the future has ended.
                unsafe { $call.await }
            }
        }
    };
}

scheme!(
    ToAll =
        |_, run, it, how| run.all_reduce(it.input.as_ref().map(Message::buffer), it.output(), how)
);
scheme!(ToRoot(usize) = |root, run, it, how| run.reduce(root.0, it.input(), it.output(), how));
scheme!(
    Prefix(bool) = |exclusive, run, it, how| run.scan(it.input(), it.output(), exclusive.0, how)
);
scheme!(
    Shares([usize; RANKS]) = |ends, run, it, how| run.reduce_scatter(
        it.input(),
        it.output(),
        &|rank| ends.len(rank),
        how
    )
);

impl Shares {
    fn len(&self, rank: usize) -> usize {
        self.0[rank] - rank.checked_sub(1).map_or(0, |before| self.0[before])
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn operands(
    input: Address,
    output: Address,
    count: impl Integer,
    layout: &'static Layout,
) -> Result<Operands> {
    let count = natural(count)?;
    let output = Message::displaced(output, 0, count, layout)?;
    if input.is_in_place() {
        return Ok(Operands { input: None, output: Some(output) });
    }
    let input = Message::displaced(input, 0, count, layout)?;
    apart(&input, &output).map(|()| Operands { input: Some(input), output: Some(output) })
}

fn only_input(input: Address, count: impl Integer, datatype: Type) -> Result<Operands> {
    Ok(Operands { input: Some(Message::new(input, count, datatype)?), output: None })
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn all_reduce(
    comm: &'static Entry<Comm>,
    form: impl Form,
    input: Address,
    output: Address,
    count: impl Integer,
    datatype: Type,
    op: Op,
) -> Result {
    let layout = find_committed(datatype)?;
    let operands = operands(input, output, count, layout)?;
    let operator = Operator::new(op, datatype, layout)?;
    if comm.is_inter() {
        return across(comm, form, Delivery::Everyone, operands, operator);
    }
    form.launch(comm, Reduce { scheme: ToAll, operands, operator })
}

fn reduce(
    comm: &'static Entry<Comm>,
    form: impl Form,
    (input, output): (Address, Address),
    count: impl Integer,
    datatype: Type,
    op: Op,
    root: c_int,
) -> Result {
    if comm.is_inter() && matches!(root, ROOT | PROC_NULL) {
        let result = same(output, count, datatype);
        let parts = |wanted| result.parts(comm, everyone(comm, wanted).take(1));
        return form
            .launch(comm, Pairwise { sends: parts(false)?, receives: parts(root == ROOT)? });
    }
    let (root, layout) = (root_of(comm, root)?, find_committed(datatype)?);
    let operands = if comm.inner().rank() == root {
        operands(input, output, count, layout)?
    } else {
        only_input(input, count, datatype)?
    };
    let operator = Operator::new(op, datatype, layout)?;
    if comm.is_inter() {
        return across(comm, form, Delivery::ToRoot(root), operands, operator);
    }
    form.launch(comm, Reduce { scheme: ToRoot(root.index()), operands, operator })
}

fn scan(
    comm: &'static Entry<Comm>,
    form: impl Form,
    (input, output): (Address, Address),
    count: impl Integer,
    datatype: Type,
    op: Op,
    exclusive: bool,
) -> Result {
    let layout = comm.intra().and_then(|()| find_committed(datatype))?;
    // The first rank gets no result from an exclusive scan, so it need not give a buffer.
    let operands =
        if exclusive && comm.rank() == 0 && output.pointer().is_null() && !input.is_in_place() {
            only_input(input, count, datatype)?
        } else {
            operands(input, output, count, layout)?
        };
    let operator = Operator::new(op, datatype, layout)?;
    form.launch(comm, Reduce { scheme: Prefix(exclusive), operands, operator })
}

fn reduce_scatter(
    comm: &'static Entry<Comm>,
    form: impl Form,
    (input, output): (Address, Address),
    count: &dyn Fn(usize) -> Result<usize>,
    datatype: Type,
    op: Op,
) -> Result {
    let (layout, mut ends, mut total) = (find_committed(datatype)?, [0; RANKS], 0usize);
    for (rank, end) in ends.iter_mut().enumerate().take(comm.sides.local.len()) {
        total = total.checked_add(count(rank)?).ok_or(TOO_LARGE)?;
        *end = layout.bytes(total)?;
    }
    let is_in_place = input.is_in_place() && !comm.is_inter();
    let whole = Message::displaced(if is_in_place { output } else { input }, 0, total, layout)?;
    let own = Message::displaced(output, 0, count(comm.rank())?, layout)?;
    if !is_in_place {
        apart(&whole, &own)?;
    }
    let operands = Operands { input: Some(whole), output: Some(own) };
    let operator = Operator::new(op, datatype, layout)?;
    if comm.is_inter() {
        return across(comm, form, Delivery::Shares(ends), operands, operator);
    }
    form.launch(comm, Reduce { scheme: Shares(ends), operands, operator })
}

collective! {
    MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init
    (input: Address, output: Address, count: Count, datatype: Type, op: Op)
    all_reduce(input, output, count, datatype, op)
}

collective! {
    MPI_Reduce, MPI_Ireduce, MPI_Reduce_init
    (input: Address, output: Address, count: Count, datatype: Type, op: Op, root: c_int)
    reduce((input, output), count, datatype, op, root)
}

collective! {
    MPI_Scan, MPI_Iscan, MPI_Scan_init
    (input: Address, output: Address, count: Count, datatype: Type, op: Op)
    scan((input, output), count, datatype, op, false)
}

collective! {
    MPI_Exscan, MPI_Iexscan, MPI_Exscan_init
    (input: Address, output: Address, count: Count, datatype: Type, op: Op)
    scan((input, output), count, datatype, op, true)
}

collective! {
    MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init
    (input: Address, output: Address, counts: Ptr<Count>, datatype: Type, op: Op)
    reduce_scatter((input, output), &|rank| natural(counts.at(rank)?), datatype, op)
}

collective! {
    MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init
    (input: Address, output: Address, count: Count, datatype: Type, op: Op)
    reduce_scatter((input, output), &|_| natural(count), datatype, op)
}
