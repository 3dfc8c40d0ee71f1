//! Every core's part: its world and its parents, the cores that it holds, and asking for more.

use core::cell::Cell;
use core::ffi::c_int;
use core::time::Duration;

use heapless::Vec;
use moc_hal::Hal as _;
use moc_kernel::raw::{self, Raw};
use moc_kernel::{Any, Rank, Tag};

#[cfg(target_os = "none")]
use super::bare_command as command;
#[cfg(not(target_os = "none"))]
use super::hosted_command as command;
use super::keeper;
use super::message::{
    self, CLAIM, END, HOLD, KEEPER, NEVER, ORDER, RELEASE, SENDERS, SILENT, START, members, set_of,
};
use crate::collective;
use crate::comm::{self, Comm};
use crate::error::{Class, Error, Result};
use crate::fatal::fatal;
use crate::ffi::Global;
use crate::group::Group;
use crate::memory::Boxed;
use crate::port::{self, Communicator};
use crate::request;
use crate::running;
use crate::settings::RANKS;
use crate::table::Entry;
use crate::tasks::Turn;
use crate::topology::Topology;
use crate::universe::{COMMAND_NUMBER, Command, Launch, Refusal, UNIVERSE, Universe, tag_for};

/// How long a spawn waits for cores that are in use. Nothing tells a parent that a child has ended.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);

/// How often a core whose freed receives wait for other worlds asks whether those may still send.
const ASK_EVERY: Duration = Duration::from_millis(50);
/// How long it then waits for a message that the keeper's answer may have overtaken on a network.
const STRAGGLING: Duration = Duration::from_secs(1);

struct Member {
    /// The size of the first world.
    first: Cell<usize>,
    /// The cores that the keeper knows this one to hold.
    held: Cell<u32>,
    /// How many threads are making a communicator, which is not in the table yet.
    connecting: Cell<u32>,
}

static MEMBER: Global<Member> =
    Global(Member { first: Cell::new(0), held: Cell::new(0), connecting: Cell::new(0) });

/// Comes before the program, and says whether this core was spawned. One that is yet to be is parked.
pub fn enter(first: usize) -> bool {
    MEMBER.first.set(first);
    UNIVERSE.set(Some(&MEMBER.0));
    if MEMBER.is_spare() && moc_rt::boot_count() == 0 {
        // A core can be stopped only once its board has started.
        port::world();
        moc_rt::exit(0);
    }
    MEMBER.is_spare()
}

/// Comes after a program that has succeeded, and gives a spawned core back.
pub fn leave() {
    let _turn = Turn::take();
    let told = match running::started_kernel() {
        _ if !MEMBER.is_spare() => Ok(()),
        Some(_) => message::tell(END, 0),
        None => Err(Error::Call(Class::Spawn, "its parents wait for it to call MPI_Init")),
    };
    if let Err(error) = told {
        fatal(Class::Spawn as _, format_args!("a spawned program has ended, but {error}"));
    }
}

/// Ends the freed receives that other worlds could send to.
fn finish_receives() -> Result {
    let (kernel, world) = (comm::kernel()?, comm::find(comm::WORLD)?);
    let awaited = || request::awaited_strangers(world);
    let all_end_within = |time| raw::wait(kernel, kernel.after(time), &mut || awaited() == 0);
    while !all_end_within(ASK_EVERY) {
        if message::ask(SENDERS, awaited(), &[])? == 0 {
            if !port::Hal::ORDERS_PEERS {
                all_end_within(STRAGGLING);
            }
            request::cancel_receives(kernel, &|_| true);
        }
    }
    Ok(())
}

impl Member {
    fn is_spare(&self) -> bool {
        moc_rt::rank() >= self.first.get()
    }

    /// The cores outside the first world.
    fn spare(&self) -> u32 {
        set_of(self.first.get()..port::world().size())
    }

    /// Waits for the root's order, and gives this core's parents and its world.
    fn family(&self) -> Result<(Group, Group)> {
        let order = message::take(port::world().probe(Any, ORDER, NEVER)?)?;
        let parts = order.split_first_chunk().and_then(|(number, rest)| {
            let (&parents, cores) = rest.split_first()?;
            Some((number, cores.split_at_checked(parents.into())?))
        });
        let (&number, (parents, world)) =
            parts.ok_or(Error::Call(Class::Spawn, "the root's order is malformed"))?;
        COMMAND_NUMBER.set(c_int::from_le_bytes(number));
        Ok((parents.iter().copied().collect(), world.iter().copied().collect()))
    }

    fn claim(&self, parents: &Group, count: usize) -> core::result::Result<Group, Refusal> {
        let others = self.spare() & !set_of(parents.members().map(usize::from));
        let kernel = port::world().kernel();
        let (end, could_fit) = (kernel.after(LONGEST_WAIT), count <= others.count_ones() as usize);
        while could_fit && !end.has_passed(kernel.hal()) {
            self.release()?;
            match message::ask(CLAIM, count as u32, &[])? {
                0 => raw::wait(kernel, kernel.after(PAUSE), &mut || false),
                claimed => return Ok(members(claimed).collect()),
            };
        }
        Err(Refusal::TooFew)
    }

    fn subgroup(&self, cores: &[Rank], tag: Tag) -> Result<Communicator> {
        let all = port::world();
        let others = cores.iter().filter(|core| **core != all.rank());
        let new = set_of(others.clone().map(|core| core.index())) & self.spare() & !self.held.get();
        if new != 0 {
            message::ask(HOLD, new, &[])?;
            self.held.set(self.held.get() | new);
        }
        // This core may have been linked to an earlier boot of theirs.
        for &core in others.filter(|core| core.index() >= self.first.get()) {
            all.kernel().acknowledge_restart(core)?;
        }
        let among = Raw(all).afresh(cores)?;
        Ok(among.subgroup(&among.ranks().collect::<Vec<_, RANKS>>(), tag, NEVER)?)
    }
}

impl Universe for Member {
    fn start(&self, all: &'static Communicator) -> Result {
        let (parents, world) = match self.is_spare() {
            true => self.family()?,
            false => (Group::default(), (0..self.first.get() as u8).collect()),
        };
        let (cores, tag): (Vec<_, RANKS>, _) =
            (world.members().map(Rank::new).collect(), tag_for(&world));
        comm::start(all, Some(self.connect(&cores, tag)?))?;
        if self.is_spare() {
            let world = comm::find(comm::WORLD)?;
            let (own, sides) = collective::connect(world, &parents, tag)?;
            let parent = world.child(sides, Topology::None)?;
            let _ = parent.own.set(own);
            comm::PARENT.set(parent.publish());
        } else if all.rank() == KEEPER {
            keeper::start(self.spare());
        }
        Ok(())
    }

    fn prepare(&self, command: &Command<'_>) -> core::result::Result<Boxed<[u8]>, Refusal> {
        command::prepare(command)
    }

    fn spawn(&self, parents: &Group, launches: &[Launch]) -> core::result::Result<Group, Refusal> {
        let all = port::world();
        let children = self.claim(parents, launches.iter().map(|launch| launch.ranks).sum())?;
        let each = launches.iter().flat_map(|launch| core::iter::repeat_n(launch, launch.ranks));
        // A child links with its siblings, so all their old boots end before any has its order.
        for (child, launch) in children.members().zip(each.clone()) {
            message::ask(START, child.into(), &launch.line)?;
        }
        for (child, launch) in children.members().map(Rank::new).zip(each) {
            let head = launch.number.to_le_bytes().into_iter().chain([parents.size() as u8]);
            let order: Vec<u8, { RANKS + 5 }> =
                head.chain(parents.members()).chain(children.members()).collect();
            let acknowledged = all.kernel().acknowledge_restart(child);
            acknowledged
                .and_then(|()| all.send(child, ORDER, &order[..], NEVER))
                .map_err(Error::from)?;
        }
        Ok(children)
    }

    fn connect(&self, cores: &[Rank], tag: Tag) -> Result<Communicator> {
        self.connecting.set(self.connecting.get() + 1);
        let made = self.subgroup(cores, tag);
        self.connecting.set(self.connecting.get() - 1);
        made
    }

    fn release(&self) -> Result {
        if self.held.get() == 0 || self.connecting.get() != 0 {
            return Ok(());
        }
        request::collect();
        let cores = |comm: &Comm, local| set_of(comm.group(local).members().map(usize::from));
        // A duplicate that is under way has the members of its original.
        let made = Entry::<Comm>::all().filter(|comm| comm.own.get().is_some());
        let needed = made.fold(0, |set, comm| set | cores(&comm, true) | cores(&comm, false));
        match self.held.replace(self.held.get() & needed) & !needed {
            0 => Ok(()),
            released => message::tell(RELEASE, released),
        }
    }

    fn finish(&self) -> Result {
        // The world's barrier says nothing of other worlds. Each failure is told once, and means
        // that a receiver has ended or freed the communicator without the message.
        while port::world().kernel().flush_to_stop(NEVER).is_err() {}
        // This comes before the wait, since two worlds may each have a freed receive for the other.
        message::tell(SILENT, 0)?;
        finish_receives()?;
        if !self.is_spare() {
            message::tell(END, 0)?;
        }
        if port::world().rank() == KEEPER {
            keeper::finish();
        }
        Ok(())
    }
}
