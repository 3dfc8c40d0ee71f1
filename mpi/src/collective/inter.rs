//! Joining two groups, and reducing across them.

use core::ops::Range;

use moc_kernel::raw::{Buffer, Drives, Reduction};
use moc_kernel::{Rank, Tag};

use super::form::{Form, Outcome, Until};
use super::operation::Operator;
use super::reduction::{Operands, Reduce, Scheme};
use crate::comm::{Comm, Sides};
use crate::error::{Class, Error, Result, require};
use crate::ffi::Hook;
use crate::group::Group;
use crate::port::{Communicator, Run};
use crate::settings::RANKS;
use crate::table::Entry;
use crate::universe;

type Launch = fn(&'static Entry<Comm>, Until, Delivery, Operands, Operator) -> Result;

/// The blocking [`launch`], which brings three more collectives into a program.
static BLOCKING: Hook<Launch> = Hook::new();

/// Joins the local group of `comm` and `remote`, whose members all call this with one `tag`. Every
/// intercommunicator comes from here, or from one that did.
pub fn connect(comm: &Comm, remote: &Group, tag: Tag) -> Result<(Communicator, Sides)> {
    BLOCKING.set(Some(launch));
    let local = comm.group(true);
    let disjoint = remote.members().all(|member| local.rank_of(member).is_none());
    require(disjoint, Class::Comm, "the two groups overlap")?;
    let leads = local.members().next() < remote.members().next();
    let (first, second) = if leads { (&local, remote) } else { (remote, &local) };
    let both: heapless::Vec<_, RANKS> =
        first.members().chain(second.members()).take(RANKS).map(Rank::new).collect();
    let sides = Sides::inter(first.size(), both.len(), leads);
    Ok((universe::connect(comm.all, &both, tag)?, sides))
}

/// Launches a reduction on an intercommunicator.
#[inline(always)]
pub fn across(
    comm: &'static Entry<Comm>,
    form: impl Form,
    delivery: Delivery,
    operands: Operands,
    operator: Operator,
) -> Result {
    // A hook for the other forms would link requests into every program that joins groups.
    let Some(until) = form.blocking() else {
        return launch(comm, form, delivery, operands, operator);
    };
    BLOCKING.get().ok_or(Comm::NOT_INTER)?(comm, until, delivery, operands, operator)
}

#[inline(never)]
fn launch(
    comm: &'static Entry<Comm>,
    form: impl Form,
    delivery: Delivery,
    operands: Operands,
    operator: Operator,
) -> Result {
    let in_place = Error::Call(Class::Buffer, "an intercommunicator takes no MPI_IN_PLACE");
    let len = operands.input.ok_or(in_place)?.len();
    let (local, remote_leader) = (comm.sides.local.clone(), comm.sides.remote.start.into());
    let held = if comm.rank() == 0 { len } else { 0 };
    let scheme = Across { local, remote_leader, delivery, held };
    form.launch(comm, Reduce { scheme, operands, operator })
}

/// Where the result of the remote group goes in the local one.
#[allow(clippy::large_enum_variant, reason = "there may be no heap")]
pub enum Delivery {
    /// Nowhere, and this group's goes to that rank of the kernel's.
    ToRoot(Rank),
    Everyone,
    /// To each rank its share, which ends at these bytes.
    Shares([usize; RANKS]),
}

/// A reduction on an intercommunicator. Each group reduces to its first rank, which hands that on.
struct Across {
    local: Range<u8>,
    remote_leader: usize,
    delivery: Delivery,
    /// The bytes of a whole result on the first rank, and else 0.
    held: usize,
}

impl Scheme for Across {
    fn spare(&self) -> usize {
        let copies = if matches!(self.delivery, Delivery::Shares(_)) { 2 } else { 1 };
        self.held.saturating_mul(copies).saturating_add(15) & !15
    }

    async unsafe fn run<D: Drives>(
        &self,
        run: &Run<'_, D>,
        operands: &Operands,
        how: Reduction<'_>,
    ) -> Outcome {
        let start = how.scratch.cast::<u8>().wrapping_sub(self.spare());
        let (ours, theirs) = (Buffer::new(start, self.held), start.wrapping_add(self.held));
        let members = run.pick(self.local.clone().map(Rank::new))?;
        // SAFETY: this run has just picked them.
        let (group, output) = (unsafe { run.among(&members) }, operands.output());
        let (to, into) = match self.delivery {
            Delivery::ToRoot(root) => (root.index(), None),
            Delivery::Everyone => (self.remote_leader, Some(output)),
            Delivery::Shares(_) => (self.remote_leader, Some(Buffer::new(theirs, self.held))),
        };
        // SAFETY: the buffers are valid, and the results lie in the spare bytes.
        unsafe {
            group.reduce(0, operands.input(), ours, how).await?;
            if group.rank() == 0 {
                run.exchange(Some((to, ours)), into.map(|into| (to, into))).await?;
            }
            match &self.delivery {
                Delivery::ToRoot(_) => Ok(()),
                Delivery::Everyone => group.broadcast(0, output).await,
                Delivery::Shares(ends) => {
                    let share = |rank: usize| {
                        let start = rank.checked_sub(1).map_or(0, |before| ends[before]);
                        Buffer::new(theirs.wrapping_add(start), ends[rank] - start)
                    };
                    group.scatter(0, &share, Some(output), false).await
                }
            }
        }
    }
}
