//! Random calls in random interleavings, judged by MPI's matching rules.
//!
//! The model is a list of the messages sent and a list of the receives posted. Once all is quiet,
//! each receive in posting order must have the first message left from its source that it matches,
//! and a receive with no message must match none that is left.

use fastrand::Rng;
use moc_kernel::raw::{Buffer, Handle, Mode, Raw};
use moc_kernel::{Any, Capacity, Config, Count, Error, Rank, Small, Standard, Status, Tag};

use crate::rig::{NOW, Rig, World, message, settle};

const RANKS: usize = 3;
const TAGS: u32 = 3;
const UNTOUCHED: u8 = 0xee;

struct Message {
    from: usize,
    to: usize,
    tag: Tag,
    bytes: Vec<u8>,
    synchronous: bool,
    /// Its request, until that has ended.
    handle: Option<Handle>,
    cancelled: bool,
    received: bool,
}

struct Receive {
    at: usize,
    from: Option<Rank>,
    tag: Option<Tag>,
    /// The buffer, and one more byte that nothing may touch.
    buffer: *mut [u8],
    state: State,
    cancelled: bool,
}

#[derive(Clone, Copy)]
enum State {
    Posted(Handle),
    Ended(Result<(), Error>, Status),
}

impl Message {
    fn suits(&self, at: usize, from: Option<Rank>, tag: Option<Tag>) -> bool {
        let sender = from.is_none_or(|from| from.index() == self.from);
        !self.received && self.to == at && sender && tag.is_none_or(|tag| tag == self.tag)
    }
}

struct Trial<C: Config> {
    random: Rng,
    worlds: [&'static World<C>; RANKS],
    /// What is left of the memory that peers can fetch from.
    lendable: &'static mut [u8],
    messages: Vec<Message>,
    receives: Vec<Receive>,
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
                // SAFETY: the buffer is never freed or changed.
                let sent = unsafe { Raw(world).start_send((peer, tag), buffer, mode, &mut None) };
                // One that had to wait has left the line again, with its place.
                sent.and_then(|handle| handle.ok_or(Error::TimedOut)).map(Some)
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
                raw.start_receive(from, tag, into).map(State::Posted)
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
        let (rank, handle, cancelled) = match index.checked_sub(self.messages.len()) {
            None => {
                let message = &mut self.messages[index];
                (message.from, message.handle, &mut message.cancelled)
            }
            Some(index) => match self.receives.get_mut(index) {
                Some(Receive { at, state: State::Posted(handle), cancelled, .. }) => {
                    (*at, Some(*handle), cancelled)
                }
                _ => return,
            },
        };
        if let Some(handle) = handle {
            *cancelled = true;
            // SAFETY: the handle is this rank's, and unfinished.
            unsafe { Raw(self.worlds[rank]).cancel(handle) };
        }
    }

    /// Finishes a request if it has ended.
    fn result(&self, rank: usize, handle: Handle) -> Option<(Result<(), Error>, Status)> {
        let (raw, mut status) = (Raw(self.worlds[rank]), moc_kernel::raw::BLANK);
        // SAFETY: the handle is this rank's, and the callers forget it once it is finished.
        unsafe { raw.has_ended(handle).then(|| (raw.finish(handle, &mut status), status)) }
    }

    /// Lets all go quiet, and holds the kernels to the model.
    fn judge(&mut self) {
        settle(&self.worlds);
        for mut message in std::mem::take(&mut self.messages) {
            match message.handle.and_then(|handle| self.result(message.from, handle)) {
                Some((Err(error), _)) => {
                    assert!(message.cancelled && error == Error::Cancelled, "{error}");
                    continue;
                }
                Some((Ok(()), _)) => message.handle = None,
                None => assert!(!message.cancelled || message.handle.is_none(), "a cancel hangs"),
            }
            self.messages.push(message);
        }
        for receive in std::mem::take(&mut self.receives) {
            let ended = match receive.state {
                State::Posted(handle) => self.result(receive.at, handle),
                State::Ended(result, status) => Some((result, status)),
            };
            match ended {
                Some((Err(Error::Cancelled), _)) => assert!(receive.cancelled),
                Some((result, status)) => self.judge_match(&receive, result, status),
                None => {
                    let suits = |sent: &Message| sent.suits(receive.at, receive.from, receive.tag);
                    assert!(!receive.cancelled, "a cancel hangs");
                    assert!(!self.messages.iter().any(suits), "a receive passed over a message");
                    self.receives.push(receive);
                }
            }
        }
        for message in &self.messages {
            let ended = message.handle.is_none();
            assert!(ended || !message.received, "a send outlasts its receive");
            assert!(!ended || message.received || !message.synchronous, "a send ended early");
        }
        self.messages.retain(|message| !message.received);
    }

    fn judge_match(&mut self, receive: &Receive, result: Result<(), Error>, status: Status) {
        assert!(receive.from.is_none_or(|from| from == status.source));
        let suits = |sent: &&mut Message| sent.suits(receive.at, Some(status.source), receive.tag);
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

    fn run(mut self) -> usize {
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
        self.matched
    }
}

fn follows_the_model<C: Config>(seeds: u64) {
    let trial = |seed| {
        std::panic::catch_unwind(|| Trial::<C>::new(seed).run())
            .unwrap_or_else(|_| panic!("seed {seed} failed"))
    };
    let matched: usize = (0..seeds).map(trial).sum();
    assert!(matched as u64 > 30 * seeds, "only {matched} messages were matched");
}

/// Stages medium messages, and has less room in every table than the trials want.
struct Cramped;

impl Config for Cramped {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<4>;
    type Ids = Count<7>;
    type Receives = Count<4>;
    type Blocks = Count<4>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 16;
    const PIECE: usize = 36;
    const ARENA: usize = 128;
    const STAGED: usize = 24;
    const STEP_BYTES: usize = 20;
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
