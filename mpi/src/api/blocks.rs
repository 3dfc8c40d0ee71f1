//! The arguments that divide a collective's buffer into blocks, and that name its root.

use core::ffi::c_int;

use moc_kernel::Rank;

use crate::collective::{Pairwise, Part};
use crate::comm::Comm;
use crate::datatype::{Datatype, Message, find_committed};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Address, Integer, Integers, PROC_NULL, Ptr, ROOT, natural};
use crate::memory::Boxed;
use crate::table::Handle;

pub type Type = Handle<Datatype>;

#[derive(Clone, Copy)]
pub enum Division {
    /// Every block is the same.
    Same(i64, Type),
    Even(i64, Type),
    /// Counts, and displacements in elements.
    Varying(Integers, Integers, Type),
    /// Counts, displacements in bytes, and datatypes.
    Mixed(Integers, Integers, Ptr<Type>),
}

/// A buffer, and how it is divided.
#[derive(Clone, Copy)]
pub struct Divided(pub Address, pub Division);

pub fn same(buffer: Address, count: impl Integer, datatype: Type) -> Divided {
    Divided(buffer, Division::Same(count.wide(), datatype))
}

pub fn even(buffer: Address, count: impl Integer, datatype: Type) -> Divided {
    Divided(buffer, Division::Even(count.wide(), datatype))
}

pub fn varying<N: Integer, D: Integer>(
    buffer: Address,
    counts: Ptr<N>,
    places: Ptr<D>,
    datatype: Type,
) -> Divided {
    Divided(buffer, Division::Varying(N::any(counts), D::any(places), datatype))
}

pub fn mixed<N: Integer, D: Integer>(
    buffer: Address,
    counts: Ptr<N>,
    places: Ptr<D>,
    datatypes: Ptr<Type>,
) -> Divided {
    Divided(buffer, Division::Mixed(N::any(counts), D::any(places), datatypes))
}

impl Divided {
    pub fn block(self, index: usize) -> Result<Message> {
        use Division::{Even, Mixed, Same, Varying};
        let Self(buffer, division) = self;
        let (count, place, datatype) = match division {
            Same(count, datatype) => (count, 0, datatype),
            Even(count, datatype) => {
                (count, (count as isize).wrapping_mul(index as isize), datatype)
            }
            Varying(counts, places, one) => (counts.at(index)?, places.at(index)? as isize, one),
            Mixed(counts, places, each) => {
                (counts.at(index)?, places.at(index)? as isize, each.at(index)?)
            }
        };
        let in_bytes = matches!(division, Mixed(..));
        // Programs leave the datatype of an empty block null.
        if in_bytes && count == 0 {
            return Ok(Message::NONE);
        }
        let layout = find_committed(datatype)?;
        let place = if in_bytes { place } else { place.wrapping_mul(layout.extent) };
        Message::displaced(buffer, place, natural(count)?, layout)
    }

    /// The blocks that `ends` names, in its order, each with the rank at its other end.
    pub fn parts(
        self,
        comm: &Comm,
        ends: impl ExactSizeIterator<Item = (usize, c_int)>,
    ) -> Result<Boxed<[Part]>> {
        let part = |(index, rank)| Ok(Part::new(comm.member(rank)?, self.block(index)?));
        Boxed::collect(ends.len(), ends.filter(|(_, rank)| *rank != PROC_NULL).map(part))
    }
}

#[inline(always)]
pub fn apart(input: &Message, output: &Message) -> Result {
    require(!input.aliases(output), Class::Buffer, "the send and receive buffers are the same")
}

#[inline(always)]
pub fn root_of(comm: &Comm, root: c_int) -> Result<Rank> {
    comm.member(root)
        .map_err(|_| Error::Call(Class::Root, "the root is not a rank of the communicator"))
}

/// Each rank of the remote group with its own block, or with `false` none.
pub fn everyone(
    comm: &Comm,
    wanted: bool,
) -> impl ExactSizeIterator<Item = (usize, c_int)> + use<> {
    (0..if wanted { comm.sides.remote.len() } else { 0 }).map(|rank| (rank, rank as c_int))
}

/// On an intercommunicator, the root's `all` goes to each remote rank's `own`, or comes from there.
pub fn across(
    comm: &Comm,
    root: c_int,
    all: Divided,
    own: Divided,
    spreads: bool,
) -> Result<Pairwise> {
    let parts = match root {
        ROOT | PROC_NULL => all.parts(comm, everyone(comm, root == ROOT))?,
        _ => root_of(comm, root).and_then(|_| own.parts(comm, [(0, root)].into_iter()))?,
    };
    let none = all.parts(comm, everyone(comm, false))?;
    let (sends, receives) = if spreads == (root == ROOT) { (parts, none) } else { (none, parts) };
    Ok(Pairwise { sends, receives })
}
