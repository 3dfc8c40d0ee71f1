//! Making and merging intercommunicators.

use core::cell::Cell;
use core::ffi::c_int;

use moc_hal::Hal;
use moc_kernel::{Deadline, Tag};

use super::derive::{New, call_making, derive, split};
use crate::collective::connect;
use crate::comm::{self, Comm};
use crate::error::Result;
use crate::ffi::Global;
use crate::group::Group;
use crate::settings::RANKS;
use crate::table::Handle;
use crate::topology::Topology;

const NEVER: Deadline = Deadline::NEVER;

/// Makes an intercommunicator of the ranks of `comm` and of `remote`, which all call this with one `tag`.
pub fn join(comm: &Comm, remote: &Group, tag: Tag, new: New) -> Result {
    derive(comm, new, Topology::None, || connect(comm, remote, tag).map(Some))
}

/// A tag that no other call under way has, on any core. The program's own is not enough: it need
/// differ only from those on the same bridge. Programs' and spawns' tags lie below these.
fn fresh_tag(comm: &Comm) -> u32 {
    static GIVEN: Global<Cell<u32>> = Global(Cell::new(0));
    let core = comm.inner().kernel().hal().rank() as u32;
    1 << 29 | core << 24 | GIVEN.replace((GIVEN.get() + 1) % (1 << 24))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Intercomm_create(
    comm: Handle<Comm>,
    leader: c_int,
    bridge: Handle<Comm>,
    remote_leader: c_int,
    tag: c_int,
    new: New,
) -> c_int {
    const VACANT: u8 = u8::MAX;
    call_making("MPI_Intercomm_create", comm, new, |comm| {
        let (leader, tag) = (comm.intra().and(comm.member(leader))?, comm::tag(tag)?);
        // A leader's tag, and then the members of its group.
        let mut theirs = [VACANT; 4 + RANKS];
        if comm.inner().rank() == leader {
            let bridge = comm::find(bridge)?.share();
            let (other, offered) = ((bridge.member(remote_leader)?, tag), fresh_tag(comm));
            let offered = offered.to_le_bytes();
            let ours: heapless::Vec<_, { 4 + RANKS }> =
                offered.into_iter().chain(comm.group(true).members()).collect();
            bridge.inner().send_receive(other, &ours[..], other, &mut theirs, NEVER)?;
            // Both leaders pick the same one.
            if offered[..] < theirs[..4] {
                theirs[..4].copy_from_slice(&offered);
            }
        }
        comm.inner().broadcast(leader, &mut theirs, NEVER)?;
        let [a, b, c, d, members @ ..] = theirs;
        let remote = members.into_iter().take_while(|member| *member != VACANT).collect();
        join(comm, &remote, Tag::new(u32::from_le_bytes([a, b, c, d])), new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Intercomm_merge(comm: Handle<Comm>, high: c_int, new: New) -> c_int {
    call_making("MPI_Intercomm_merge", comm, new, |comm| {
        comm.inter().and_then(|()| split(comm, Some(0), (high != 0).into(), Topology::None, new))
    })
}
