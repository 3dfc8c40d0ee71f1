//! Groups: lists of ranks of the world.

use core::ffi::c_int;

use moc_hal::Hal;

use crate::error::{Class, Error, Result, call, require};
use crate::ffi::{PROC_NULL, Ptr, or_undefined};
use crate::settings::RANKS;
use crate::table::{Entry, Handle, Shared, stored};

const NULL: Handle<Group> = Handle::new(0x108);
const EMPTY: Handle<Group> = Handle::new(0x109);

pub const IDENT: c_int = 201;
pub const CONGRUENT: c_int = 202;
const SIMILAR: c_int = 203;
const UNEQUAL: c_int = 204;

type Old = Handle<Group>;
type New = Ptr<Handle<Group>>;

#[derive(Clone, Default)]
pub struct Group(heapless::Vec<u8, RANKS, u8>);

stored!(Group, GROUPS, Group, "group");

impl FromIterator<u8> for Group {
    fn from_iter<I: IntoIterator<Item = u8>>(members: I) -> Self {
        Self(members.into_iter().take(RANKS).collect())
    }
}

impl Group {
    pub fn members(&self) -> impl Iterator<Item = u8> {
        self.0.iter().copied()
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn rank_of(&self, member: u8) -> Option<usize> {
        self.members().position(|other| other == member)
    }

    fn member(&self, rank: c_int) -> Result<u8> {
        self.0
            .get(rank as usize)
            .copied()
            .ok_or(Error::Call(Class::Rank, "the group has no such rank"))
    }

    /// The members that are in `other` too, or else those that are not.
    fn sift(&self, other: &Self, shared: bool) -> Self {
        self.members().filter(|member| other.rank_of(*member).is_some() == shared).collect()
    }

    pub fn compare(&self, other: &Self) -> c_int {
        if self.0 == other.0 {
            IDENT
        } else if self.size() == other.size() && self.sift(other, false).size() == 0 {
            SIMILAR
        } else {
            UNEQUAL
        }
    }

    fn pick(&self, ranks: &mut dyn Iterator<Item = c_int>) -> Result<Self> {
        let mut picked = Self::default();
        for rank in ranks {
            let member = self.member(rank)?;
            let fresh = picked.rank_of(member).is_none() && picked.0.push(member).is_ok();
            require(fresh, Class::Rank, "a rank is named twice")?;
        }
        Ok(picked)
    }

    fn pick_listed(&self, count: c_int, ranks: Ptr<c_int>) -> Result<Self> {
        self.pick(&mut ranks.values(length(count)?)?)
    }

    fn pick_ranges(&self, count: c_int, ranges: Ptr<[c_int; 3]>) -> Result<Self> {
        let ranges = ranges.values(length(count)?)?;
        let leads_on = |[first, last, stride]: [c_int; 3]| {
            stride != 0 && (first == last || (first < last) == (stride > 0))
        };
        require(
            ranges.clone().all(leads_on),
            Class::Arg,
            "a range's stride does not lead to its end",
        )?;
        self.pick(&mut ranges.flat_map(|[first, last, stride]| {
            let within = move |rank: &c_int| (first.min(last)..=first.max(last)).contains(rank);
            core::iter::successors(Some(first), move |rank| rank.checked_add(stride).filter(within))
        }))
    }

    pub fn publish(self, new: New) -> Result {
        new.cell()?.set(if self.size() == 0 { EMPTY } else { Shared::new(self)?.publish() });
        Ok(())
    }
}

fn length(count: c_int) -> Result<usize> {
    require(count >= 0, Class::Arg, "the number of ranks is negative").map(|()| count as usize)
}

pub fn find(handle: Old) -> Result<Group> {
    Ok(if handle == EMPTY { Group::default() } else { Group::clone(Entry::find(handle)?) })
}

fn make(
    name: &'static str,
    old: Old,
    new: New,
    body: impl FnOnce(Group) -> Result<Group>,
) -> c_int {
    call(name, || body(find(old)?)?.publish(new))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_size(group: Old, size: Ptr<c_int>) -> c_int {
    call("MPI_Group_size", || size.set(find(group)?.size() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_rank(group: Old, rank: Ptr<c_int>) -> c_int {
    call("MPI_Group_rank", || {
        rank.set(or_undefined(find(group)?.rank_of(super::kernel()?.hal().rank() as u8)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_compare(one: Old, other: Old, result: Ptr<c_int>) -> c_int {
    call("MPI_Group_compare", || result.set(find(one)?.compare(&find(other)?)))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_translate_ranks(
    from: Old,
    count: c_int,
    ranks: Ptr<c_int>,
    to: Old,
    translated: Ptr<c_int>,
) -> c_int {
    call("MPI_Group_translate_ranks", || {
        let (from, to, count) = (find(from)?, find(to)?, length(count)?);
        for (rank, place) in ranks.values(count)?.zip(translated.cells(count)?) {
            place.set(if rank == PROC_NULL {
                rank
            } else {
                or_undefined(to.rank_of(from.member(rank)?))
            });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_union(one: Old, other: Old, new: New) -> c_int {
    make("MPI_Group_union", one, new, |one| {
        Ok(one.members().chain(find(other)?.sift(&one, false).members()).collect())
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_intersection(one: Old, other: Old, new: New) -> c_int {
    make("MPI_Group_intersection", one, new, |one| Ok(one.sift(&find(other)?, true)))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_difference(one: Old, other: Old, new: New) -> c_int {
    make("MPI_Group_difference", one, new, |one| Ok(one.sift(&find(other)?, false)))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_incl(old: Old, count: c_int, ranks: Ptr<c_int>, new: New) -> c_int {
    make("MPI_Group_incl", old, new, |old| old.pick_listed(count, ranks))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_excl(old: Old, count: c_int, ranks: Ptr<c_int>, new: New) -> c_int {
    make("MPI_Group_excl", old, new, |old| Ok(old.sift(&old.pick_listed(count, ranks)?, false)))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_range_incl(
    old: Old,
    count: c_int,
    ranges: Ptr<[c_int; 3]>,
    new: New,
) -> c_int {
    make("MPI_Group_range_incl", old, new, |old| old.pick_ranges(count, ranges))
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_range_excl(
    old: Old,
    count: c_int,
    ranges: Ptr<[c_int; 3]>,
    new: New,
) -> c_int {
    make("MPI_Group_range_excl", old, new, |old| {
        Ok(old.sift(&old.pick_ranges(count, ranges)?, false))
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Group_free(group: New) -> c_int {
    call("MPI_Group_free", || {
        let handle = group.cell()?.get();
        if handle != EMPTY {
            Entry::find(handle)?.withdraw();
        }
        group.set(NULL)
    })
}
