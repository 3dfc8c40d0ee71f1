//! Random calls in random interleavings, judged by MPI's matching rules.
//!
//! The model is a list of the messages sent and a list of the receives posted. Once all is quiet,
//! each receive in posting order must have the first message left from its source that it matches,
//! and a receive with no message must match none that is left.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use fastrand::Rng;
use moc_kernel::raw::{self, Background, Buffer, Heap, Mode, Raw, Spiller};
use moc_kernel::{Any, Capacity, Config, Count, Error, Rank, Small, Standard, Status, Tag};

use crate::rig::{FIRST, NOW, OTHER, Place, Rig, SECOND, TAG, World, message, place, settle};

const RANKS: usize = 3;
const TAGS: u32 = 3;
const UNTOUCHED: u8 = 0xee;

struct Message<C: Config> {
    from: usize,
    to: usize,
    tag: Tag,
    bytes: Vec<u8>,
    synchronous: bool,
    /// Its request, until that has ended.
    handle: Option<Place<C>>,
    cancelled: bool,
    received: bool,
}

struct Receive<C: Config> {
    at: usize,
    from: Option<Rank>,
    tag: Option<Tag>,
    /// The buffer, and one more byte that nothing may touch.
    buffer: *mut [u8],
    state: State<C>,
    cancelled: bool,
}

enum State<C: Config> {
    Posted(Place<C>),
    Ended(Result<(), Error>, Status),
}

impl<C: Config> Message<C> {
    fn suits(&self, at: usize, from: Option<Rank>, tag: Option<Tag>) -> bool {
        let sender = from.is_none_or(|from| from.index() == self.from);
        !self.received && self.to == at && sender && tag.is_none_or(|tag| tag == self.tag)
    }
}

/// A heap that counts its blocks.
#[derive(Default)]
struct Counted {
    made: Cell<usize>,
    live: Cell<usize>,
}

// SAFETY: it is the global allocator's memory.
unsafe impl Heap for &Counted {
    fn allocate(&self, len: usize) -> Option<NonNull<u8>> {
        self.made.update(|made| made + 1);
        self.live.update(|live| live + 1);
        // SAFETY: the kernel asks for at least its own record.
        NonNull::new(unsafe { alloc::alloc(Layout::from_size_align(len, 16).ok()?) })
    }

    unsafe fn release(&self, memory: NonNull<[u8]>) {
        self.live.update(|live| live - 1);
        let layout = Layout::from_size_align(memory.len(), 16).unwrap();
        // SAFETY: `allocate` gave it, with this layout.
        unsafe { alloc::dealloc(memory.cast().as_ptr(), layout) };
    }
}

struct Trial<C: Config> {
    heap: Counted,
    random: Rng,
    worlds: [&'static World<C>; RANKS],
    /// What is left of the memory that peers can fetch from.
    lendable: &'static mut [u8],
    messages: Vec<Message<C>>,
    receives: Vec<Receive<C>>,
    /// With no request under way, calls can take their fast paths.
    blocking_only: bool,
    matched: usize,
}

impl<C: Config> Trial<C> {
    const LONGEST: usize = 2 * C::PIECE + 1;

    fn new(seed: u64) -> Self {
        let mut rig = Rig::new::<C>(RANKS as u8);
        let lendable = bytemuck::cast_slice_mut(vec![0u32; 8 * Self::LONGEST].leak());
        rig.lendable = lendable;
        Self {
            heap: Counted::default(),
            random: Rng::with_seed(seed),
            worlds: rig.start_all(),
            lendable,
            messages: Vec::new(),
            receives: Vec::new(),
            blocking_only: seed.is_multiple_of(4),
            matched: 0,
        }
    }

    /// A length on either side of one of the protocol's thresholds.
    fn len(&mut self) -> usize {
        let inline = 4 * C::InlineWords::N;
        let edges = [0, 4, 8, inline, inline, C::STAGED, C::PIECE, 2 * C::PIECE];
        let edge = edges[self.random.usize(..edges.len())];
        [edge, edge, edge + 1, edge.saturating_sub(1)][self.random.usize(..4)]
    }

    /// A copy of `bytes` that lasts, at any alignment, where peers may or may not reach it.
    fn place(&mut self, bytes: &[u8]) -> &'static mut [u8] {
        let skip = if self.random.bool() { 0 } else { self.random.usize(..4) };
        let len = (skip + bytes.len()).next_multiple_of(4);
        let lent = self.random.bool().then(|| self.lendable.split_off_mut(..len)).flatten();
        let place = &mut lent.unwrap_or_else(|| vec![0; len].leak())[skip..][..bytes.len()];
        place.copy_from_slice(bytes);
        place
    }

    fn pattern(&mut self) -> (usize, Option<Rank>, Option<Tag>) {
        let from = Some(self.random.u8(..=RANKS as u8)).filter(|rank| usize::from(*rank) < RANKS);
        let tag = Some(self.random.u32(..=TAGS)).filter(|tag| *tag < TAGS);
        (self.random.usize(..RANKS), from.map(Rank::new), tag.map(Tag::new))
    }

    fn send(&mut self) {
        let (from, to) = (self.random.usize(..RANKS), self.random.usize(..RANKS));
        let (peer, tag) = (Rank::new(to as u8), Tag::new(self.random.u32(..TAGS)));
        let (world, bytes) = (self.worlds[from], message(self.random.usize(..999), self.len()));
        let data = self.place(&bytes);
        let way = self.random.u8(..if self.blocking_only { 3 } else { 6 });
        let sent = match way {
            // To itself, a rank could match a send and then see it withdrawn.
            0 if from != to => world.send(peer, tag, data, NOW).map(|()| None),
            0 | 1 => world.try_send(peer, tag, data).map(|()| None),
            2 => world.send_buffered(peer, tag, data, NOW).map(|()| None),
            _ => {
                let mode = if way == 5 { Mode::Synchronous } else { Mode::Standard };
                let buffer = Buffer::new(data.as_ptr(), data.len());
                let (raw, place) = (Raw(world), place());
                // SAFETY: the buffer is never freed or changed.
                unsafe { raw.start_send((peer, tag), buffer, mode, place) }.and_then(|()| {
                    // Without a heap, a receive could not reach one that waits in line.
                    if C::BACKGROUND.is_none() && raw::first_waiting(world.kernel()).is_some() {
                        raw.finish(place, &mut { raw::BLANK })?;
                    }
                    Ok(Some(place))
                })
            }
        };
        match sent {
            Ok(handle) => {
                if handle.is_none() {
                    data.fill(0);
                }
                let (synchronous, cancelled, received) = (way == 5, false, false);
                let sent =
                    Message { from, to, tag, bytes, synchronous, handle, cancelled, received };
                self.messages.push(sent);
            }
            Err(Error::TooLong) => assert!(bytes.len() > C::ARENA),
            // The receiver has not run, so it will find a withdrawn message marked.
            Err(Error::Full(_) | Error::TimedOut | Error::Unconfirmed) => {}
            Err(error) => panic!("a send failed: {error}"),
        }
    }

    fn receive(&mut self, (at, from, tag): (usize, Option<Rank>, Option<Tag>), posting: bool) {
        let capacity = if self.random.u8(..5) == 0 { self.len() } else { Self::LONGEST };
        let buffer = std::ptr::from_mut(self.place(&vec![UNTOUCHED; capacity + 1]));
        let (raw, into) = (Raw(self.worlds[at]), Buffer::new(buffer.cast(), capacity));
        let mut status = moc_kernel::raw::BLANK;
        // SAFETY: the buffer is never freed, and is looked at only once the receive has ended.
        let state = unsafe {
            if posting {
                let place = place();
                raw.start_receive((from, tag), into, place).map(|()| State::Posted(place))
            } else {
                match raw.receive(from, tag, into, NOW, &mut status) {
                    ended @ (Ok(()) | Err(Error::Truncated)) => Ok(State::Ended(ended, status)),
                    Err(error) => Err(error),
                }
            }
        };
        match state {
            Ok(state) => {
                self.receives.push(Receive { at, from, tag, buffer, state, cancelled: false });
            }
            Err(Error::Full(_) | Error::TimedOut | Error::TooSlow { .. }) => {}
            Err(error) => panic!("{error}"),
        }
    }

    fn cancel(&mut self) {
        let index = self.random.usize(..self.messages.len() + self.receives.len() + 1);
        let (handle, cancelled) = match index.checked_sub(self.messages.len()) {
            None => {
                let message = &mut self.messages[index];
                (message.handle, &mut message.cancelled)
            }
            Some(index) => match self.receives.get_mut(index) {
                Some(Receive { state: State::Posted(handle), cancelled, .. }) => {
                    (Some(*handle), cancelled)
                }
                _ => return,
            },
        };
        if let Some(handle) = handle {
            *cancelled = true;
            handle.cancel();
        }
    }

    /// Does what a wait does for the peers that are held up, and says whether anything moved.
    fn spill(&self, rank: usize) -> bool {
        C::BACKGROUND.is_some() && {
            // SAFETY: it is the trial's only heap.
            let spiller = unsafe { Spiller::new(self.worlds[rank].kernel(), &self.heap) };
            spiller.survey();
            spiller.survey();
            spiller.spill()
        }
    }

    /// Finishes a request if it has ended.
    fn result(&self, rank: usize, handle: Place<C>) -> Option<(Result<(), Error>, Status)> {
        let (raw, mut status) = (Raw(self.worlds[rank]), raw::BLANK);
        handle.has_ended().then(|| (raw.finish(handle, &mut status), status))
    }

    /// Finishes the sends that have ended, and says whether there were any.
    fn end_sends(&mut self) -> bool {
        let mut has_ended = false;
        for mut message in std::mem::take(&mut self.messages) {
            let result = message.handle.and_then(|handle| self.result(message.from, handle));
            has_ended |= result.is_some();
            match result {
                Some((Err(error), _)) => {
                    assert!(message.cancelled && error == Error::Cancelled, "{error}");
                    continue;
                }
                Some((Ok(()), _)) => message.handle = None,
                None => {}
            }
            self.messages.push(message);
        }
        has_ended
    }

    /// Lets all go quiet, and holds the kernels to the model.
    fn judge(&mut self) {
        let mut quiet = 0;
        while quiet < 3 {
            settle(&self.worlds);
            let has_moved = self.end_sends() | (0..RANKS).any(|rank| self.spill(rank));
            quiet = if has_moved { 0 } else { quiet + 1 };
        }
        let hangs = |message: &Message<C>| message.cancelled && message.handle.is_some();
        assert!(!self.messages.iter().any(hangs), "a cancel hangs");
        for receive in std::mem::take(&mut self.receives) {
            let ended = match receive.state {
                State::Posted(handle) => self.result(receive.at, handle),
                State::Ended(result, status) => Some((result, status)),
            };
            match ended {
                Some((Err(Error::Cancelled), _)) => assert!(receive.cancelled),
                Some((result, status)) => self.judge_match(&receive, result, status),
                None => {
                    let suits =
                        |sent: &Message<C>| sent.suits(receive.at, receive.from, receive.tag);
                    assert!(!receive.cancelled, "a cancel hangs");
                    assert!(!self.messages.iter().any(suits), "a receive passed over a message");
                    self.receives.push(receive);
                }
            }
        }
        for message in &self.messages {
            let ended = message.handle.is_none();
            assert!(ended || !message.received, "a send outlasts its receive");
            // One that was spilled is past cancelling, and then waits no longer.
            let waits = message.synchronous && !(message.cancelled && C::BACKGROUND.is_some());
            assert!(!ended || message.received || !waits, "a send ended early");
        }
        self.messages.retain(|message| !message.received);
    }

    fn judge_match(&mut self, receive: &Receive<C>, result: Result<(), Error>, status: Status) {
        assert!(receive.from.is_none_or(|from| from == status.source));
        let suits =
            |sent: &&mut Message<C>| sent.suits(receive.at, Some(status.source), receive.tag);
        let message = self.messages.iter_mut().find(suits).expect("nobody sent that message");
        assert_eq!((status.tag, status.len), (message.tag, message.bytes.len()));
        // SAFETY: the receive has ended.
        let buffer = unsafe { &*receive.buffer };
        let (written, rest) = buffer.split_at(status.len.min(buffer.len() - 1));
        assert_eq!(result, if written.len() < status.len { Err(Error::Truncated) } else { Ok(()) });
        assert_eq!(written, &message.bytes[..written.len()]);
        assert!(rest.iter().all(|byte| *byte == UNTOUCHED));
        message.received = true;
        self.matched += 1;
    }

    fn probe(&mut self) {
        let (at, from, tag) = self.pattern();
        let found = self.worlds[at].try_probe(from, tag).unwrap();
        let from = from.or(found.map(|status| status.source));
        let first = self.messages.iter().find(|sent| sent.suits(at, from, tag));
        assert_eq!(
            found.map(|status| (status.source.index(), status.tag, status.len)),
            first.map(|sent| (sent.from, sent.tag, sent.bytes.len()))
        );
    }

    /// Gives how many messages were matched, and how many spilled.
    fn run(mut self) -> [usize; 2] {
        // Some trials run out of room for messages, and others for receives.
        let sending = self.random.u8(5..12);
        for _ in 0..250 {
            match self.random.u8(..24) {
                roll if roll < sending => self.send(),
                ..16 => {
                    let (pattern, posting) = (self.pattern(), self.random.bool());
                    self.receive(pattern, posting && !self.blocking_only);
                }
                16..18 => self.cancel(),
                18 if C::BACKGROUND.is_some() => {
                    let rank = self.random.usize(..RANKS);
                    self.spill(rank);
                }
                18..23 => _ = self.worlds[self.random.usize(..RANKS)].kernel().progress(),
                _ => {
                    self.judge();
                    (0..3).for_each(|_| self.probe());
                }
            }
        }
        // The latest message first: however many are before it, it can be matched.
        self.judge();
        while let Some(last) = self.messages.last() {
            let pattern = (last.to, Some(Rank::new(last.from as u8)), Some(last.tag));
            if self.receives.is_empty() {
                self.receive(pattern, true);
            } else {
                self.cancel();
            }
            self.judge();
        }
        for world in self.worlds {
            assert_eq!((world.kernel().flush(NOW), world.try_probe(Any, Any)), (Ok(()), Ok(None)));
        }
        let Counted { made, live } = self.heap;
        assert_eq!(live.get(), 0, "a spilled message has leaked");
        [self.matched, made.get()]
    }
}

fn follows_the_model<C: Config>(seeds: u64) {
    let trial = |seed| {
        std::panic::catch_unwind(|| Trial::<C>::new(seed).run())
            .unwrap_or_else(|_| panic!("seed {seed} failed"))
    };
    let counts: Vec<_> = (0..seeds).map(trial).collect();
    let [matched, spilled] = [0, 1].map(|at| counts.iter().map(|it| it[at]).sum::<usize>());
    assert!(C::BACKGROUND.is_none() || spilled as u64 > 3 * seeds, "only {spilled} were spilled");
    assert!(matched as u64 > 30 * seeds, "only {matched} messages were matched");
}

/// Stages medium messages, and has less room in every table than the trials want.
struct Cramped<const SPILLS: usize = 0>;

impl<const SPILLS: usize> Config for Cramped<SPILLS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<4>;
    type Ids = Count<7>;
    type Receives = Count<4, 1, SPILLS>;
    type Blocks = Count<4>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 16;
    const PIECE: usize = 36;
    const ARENA: usize = 128;
    const STAGED: usize = 24;
    const STEP_BYTES: usize = 20;
    const BACKGROUND: Option<Background> = match SPILLS != 0 {
        // SAFETY: its release does nothing.
        true => Some(unsafe { Background::new(|| false, |deadline| deadline, || {}) }),
        false => None,
    };
}

#[test]
fn a_kernel_that_spills_matches_as_the_model_does() {
    follows_the_model::<Cramped<1>>(400);
}

type Spilling = Cramped<1>;

/// Fills the first rank's IDs with synchronous sends, which the second then spills.
fn spill_sends([near, far]: [&'static World<Spilling>; 2], heap: &Counted) -> Vec<Place<Spilling>> {
    let places: Vec<_> = (1..<Spilling as Config>::Ids::N).map(|_| place()).collect();
    for place in &places {
        // SAFETY: there is no buffer.
        unsafe { Raw(near).start_send((SECOND, TAG), Buffer::EMPTY, Mode::Synchronous, place) }
            .unwrap();
    }
    let (spiller, before) = (spiller(far, heap), heap.live.get());
    (0..2).for_each(|_| spiller.survey());
    spiller.spill();
    settle(&[near, far]);
    assert_eq!(heap.live.get(), before + places.len());
    places
}

fn spiller<'a>(
    world: &'static World<Spilling>,
    heap: &'a Counted,
) -> Spiller<'static, Spilling, moc_hal::SharedRam<crate::rig::Port>, &'a Counted> {
    // SAFETY: each test has one heap.
    unsafe { Spiller::new(world.kernel(), heap) }
}

#[test]
fn a_spilled_send_fails_with_its_receiver_however_late_it_is_looked_at() {
    let (rig, heap) = (Rig::new::<Spilling>(2), Counted::default());
    let [near, far] = rig.start_all();
    let sends = spill_sends([near, far], &heap);
    let far = rig.start::<Spilling>(1).unwrap();
    settle(&[near, far]);
    near.kernel().acknowledge_restart(SECOND).unwrap();
    settle(&[near, far]);
    for send in sends {
        assert!(send.has_ended(), "it waits for the next boot's word");
        let result = Raw(near).finish(send, &mut { raw::BLANK });
        assert_eq!(result, Err(Error::PeerRestarted { peer: SECOND }));
    }
}

#[test]
fn a_spilled_message_that_a_probe_holds_is_lost_with_its_sender() {
    let (rig, heap) = (Rig::new::<Spilling>(2), Counted::default());
    let [near, far] = rig.start_all();
    spill_sends([near, far], &heap);
    let (holder, receive) = (place(), place());
    // SAFETY: the place is new and leaked.
    unsafe { Raw(far).claim(far.try_probe(FIRST, TAG).unwrap().unwrap(), holder) }.unwrap();
    let near = rig.start::<Spilling>(0).unwrap();
    settle(&[near, far]);
    far.kernel().acknowledge_restart(FIRST).unwrap();
    settle(&[near, far]);
    spiller(far, &heap).release();
    assert_eq!(heap.live.get(), 1);
    let sends = spill_sends([near, far], &heap);

    // SAFETY: the place is new and leaked, and there is no buffer.
    unsafe { receive.take_over(holder, Buffer::EMPTY) };
    spiller(far, &heap).release();
    settle(&[near, far]);
    assert!(!sends[0].has_ended(), "the old boot's message has confirmed a new one");
    let result = Raw(far).finish(receive, &mut { raw::BLANK });
    assert_eq!(result, Err(Error::PeerRestarted { peer: FIRST }));
    assert_eq!(heap.live.get(), sends.len());
}

#[test]
fn a_message_that_is_withdrawn_as_it_is_spilled_gives_its_memory_back() {
    let (rig, heap) = (Rig::new::<Spilling>(2), Counted::default());
    let [near, far] = rig.start_all::<Spilling, 2>();
    let (long, send) = (message(0, 4 * Spilling::PIECE).leak(), place());
    let buffer = Buffer::new(long.as_ptr(), long.len());
    // SAFETY: both are leaked.
    unsafe { Raw(near).start_send((SECOND, TAG), buffer, Mode::Standard, send) }.unwrap();
    while near.try_send(SECOND, OTHER, &[0u8]).is_ok() {}
    let spiller = spiller(far, &heap);
    (0..2).for_each(|_| spiller.survey());
    spiller.spill();
    assert_eq!(heap.live.get(), 1);
    assert_eq!(Raw(near).finish(send, &mut { raw::BLANK }), Err(Error::Unconfirmed));
    settle(&[near, far]);
    while far.try_receive(FIRST, Any, &mut [0u8]).unwrap().is_some() {}
    spiller.release();
    assert_eq!(heap.live.get(), 0);
}

#[test]
fn the_small_preset_matches_as_the_model_does() {
    follows_the_model::<Small<RANKS>>(200);
}

#[test]
fn the_standard_preset_matches_as_the_model_does() {
    follows_the_model::<Standard<RANKS>>(60);
}

#[test]
fn cramped_tables_match_as_the_model_does() {
    follows_the_model::<Cramped>(200);
}
