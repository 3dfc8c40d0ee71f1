//! Reductions and scans.

use core::ffi::c_int;

use moc_kernel::Deadline;
use moc_kernel::raw::Buffer;

use super::operation::{Operation, reduce_with};
use super::{NEVER, apart, root_of};
use crate::comm::Comm;
use crate::datatype::{Datatype, Message, find_committed};
use crate::error::{Class, Error, Result, call_on};
use crate::ffi::{Address, Ptr, natural};
use crate::table::Handle;

type Op = Handle<Operation>;

/// The input, unless it is in place, and the output.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn operands(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
) -> Result<(Option<Message>, Message)> {
    let output = Message::new(output, count, datatype)?;
    if input.is_in_place() {
        return Ok((None, output));
    }
    let input = Message::displaced(input, 0, count as usize, output.layout())?;
    apart(&input, &output).map(|()| (Some(input), output))
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn all(
    comm: &Comm,
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    deadline: Deadline,
) -> Result {
    let (input, output) = operands(input, output, count, datatype)?;
    reduce_with(op, datatype, output.layout(), |how| {
        // SAFETY: the messages are the caller's until this returns.
        Ok(unsafe {
            comm.raw().all_reduce(
                input.as_ref().map(Message::buffer),
                output.buffer(),
                how,
                deadline,
            )
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Allreduce(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Allreduce", comm, |comm| all(comm, input, output, count, datatype, op, NEVER))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Reduce(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    root: c_int,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Reduce", comm, |comm| {
        let root = root_of(comm, root)?;
        let (input, output) = if comm.inner().rank() == root {
            operands(input, output, count, datatype)
                .map(|(input, output)| (input.unwrap_or(output), Some(output)))?
        } else {
            (Message::new(input, count, datatype)?, None)
        };
        let output = output.as_ref().map_or(Buffer::EMPTY, Message::buffer);
        reduce_with(op, datatype, input.layout(), |how| {
            // SAFETY: the messages are the caller's until this returns.
            Ok(unsafe { comm.raw().reduce(root, input.buffer(), output, how, NEVER) }?)
        })
    })
}

fn scan(
    comm: &Comm,
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    exclusive: bool,
) -> Result {
    // The first rank gets no result from an exclusive scan, so it need not give a buffer.
    let (input, output) = if exclusive
        && comm.inner().rank().index() == 0
        && output.pointer().is_null()
        && !input.is_in_place()
    {
        (None, Message::new(input, count, datatype)?)
    } else {
        operands(input, output, count, datatype)?
    };
    let input = input.unwrap_or(output);
    reduce_with(op, datatype, output.layout(), |how| {
        // SAFETY: the messages are the caller's until this returns.
        Ok(unsafe { comm.raw().scan(input.buffer(), output.buffer(), exclusive, how, NEVER) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Scan(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Scan", comm, |comm| scan(comm, input, output, count, datatype, op, false))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Exscan(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Exscan", comm, |comm| scan(comm, input, output, count, datatype, op, true))
}

fn reduce_scatter(
    comm: &Comm,
    input: Address,
    output: Address,
    count: &dyn Fn(usize) -> c_int,
    datatype: Handle<Datatype>,
    op: Op,
) -> Result {
    let layout = find_committed(datatype)?;
    let total = (0..comm.inner().size()).try_fold(0usize, |sum, rank| {
        sum.checked_add(natural(count(rank))?)
            .ok_or(Error::Call(Class::Count, "the counts add up to too much"))
    })?;
    let whole =
        Message::displaced(if input.is_in_place() { output } else { input }, 0, total, layout)?;
    let own = Message::new(output, count(comm.inner().rank().index()), datatype)?;
    if !input.is_in_place() {
        apart(&whole, &own)?;
    }
    let len = |rank| count(rank) as usize * layout.size;
    reduce_with(op, datatype, layout, |how| {
        // SAFETY: the messages are the caller's until this returns.
        Ok(unsafe { comm.raw().reduce_scatter(whole.buffer(), own.buffer(), &len, how, NEVER) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Reduce_scatter(
    input: Address,
    output: Address,
    counts: Ptr<c_int>,
    datatype: Handle<Datatype>,
    op: Op,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Reduce_scatter", comm, |comm| {
        let counts = counts.cells(comm.inner().size())?;
        reduce_scatter(comm, input, output, &|rank| counts[rank].get(), datatype, op)
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Reduce_scatter_block(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Op,
    comm: Handle<Comm>,
) -> c_int {
    call_on("MPI_Reduce_scatter_block", comm, |comm| {
        reduce_scatter(comm, input, output, &|_| count, datatype, op)
    })
}
