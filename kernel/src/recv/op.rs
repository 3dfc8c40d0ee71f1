//! One receive: what it asks for, where the message goes, and how far that has got.

use core::cell::Cell;

use moc_hal::{Event, Hal, Wait};

use crate::buffer::Buffer;
use crate::chain::{Hook, Node};
use crate::config::{Config, Id, Peer, spills};
use crate::error::{End, Error};
use crate::names::{Rank, Status, Tag};
use crate::per_core::PerCore;
use crate::slab::RankSet;
use crate::wire::envelope::{Context, Label};

bitflags::bitflags! {
    /// What a receive leaves open.
    #[derive(Clone, Copy)]
    struct Wildcards: u8 {
        const SOURCE = 1;
        const TAG = 2;
    }
}

/// The messages that a receive or a probe takes.
pub(crate) struct Filter<C: Config> {
    /// Whom a wildcard takes.
    members: RankSet,
    tag: u32,
    context: Context,
    peer: Peer<C>,
    wildcards: Wildcards,
}

impl<C: Config> Clone for Filter<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Filter<C> {}

impl<C: Config> PartialEq for Filter<C> {
    fn eq(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.tag, it.context, it.peer, it.wildcards.bits(), it.members);
        key(self) == key(other)
    }
}

impl<C: Config> Filter<C> {
    /// Without a `peer` it takes any of `members`, and without a `tag` any tag.
    pub fn new(
        context: Context,
        members: RankSet,
        peer: Option<Peer<C>>,
        tag: Option<u32>,
    ) -> Self {
        let mut wildcards = Wildcards::empty();
        wildcards.set(Wildcards::SOURCE, peer.is_none());
        wildcards.set(Wildcards::TAG, tag.is_none());
        let (peer, tag) = (peer.unwrap_or(Peer::<C>::FIRST), tag.unwrap_or(0));
        Self { members, tag, context, peer, wildcards }
    }

    /// The one matching rule.
    pub fn matches(&self, peer: Peer<C>, label: Label) -> bool {
        self.takes(label) && self.named().map_or(self.members.contains(peer), |named| named == peer)
    }

    /// That rule for a message from one of its sources.
    pub fn takes(&self, label: Label) -> bool {
        self.context == label.context
            && (self.tag == label.tag || self.wildcards.intersects(Wildcards::TAG))
    }

    /// What tells it from the other filters that take any source. The second part is not 0.
    pub fn kind(&self) -> (u32, u16) {
        (self.tag, self.context.number() << 2 | u16::from(self.wildcards.bits()))
    }

    /// The tag that it names, if it names one.
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// The tag of a message that it has matched, and whose envelope now says `read`.
    pub fn tag_or(&self, read: u32) -> u32 {
        if self.wildcards.intersects(Wildcards::TAG) { read } else { self.tag }
    }

    pub fn named(&self) -> Option<Peer<C>> {
        (!self.wildcards.intersects(Wildcards::SOURCE)).then_some(self.peer)
    }

    pub fn sources(&self) -> RankSet {
        self.named().map_or(self.members, RankSet::of)
    }

    pub fn context(&self) -> Context {
        self.context
    }

    pub fn wait(&self) -> Wait {
        let collective = self.context.is_collective();
        let is_tagged = !collective && !self.wildcards.intersects(Wildcards::TAG);
        let peer = self.named().map(|peer| peer.index());
        Wait::Receive { peer, tag: is_tagged.then_some(self.tag), collective }
    }
}

/// When a receive's buffer may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// Until the receive has ended or is given up.
    Borrowed,
    /// Only while its future is polled.
    Polled,
    /// It has one only while a part is read, and keeps its message in between.
    View,
}

/// Where a receive stands. That also says which chain it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum State {
    /// Unmatched, and in no chain.
    New,
    /// Unmatched, in the posted queue.
    Posted,
    /// Matched, and its message can be copied, or is being fetched by the DMA engine.
    Fetching,
    /// Matched, and waiting for its sender to write a chunk.
    Chunking,
    /// A view that has all that it asked for.
    Viewing,
    /// It has the whole of its message.
    Done,
    /// It has as much as fits.
    Truncated,
    Failed,
}

/// A receive's buffer is a list, or it is a view.
const INDIRECT: u8 = 4;
/// It spills a synchronous message, whose sender has to wait on.
const UNCONFIRMED: u8 = 8;

/// The bytes fetched so far, or once the receive has failed, why.
#[derive(Clone, Copy)]
union Count {
    done: u32,
    end: End,
}

/// It lies in its owner's memory, and stays there from its start until it has ended or is given up.
#[repr(C)]
pub(crate) struct Receive<C: Config> {
    hook: Hook<Self>,
    /// Once it is matched, this names the message's source and tag, and has its length for members.
    filter: Cell<Filter<C>>,
    address: Cell<*mut u8>,
    capacity: Cell<u32>,
    count: Cell<Count>,
    id: Cell<Id<C>>,
    state: Cell<State>,
    /// Its [`Target`], [`INDIRECT`] and [`UNCONFIRMED`].
    form: Cell<u8>,
}

// SAFETY: the hook is private, and only chains use it.
unsafe impl<C: Config> Node for Receive<C> {
    fn hook(&self) -> &Hook<Self> {
        &self.hook
    }
}

impl<C: Config> Receive<C> {
    pub fn new(filter: Filter<C>, buffer: Buffer, target: Target) -> Self {
        let (address, is_listed) = buffer.into_parts();
        Self {
            hook: Hook::new(),
            filter: Cell::new(filter),
            address: Cell::new(address),
            capacity: Cell::new(u32::try_from(buffer.len()).unwrap_or(u32::MAX)),
            count: Cell::new(Count { done: 0 }),
            id: Cell::new(Id::<C>::FIRST),
            state: Cell::new(State::New),
            form: Cell::new(
                target as u8 | if is_listed || target == Target::View { INDIRECT } else { 0 },
            ),
        }
    }

    pub fn state(&self) -> State {
        self.state.get()
    }

    pub fn is_posted(&self) -> bool {
        matches!(self.state(), State::Posted)
    }

    pub fn filter(&self) -> Filter<C> {
        self.filter.get()
    }

    /// The same without a copy, for a callee that leaves the receive alone.
    pub(super) fn with_filter<R>(&self, read: impl FnOnce(&Filter<C>) -> R) -> R {
        // SAFETY: no caller's closure reaches the receive.
        read(unsafe { &*self.filter.as_ptr() })
    }

    pub fn is_unmatched(&self) -> bool {
        matches!(self.state(), State::New | State::Posted)
    }

    /// Whether there is nothing more to wait for.
    pub fn is_ready(&self) -> bool {
        matches!(self.state(), State::Viewing | State::Done | State::Truncated | State::Failed)
    }

    /// Whether the engine has let go of it.
    pub fn has_ended(&self) -> bool {
        matches!(self.state(), State::Done | State::Truncated | State::Failed)
    }

    /// The source of its message, once it has one.
    pub fn peer(&self) -> Peer<C> {
        self.filter().peer
    }

    /// The message that it has matched, with its source as a rank in the world.
    pub fn received(&self) -> Status {
        let Filter { peer, tag, .. } = self.filter();
        Status { source: Rank::of(peer), tag: Tag::new(tag), len: self.len() as usize }
    }

    /// The same, with no length unless it has consumed that message.
    pub fn status(&self) -> Status {
        let has_message = matches!(self.state(), State::Done | State::Truncated);
        Status { len: if has_message { self.len() as usize } else { 0 }, ..self.received() }
    }

    /// Whether it has the whole of its message.
    pub fn is_whole(&self) -> bool {
        matches!(self.state(), State::Done)
    }

    /// How it has ended, if it has.
    pub fn ended(&self) -> Option<End> {
        match self.state() {
            State::Done => Some(End::Done),
            State::Truncated => Some(End::Truncated),
            // SAFETY: a receive is given its end as it fails.
            State::Failed => Some(unsafe { self.count.get().end }),
            _ => None,
        }
    }

    /// What its caller is told of such an `end`.
    pub fn explain(&self, end: End) -> Result<(), Error> {
        end.result(Rank::of(self.peer()), self.len())
    }

    /// Both of those.
    pub fn result(&self) -> Option<Result<(), Error>> {
        self.ended().map(|end| self.explain(end))
    }

    pub fn target(&self) -> Target {
        match self.form.get() % INDIRECT {
            0 => Target::Borrowed,
            1 => Target::Polled,
            _ => Target::View,
        }
    }

    /// Whether it has a message, and not yet all that it wants of that.
    pub fn is_moving(&self) -> bool {
        matches!(self.state(), State::Fetching | State::Chunking)
    }

    /// The length of the message that it has matched.
    pub fn len(&self) -> u32 {
        self.filter().members.0
    }

    /// Whether it names its source and its tag, and its buffer is one run.
    pub fn is_plain(&self) -> bool {
        self.filter().wildcards.is_empty() && self.is_slice()
    }

    pub(super) fn is_slice(&self) -> bool {
        self.form.get() & INDIRECT == 0
    }

    /// The address and the length of a buffer that is one run.
    pub fn slice(&self) -> (*mut u8, usize) {
        (self.address.get(), self.capacity.get() as usize)
    }

    pub(super) fn set_state(&self, state: State) {
        self.state.set(state);
    }

    pub fn buffer(&self) -> Buffer {
        let is_listed = !self.is_slice() && self.target() != Target::View;
        Buffer::from_parts(self.address.get(), is_listed, self.capacity.get() as usize)
    }

    /// Where it stops in its message.
    pub(super) fn end(&self) -> u32 {
        self.len().min(self.capacity.get())
    }

    pub(super) fn done(&self) -> u32 {
        // SAFETY: all its bytes were set as the receive was made, and an end takes only one.
        unsafe { self.count.get().done }
    }

    pub fn set_done(&self, done: u32) {
        debug_assert!(!self.has_ended());
        self.count.set(Count { done });
    }

    pub(super) fn id(&self) -> Id<C> {
        self.id.get()
    }

    /// Names its message.
    pub(super) fn set_message(&self, peer: Peer<C>, tag: u32, len: u32) {
        let (members, wildcards) = (RankSet(len), Wildcards::empty());
        self.filter.update(|filter| Filter { members, peer, tag, wildcards, ..filter });
    }

    pub(super) fn set_id(&self, id: Id<C>) {
        self.id.set(id);
    }

    /// The state in which it ends once it has all that it can take.
    pub(super) fn natural_end(&self) -> State {
        if self.len() <= self.capacity.get() { State::Done } else { State::Truncated }
    }

    /// Says why it is in the state [`Failed`](State::Failed). That comes before the engine is left.
    pub(super) fn set_end(&self, end: End) {
        // SAFETY: nothing else refers to the cell's value.
        unsafe { (*self.count.as_ptr()).end = end };
    }

    /// Has a view fetch the bytes of its message from `offset` on to `into`.
    pub(super) fn aim(&self, offset: u32, into: *mut u8, len: u32) {
        self.address.set(into.wrapping_sub(offset as usize));
        self.set_done(offset);
        self.capacity.set(offset.saturating_add(len));
    }

    /// Whether its message is synchronous, and only being spilled.
    pub(super) fn is_unconfirmed(&self) -> bool {
        spills::<C>() && self.form.get() & UNCONFIRMED != 0
    }

    pub(super) fn set_unconfirmed(&self) {
        self.form.update(|form| form | UNCONFIRMED);
    }

    /// Tells the HAL that the buffer has gone back to its owner.
    pub(super) fn trace_release<H: Hal>(&self, per_core: &PerCore<C, H>) {
        if self.is_slice() {
            let (address, len) = (self.address.get() as usize, self.capacity.get() as usize);
            per_core.trace(|| Event::Released { address, len });
        }
    }
}

/// A message in memory that the kernel has been lent. Its bytes follow this.
#[repr(C)]
pub(crate) struct Spilled<C: Config> {
    pub(super) hook: Hook<Self>,
    /// The receive that fetches it there.
    pub(super) op: Receive<C>,
    /// The tag of the confirmation that its sender waits for.
    pub(super) confirmation: Cell<Option<u32>>,
    /// Its communicator has gone before it was received.
    pub(super) is_discarded: Cell<bool>,
}

// SAFETY: only chains use the hook.
unsafe impl<C: Config> Node for Spilled<C> {
    fn hook(&self) -> &Hook<Self> {
        &self.hook
    }
}
