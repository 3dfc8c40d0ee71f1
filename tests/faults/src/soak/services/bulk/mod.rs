//! Frames, long messages, streams, logs and crash reports. Each rank uses those of one target.

#[allow(unsafe_code)]
mod crashes;
mod frames;
mod logs;
mod long;
mod streams;

use std::cell::RefCell;
use std::rc::Rc;

use moc_kernel::{Config, Deadline, Rank};
use moc_services::Node;
use moc_sim::{Core, Random};

pub use self::crashes::Crashed;
pub use self::logs::Logged;
use super::model::{Boot, Model, Note, note};
use super::{LAST, assert_passing};
use crate::{Task, pattern, run_tasks};

/// The bytes of the longest message.
const LONGEST: usize = 200;
/// The room in which a rank puts long messages and requests together.
pub struct Buffers([[u8; LONGEST + 2]; 2]);

impl Default for Buffers {
    fn default() -> Self {
        Self([[0; LONGEST + 2]; 2])
    }
}

/// One service, as a rank uses and offers it.
trait Part {
    /// Makes one random call that does not outlast the deadline.
    fn act(&mut self, deadline: Deadline);
    /// Tasks that use it once in the storm, and in the calm until the last of everything has come.
    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>>;
}

/// What the parts of one boot share.
struct Scene {
    core: Core,
    me: Boot,
    target: usize,
    /// How many ranks have this one as their target.
    users: usize,
    model: Rc<RefCell<Model>>,
    random: RefCell<Random>,
}

impl Scene {
    fn below(&self, bound: usize) -> usize {
        self.random.borrow_mut().below(bound)
    }
}

/// A note, and as many bytes after it as that says.
fn message(note: Note) -> Vec<u8> {
    let more = pattern(note[4] as usize, note[4] as usize % (LONGEST - size_of::<Note>()));
    note.into_iter().flat_map(u32::to_le_bytes).chain(more).collect()
}

/// The note of such a message, which must be whole.
fn read(bytes: &[u8]) -> Note {
    let note = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
    assert!(bytes == message(note), "the message {note:?} is spoilt");
    note
}

/// What a rank sends on one channel: numbered messages, and in the calm three more and then an end.
struct Outflow {
    scene: Rc<Scene>,
    channel: u32,
    number: u32,
}

impl Outflow {
    fn next(&self) -> Vec<u8> {
        message(note(self.scene.me, self.channel, self.number))
    }

    /// Takes the result of sending the next.
    fn note(&mut self, sent: Result<(), moc_services::Error>) {
        match sent {
            Ok(()) => {
                self.scene.model.borrow_mut().accept(read(&self.next()), self.scene.target);
                self.number += 1;
            }
            Err(error) => assert_passing(error),
        }
    }

    async fn run(
        &mut self,
        is_calm: bool,
        send: impl AsyncFn(&[u8]) -> Result<(), moc_services::Error>,
    ) {
        for _ in 0..if is_calm { 3 } else { 1 } {
            let sent = send(&self.next()).await;
            assert!(sent.is_ok() || !is_calm, "{sent:?}");
            self.note(sent);
        }
        if is_calm {
            send(&message(note(self.scene.me, LAST, 0))).await.unwrap();
        }
    }
}

impl Scene {
    /// Checks a message of an [`Outflow`], and says whether it is the end.
    fn receive(&self, bytes: &[u8]) -> bool {
        let found = read(bytes);
        if found[2] != LAST {
            self.model.borrow_mut().receive(found, self.me);
        }
        found[2] == LAST
    }

    /// Runs `take` once in the storm, and in the calm until it has given an end for each user.
    async fn take_all(&self, is_calm: bool, mut take: impl AsyncFnMut() -> bool) {
        let mut left = if is_calm { self.users } else { 1 };
        while left != 0 {
            left -= usize::from(take().await || !is_calm);
        }
    }
}

pub struct Bulk<'b> {
    scene: Rc<Scene>,
    parts: Vec<Box<dyn Part + 'b>>,
    /// What the rank's handler does.
    pub handler: Rc<dyn Fn()>,
}

impl<'b> Bulk<'b> {
    pub fn new<C: Config>(
        (node, core): (Node<C, Core>, Core),
        (me, ranks): (Boot, usize),
        model: &Rc<RefCell<Model>>,
        seed: u64,
        Buffers([messages, requests]): &'b mut Buffers,
    ) -> Self {
        let target_of = |rank: usize| Random::new(seed ^ (rank as u64) << 32).below(ranks);
        let scene = Rc::new(Scene {
            core,
            me,
            target: target_of(me.0),
            users: (0..ranks).filter(|&rank| target_of(rank) == me.0).count(),
            model: model.clone(),
            random: RefCell::new(Random::new(!seed ^ (me.0 as u64) << 40 ^ u64::from(me.1) << 48)),
        });
        let (aimed, logs) =
            (node.with_peer(Rank::new(scene.target as u8)), logs::Logs::new(node, &scene, ranks));
        let handler = logs.handler();
        let parts: Vec<Box<dyn Part + 'b>> = vec![
            Box::new(frames::Frames::new(node, aimed, &scene)),
            Box::new(long::Channel::new(node, aimed, &scene, messages)),
            Box::new(long::Calls::new(node, aimed, &scene, requests)),
            Box::new(streams::Streams::new(node, &scene, seed)),
            Box::new(logs),
            Box::new(crashes::Reports::new(node, &scene, ranks)),
        ];
        Self { scene, parts, handler }
    }

    pub fn act(&mut self, deadline: Deadline) {
        let (scene, part) = (&self.scene, self.scene.below(self.parts.len()));
        if scene.below(4) != 0 {
            return self.parts[part].act(deadline);
        }
        let tasks = self.parts.iter_mut().flat_map(|part| part.tasks(false));
        run_tasks(scene.core, tasks.map(|task| (task, 1 + scene.below(12))).collect(), deadline);
    }

    pub fn last_tasks(&mut self) -> impl Iterator<Item = Task<'_>> {
        self.parts.iter_mut().flat_map(|part| part.tasks(true))
    }
}
