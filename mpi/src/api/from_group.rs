//! Making communicators from groups alone.

use core::ffi::{c_char, c_int};

use moc_kernel::{Deadline, Rank, Tag};

use super::derive::{New, derive};
use super::{info, inter};
use crate::call::{call, end_unless};
use crate::comm::{self, Comm, NULL, Sides};
use crate::error::{Class, Error, Result, require};
use crate::ffi::Ptr;
use crate::group::{self, Group};
use crate::handler::{Handler, OwnHandler};
use crate::info::Info;
use crate::settings::RANKS;
use crate::table::{Entry, Handle};
use crate::topology::Topology;
use crate::universe;

/// `MPI_MAX_STRINGTAG_LEN`, less the closing zero.
const LONGEST: usize = 1023;

const VACANT: u8 = u8::MAX;

/// The kernel's tag for a string tag. It lies above the tags that programs use, and below those of spawns.
fn tag_of(text: Ptr<c_char>) -> Result<Tag> {
    let text = text.text()?;
    require(text.len() <= LONGEST, Class::Arg, "the tag is beyond MPI_MAX_STRINGTAG_LEN")?;
    let hash =
        text.iter().fold(0u32, |hash, byte| hash.wrapping_mul(131).wrapping_add((*byte).into()));
    Ok(Tag::new(0x1000_0000 + hash % 0x0fff_ff00))
}

/// Runs a call whose errors go to the handler that its communicator is to have. `body` is given a
/// communicator to derive that from.
fn call_with(
    name: &'static str,
    (hints, handler): (Handle<Info>, Handle<OwnHandler>),
    new: New,
    body: impl FnOnce(&Comm) -> Result,
) -> c_int {
    let mut code = 0;
    let refused = call(name, || {
        let (handler, alone) = (Handler::find_for(handler, false)?, comm::find(comm::SELF)?);
        match new.set(NULL).and(info::ignore(hints)).and_then(|()| body(alone)) {
            Ok(()) => {
                drop(Entry::find(new.cell()?.get()).map(|made| made.handler.replace(handler)))
            }
            Err(error) => code = end_unless(handler.survives(NULL.0, error.code()), name, error),
        }
        Ok(())
    });
    code.max(refused)
}

/// Makes the communicator of `group`, whose members all call this with one `tag`.
fn gather(alone: &Comm, group: &Group, tag: Tag, new: New) -> Result {
    let is_member = alone.group(true).sift(group, true).size() != 0;
    require(is_member, Class::Group, "the caller is not in the group")?;
    let cores: heapless::Vec<_, RANKS> = group.members().map(Rank::new).collect();
    derive(alone, new, Topology::None, || {
        Ok(Some((universe::connect(alone.all, &cores, tag)?, Sides::intra(cores.len()))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_create_from_group(
    group: Handle<Group>,
    tag: Ptr<c_char>,
    hints: Handle<Info>,
    handler: Handle<OwnHandler>,
    new: New,
) -> c_int {
    call_with("MPI_Comm_create_from_group", (hints, handler), new, |alone| {
        let (group, tag) = (group::find(group)?, tag_of(tag)?);
        if group.size() == 0 { Ok(()) } else { gather(alone, &group, tag, new) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Intercomm_create_from_groups(
    local: Handle<Group>,
    leader: c_int,
    remote: Handle<Group>,
    _remote_leader: c_int,
    tag: Ptr<c_char>,
    hints: Handle<Info>,
    handler: Handle<OwnHandler>,
    new: New,
) -> c_int {
    call_with("MPI_Intercomm_create_from_groups", (hints, handler), new, |alone| {
        let (local, tag) = (group::find(local)?, tag_of(tag)?);
        if local.size() == 0 || remote == group::EMPTY {
            return Ok(());
        }
        local.member(leader).and_then(|_| gather(alone, &local, tag, new))?;
        let own = Entry::find(new.cell()?.replace(NULL))?.withdraw();
        // Only the leader need know the remote group.
        let (leader, mut theirs) = (own.member(leader)?, [VACANT; RANKS]);
        if own.inner().rank() == leader {
            let remote = group::find(remote).unwrap_or_default();
            theirs.iter_mut().zip(remote.members()).for_each(|(place, core)| *place = core);
        }
        own.inner().broadcast(leader, &mut theirs, Deadline::NEVER)?;
        if theirs[0] == VACANT {
            return Err(Error::Call(Class::Group, "the leader's remote group is not valid"));
        }
        inter::join(&own, &theirs.into_iter().take_while(|it| *it != VACANT).collect(), tag, new)
    })
}
