//! The collectives among a topology's neighbours.

use core::ffi::c_int;

use super::blocks::{Divided, Type, even, mixed, same, varying};
use super::forms::collective;
use crate::call::call_on;
use crate::collective::{Form, Pairwise};
use crate::comm::Comm;
use crate::error::Result;
use crate::ffi::{Address, Ptr};
use crate::table::{Entry, Handle};
use crate::topology::{Topology, Way};

fn exchange(comm: &'static Entry<Comm>, form: impl Form, from: Divided, into: Divided) -> Result {
    let (topology, rank) = (&comm.topology, comm.rank());
    let parts = |buffer: Divided, way| {
        // On a short axis both neighbours are one rank, and what it sends down comes from above.
        let flip = usize::from(way == Way::In && matches!(topology, Topology::Cartesian(_)));
        let indices = (0..topology.degree(rank, way)?).map(|index| index ^ flip);
        buffer.parts(comm, indices.map(|index| (index, topology.neighbour(rank, way, index))))
    };
    form.launch(comm, Pairwise { sends: parts(from, Way::Out)?, receives: parts(into, Way::In)? })
}

collective! {
    MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init
    (own: Address, count: Count, own_kind: Type, into: Address, each: Count, kind: Type)
    exchange(same(own, count, own_kind), even(into, each, kind))
}

collective! {
    MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init
    (own: Address, count: Count, own_kind: Type, into: Address, counts: Ptr<Count>,
     places: Ptr<Displacement>, kind: Type)
    exchange(same(own, count, own_kind), varying(into, counts, places, kind))
}

collective! {
    MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init
    (from: Address, from_each: Count, from_kind: Type, into: Address, each: Count, kind: Type)
    exchange(even(from, from_each, from_kind), even(into, each, kind))
}

collective! {
    MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init
    (from: Address, from_counts: Ptr<Count>, from_places: Ptr<Displacement>, from_kind: Type,
     into: Address, counts: Ptr<Count>, places: Ptr<Displacement>, kind: Type)
    exchange(
        varying(from, from_counts, from_places, from_kind),
        varying(into, counts, places, kind)
    )
}

collective! {
    MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init
    (from: Address, from_counts: Ptr<Count>, from_places: Ptr<isize>, from_kinds: Ptr<Type>,
     into: Address, counts: Ptr<Count>, places: Ptr<isize>, kinds: Ptr<Type>)
    exchange(
        mixed(from, from_counts, from_places, from_kinds),
        mixed(into, counts, places, kinds)
    )
}
