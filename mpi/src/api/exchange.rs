//! Gather, scatter, all-gather and all-to-all, with their varying forms.

use core::ffi::c_int;

use moc_kernel::raw::{Buffer, Drives};

use super::blocks::Division::Even;
use super::blocks::{Divided, Type, across, apart, even, everyone, mixed, root_of, same, varying};
use super::forms::collective;
use crate::call::call_on;
use crate::collective::{Collective, Form, Outcome, Pairwise};
use crate::comm::Comm;
use crate::datatype::{Held, Message};
use crate::error::Result;
use crate::ffi::{Address, Ptr};
use crate::port::Run;
use crate::settings::RANKS;
use crate::table::{Entry, Handle};

#[derive(Default)]
struct Blocks(heapless::Vec<(Message, Held), RANKS>);

impl Blocks {
    fn fill(&mut self, count: usize, buffer: Divided) -> Result {
        (0..count).try_for_each(|rank| {
            let block = buffer.block(rank)?;
            // A communicator has at most `RANKS` ranks.
            let _ = self.0.push((block, block.hold()));
            Ok(())
        })
    }

    fn get(&self, rank: usize) -> Option<&Message> {
        self.0.get(rank).map(|(block, _)| block)
    }

    fn buffer(&self, rank: usize) -> Buffer {
        self.get(rank).map_or(Buffer::EMPTY, Message::buffer)
    }
}

const GATHER: u8 = 0;
const SCATTER: u8 = 1;
const ALL_GATHER: u8 = 2;

/// Each rank has a block of its own, and the root one for each. Every rank of an all-gather is a root.
struct Collect<const FLOW: u8> {
    root: usize,
    /// There is none if it is in place.
    own: Option<(Message, Held)>,
    all: Blocks,
    even: bool,
}

impl<const FLOW: u8> Collective for Collect<FLOW> {
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, _: *mut u8) -> Outcome {
        let own = self.own.as_ref().map(|(own, _)| own.buffer());
        let blocks = &|rank| self.all.buffer(rank);
        // SAFETY: the buffers are valid until the future has ended.
        unsafe {
            match FLOW {
                GATHER => run.gather(self.root, own, blocks, self.even).await,
                SCATTER => run.scatter(self.root, blocks, own, self.even).await,
                _ => run.all_gather(own, blocks).await,
            }
        }
    }
}

fn collect<const FLOW: u8>(
    comm: &'static Entry<Comm>,
    form: impl Form,
    root: c_int,
    own: Divided,
    all: Divided,
) -> Result {
    if comm.is_inter() {
        let parts = match FLOW {
            ALL_GATHER => between_groups(comm, own, all)?,
            _ => across(comm, root, all, own, FLOW == SCATTER)?,
        };
        return form.launch(comm, parts);
    }
    let root = if FLOW == ALL_GATHER { comm.rank() } else { root_of(comm, root)?.index() };
    let even = matches!(all.1, Even(..));
    let mut made = Collect::<FLOW> { root, own: None, all: Blocks::default(), even };
    if comm.rank() == root {
        made.all.fill(comm.inner().size(), all)?;
    }
    let place = made.all.get(comm.rank());
    if !(own.0.is_in_place() && place.is_some()) {
        let own = own.block(0)?;
        place.map_or(Ok(()), |place| apart(&own, place))?;
        made.own = Some((own, own.hold()));
    }
    form.launch(comm, made)
}

fn between_groups(comm: &Comm, from: Divided, into: Divided) -> Result<Pairwise> {
    let [sends, receives] = [from, into].map(|side| side.parts(comm, everyone(comm, true)));
    Ok(Pairwise { sends: sends?, receives: receives? })
}

#[derive(Default)]
struct AllToAll {
    /// There are none if they are in place.
    outgoing: Blocks,
    incoming: Blocks,
    even: bool,
}

impl Collective for AllToAll {
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, _: *mut u8) -> Outcome {
        let (ours, theirs) = (|rank| self.outgoing.buffer(rank), |rank| self.incoming.buffer(rank));
        let ours = self.outgoing.get(0).map(|_| &ours as _);
        // SAFETY: the buffers are valid until the future has ended.
        unsafe { run.all_to_all(ours, &theirs, self.even) }.await
    }
}

fn all_to_all(comm: &'static Entry<Comm>, form: impl Form, from: Divided, into: Divided) -> Result {
    if comm.is_inter() {
        return form.launch(comm, between_groups(comm, from, into)?);
    }
    let mut made = AllToAll { even: matches!(into.1, Even(..)), ..AllToAll::default() };
    made.incoming.fill(comm.inner().size(), into)?;
    if !from.0.is_in_place() {
        made.outgoing.fill(comm.inner().size(), from)?;
        let mut pairs = made.outgoing.0.iter().zip(&made.incoming.0);
        pairs.try_for_each(|((ours, _), (theirs, _))| apart(ours, theirs))?;
    }
    form.launch(comm, made)
}

collective! {
    MPI_Gather, MPI_Igather, MPI_Gather_init
    (own: Address, count: Count, kind: Type, all: Address, each: Count, all_kind: Type, root: c_int)
    collect::<GATHER>(root, same(own, count, kind), even(all, each, all_kind))
}

collective! {
    MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init
    (own: Address, count: Count, kind: Type, all: Address, counts: Ptr<Count>,
     places: Ptr<Displacement>, all_kind: Type, root: c_int)
    collect::<GATHER>(
        root, same(own, count, kind), varying(all, counts, places, all_kind)
    )
}

collective! {
    MPI_Scatter, MPI_Iscatter, MPI_Scatter_init
    (all: Address, each: Count, all_kind: Type, own: Address, count: Count, kind: Type, root: c_int)
    collect::<SCATTER>(root, same(own, count, kind), even(all, each, all_kind))
}

collective! {
    MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init
    (all: Address, counts: Ptr<Count>, places: Ptr<Displacement>, all_kind: Type, own: Address,
     count: Count, kind: Type, root: c_int)
    collect::<SCATTER>(
        root, same(own, count, kind), varying(all, counts, places, all_kind)
    )
}

collective! {
    MPI_Allgather, MPI_Iallgather, MPI_Allgather_init
    (own: Address, count: Count, kind: Type, all: Address, each: Count, all_kind: Type)
    collect::<ALL_GATHER>(0, same(own, count, kind), even(all, each, all_kind))
}

collective! {
    MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init
    (own: Address, count: Count, kind: Type, all: Address, counts: Ptr<Count>,
     places: Ptr<Displacement>, all_kind: Type)
    collect::<ALL_GATHER>(
        0, same(own, count, kind), varying(all, counts, places, all_kind)
    )
}

collective! {
    MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init
    (from: Address, from_each: Count, from_kind: Type, into: Address, each: Count, kind: Type)
    all_to_all(even(from, from_each, from_kind), even(into, each, kind))
}

collective! {
    MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init
    (from: Address, from_counts: Ptr<Count>, from_places: Ptr<Displacement>, from_kind: Type,
     into: Address, counts: Ptr<Count>, places: Ptr<Displacement>, kind: Type)
    all_to_all(
        varying(from, from_counts, from_places, from_kind),
        varying(into, counts, places, kind)
    )
}

collective! {
    MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init
    (from: Address, from_counts: Ptr<Count>, from_places: Ptr<Displacement>, from_kinds: Ptr<Type>,
     into: Address, counts: Ptr<Count>, places: Ptr<Displacement>, kinds: Ptr<Type>)
    all_to_all(
        mixed(from, from_counts, from_places, from_kinds),
        mixed(into, counts, places, kinds)
    )
}
