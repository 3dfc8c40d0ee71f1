//! Making and freeing a window. Either every member gets it, or none.

use core::cell::Cell;
use core::ffi::c_int;
use core::mem::ManuallyDrop;
use core::ptr;

use bytemuck::{Pod, Zeroable};
use moc_kernel::{Deadline, InPlace, PeerState, Rank, raw};

use super::attached::Attached;
use super::queue;
use super::reach::{Location, Reach};
use super::segment::{Address, Segment};
use super::server;
use super::state::{Flavour, Member, Span, Window};
use crate::comm::Comm;
use crate::error::{Class, Error, Result, require};
use crate::handler::Handler;
use crate::memory::Boxed;
use crate::port::Communicator;
use crate::request;
use crate::settings::RANKS;
use crate::table::{Entry, Shared};
use crate::topology::Topology;

/// What a rank asks for.
#[derive(Clone, Copy)]
pub struct Plan {
    pub flavour: Flavour,
    /// The memory of a window that allocates none.
    pub base: *mut u8,
    pub size: usize,
    pub unit: c_int,
}

/// What each rank tells the others.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    segment: Address,
    memory: Location,
    unit: u64,
}

// SAFETY: it is made of 64-bit integers alone.
unsafe impl Zeroable for Description {}
// SAFETY: as above.
unsafe impl Pod for Description {}

/// Gives every rank's `own`, in the first places of `room`.
fn gather<'a, T: Pod>(comm: &Comm, own: T, room: &'a mut [T; RANKS]) -> Result<&'a [T]> {
    #[inline(never)]
    fn gather_bytes(comm: &Comm, all: &mut [u8]) -> Result {
        Ok(comm.inner().all_gather(InPlace, all, Deadline::NEVER)?)
    }
    let all = &mut room[..comm.sides.local.len()];
    all[comm.rank()] = own;
    gather_bytes(comm, bytemuck::cast_slice_mut(all)).map(|()| &*all)
}

/// Fails every rank if any has an `error`, and says whether any raised its `flag`.
#[inline(never)]
fn agree(comm: &Comm, error: Option<&Error>, flag: bool) -> Result<bool> {
    let (own, room) = ([error.map_or(0, |error| error.code()), flag.into()], &mut [[0; 2]; RANKS]);
    let all = gather(comm, own, room)?;
    match (error, all.iter().map(|[code, _]| *code).find(|code| *code != 0)) {
        (Some(error), _) => Err(*error),
        (_, None) => Ok(all.iter().any(|[_, flag]| *flag != 0)),
        (_, Some(code)) if code == Class::RmaShared as c_int => Err(UNSHARED),
        (_, Some(_)) => Err(Error::Call(Class::NoMem, "another rank could not make the window")),
    }
}

const UNSHARED: Error = Error::Call(
    Class::RmaShared,
    "the ranks cannot load and store the same memory; MPI_COMM_TYPE_SHARED groups those that can",
);

/// The bytes that a rank's segment has after its queues. Rank 0 has all of a shared window's.
fn allocated(comm: &Comm, plan: &Plan) -> Result<usize> {
    let size = match plan.flavour {
        Flavour::Create | Flavour::Dynamic => 0,
        Flavour::Allocate => plan.size as u64,
        Flavour::Shared => {
            let room = &mut [0; RANKS];
            let all =
                gather(comm, plan.size as u64, room)?.iter().copied().fold(0, u64::saturating_add);
            if comm.rank() == 0 { all } else { 0 }
        }
    };
    Ok(size.try_into().unwrap_or(usize::MAX))
}

fn members(
    comm: &Comm,
    plan: &Plan,
    own: Segment,
    descriptions: &[Description],
) -> Result<Boxed<[Member]>> {
    let (kernel, head) = (comm.inner().kernel(), queue::bytes(descriptions.len()));
    let (mut own, mut next_shared) = (Some(own), None);
    let member = |(rank, description): (usize, &Description)| {
        let core = comm.inner().world_rank(Rank::new(rank as u8))?;
        let own = own.take_if(|_| rank == comm.rank());
        let is_own = own.is_some();
        let segment = own.unwrap_or_else(|| Segment::open(kernel, core, description.segment));
        let (len, memory) = (description.memory.len as usize, segment.start().offset(head));
        let reach = match plan.flavour {
            Flavour::Shared => {
                let start = next_shared.unwrap_or(memory.pointer().ok_or(UNSHARED))?;
                next_shared = Some(Ok(start.wrapping_add(len)));
                Reach::Cpu(start)
            }
            Flavour::Allocate if !matches!(memory, Reach::Orders) => memory,
            _ if is_own => Reach::Cpu(plan.base),
            _ => description.memory.reach(kernel, core),
        };
        let incarnation = match kernel.peer_state(core)? {
            PeerState::Up { incarnation } => incarnation,
            _ => 0,
        };
        let queues = if is_own { segment.start() } else { segment.queues(kernel) };
        let (unit, span) = (description.unit as usize, Cell::new(Span { start: 0, len, reach }));
        Ok(Member { core, incarnation, unit, span, queues, segment })
    };
    Boxed::collect(descriptions.len(), descriptions.iter().enumerate().map(member))
}

fn assemble(
    comm: Shared<Comm>,
    plan: &Plan,
    members: Boxed<[Member]>,
    losses: u32,
) -> Result<Shared<Window>> {
    let (rank, mut attached) = (comm.rank(), Attached::default());
    if plan.flavour != Flavour::Dynamic {
        attached.insert(0, plan.size)?;
    }
    Shared::new(Window {
        kernel: comm.inner().kernel(),
        base: members[rank].span.get().reach.pointer().unwrap_or(ptr::null_mut()),
        comm,
        rank,
        members,
        flavour: plan.flavour,
        size: plan.size as isize,
        unit: plan.unit,
        attached: attached.into(),
        hints: Default::default(),
        epochs: Cell::default(),
        losses,
        unconfirmed: Cell::default(),
        is_busy: false.into(),
        is_served: false.into(),
        is_closing: false.into(),
    })
}

/// Whether this rank may have to send orders.
fn needs_servers(window: &Window) -> bool {
    let is_near = |it: &Member| it.queues.pointer().and(it.span.get().reach.pointer()).is_some();
    window.flavour == Flavour::Dynamic || !window.members.iter().all(is_near)
}

/// A window over the ranks of `parent`, who all call this.
pub fn create(parent: &Comm, plan: Plan) -> Result<Shared<Window>> {
    require(!parent.is_inter(), Class::Comm, "a window takes no intercommunicator")?;
    request::collect();
    create_on(parent, parent.inner().duplicate(Deadline::NEVER)?, plan)
}

/// Its frame is kept apart from the duplicate's: both together fill a local store's stack.
#[inline(never)]
fn create_on(parent: &Comm, own: Communicator, mut plan: Plan) -> Result<Shared<Window>> {
    let (kernel, head) = (parent.inner().kernel(), queue::bytes(parent.sides.local.len()));
    let len = allocated(parent, &plan)?.saturating_add(head);
    let parts = parent.child(parent.sides.clone(), Topology::None).and_then(|comm| {
        let _ = comm.own.set(own);
        comm.handler.replace(Handler::DEFAULT);
        Ok((comm, Segment::new(kernel, len)?))
    });
    agree(parent, parts.as_ref().err(), false)?;
    let (comm, (segment, address)) = parts?;
    if let Some(start) = segment.start().pointer() {
        // SAFETY: the segment starts with the queues, and no peer knows of it yet.
        unsafe { start.write_bytes(0, head) };
        if plan.flavour == Flavour::Allocate {
            plan.base = start.wrapping_add(head);
        }
    }
    let memory = Location::of(kernel, plan.base, plan.size);
    let room = &mut [Description::zeroed(); RANKS];
    let descriptions =
        gather(parent, Description { segment: address, memory, unit: plan.unit as u64 }, room)?;
    let losses = raw::losses(kernel);
    let window = members(&comm, &plan, segment, descriptions)
        .and_then(|it| assemble(comm, &plan, it, losses));
    let opened = open(parent, &window);
    let window = window?;
    let Err(error) = opened else { return Ok(window) };
    match error {
        // A member that is lost now may fail only some ranks. The rest have the window, and may write to it.
        Error::Kernel(_) => _ = ManuallyDrop::new(window).part(false),
        _ => close(&window),
    }
    Err(error)
}

/// Has the members agree that all have the window, and starts their servers if any needs them.
fn open(parent: &Comm, window: &Result<Shared<Window>>) -> Result {
    let sends_orders = window.as_ref().is_ok_and(|window| needs_servers(window));
    let is_served = agree(parent, window.as_ref().err(), sends_orders)?;
    let window = window.as_ref().map_err(|error| *error)?;
    window.members[window.rank].segment.seal();
    if is_served {
        agree(parent, server::start(window.entry()).err().as_ref(), false)?;
    }
    Ok(())
}

fn close(window: &Window) {
    window.is_closing.set(true);
    let _ = window.wait_for(&mut || (!window.is_served.get()).then_some(Ok(())));
}

/// Waits until no rank uses the window any more, and takes its handle back.
pub fn free(window: &'static Entry<Window>) -> Result {
    let result = window.part(true);
    close(window);
    window.withdraw();
    result
}
