//! A stream for each rank, and two listeners of its target's.

use std::rc::Rc;

use moc_kernel::{Config, Deadline};
use moc_services::{Error, Item, Listener, Node, Reserve, Stream, WhenSlow};
use moc_sim::Core;

use super::{Part, Scene};
use crate::Task;
use crate::soak::services::model::{self, Boot, Note, note};
use crate::soak::services::{LAST, NAMES, assert_passing};

pub struct Streams {
    publisher: Publisher,
    followers: [Follower; 2],
}

struct Publisher {
    scene: Rc<Scene>,
    stream: Stream<Note>,
    number: u32,
}

struct Follower {
    scene: Rc<Scene>,
    listener: Listener<Note>,
    is_waited_for: bool,
    /// The publisher of the last event, the number of the next, and the first that it may not miss.
    place: Option<(Boot, u32, u32)>,
}

impl Streams {
    pub fn new<C: Config>(node: Node<C, Core>, scene: &Rc<Scene>, seed: u64) -> Self {
        let waits = |rank: usize| seed >> (2 + rank) & 1 != 0;
        let when_slow = if waits(scene.me.0) { WhenSlow::Wait } else { WhenSlow::Overwrite };
        let stream = node.stream(NAMES[scene.me.0], Reserve(1 + scene.below(4)), when_slow);
        let follower = |()| Follower {
            scene: scene.clone(),
            listener: node.listener(NAMES[scene.target]).unwrap(),
            is_waited_for: waits(scene.target),
            place: None,
        };
        scene.model.borrow_mut().streamed[scene.me.0] = 0;
        let publisher = Publisher { scene: scene.clone(), stream: stream.unwrap(), number: 0 };
        Self { publisher, followers: [(); 2].map(follower) }
    }
}

impl Publisher {
    fn next(&self, channel: u32) -> Note {
        self.scene.model.borrow_mut().streamed[self.scene.me.0] = self.number + 1;
        note(self.scene.me, channel, self.number)
    }

    fn note(&mut self, published: Result<(), Error>) {
        published.map_or_else(assert_passing, |()| self.number += 1);
    }
}

impl Follower {
    /// Checks an event, and says whether it is the last.
    fn hear(&mut self, Item { value, source, missed, has_restarted, .. }: Item<Note>) -> bool {
        let ((from, channel, number), mut model) =
            (model::read(value), self.scene.model.borrow_mut());
        assert_eq!((source.index(), from.0), (self.scene.target, self.scene.target));
        let sure = match self.place {
            Some((last, next, sure)) if last == from => {
                assert_eq!((number, has_restarted), (next + missed, false), "`missed` is not true");
                assert!(
                    missed == 0 || !self.is_waited_for || number <= sure,
                    "it was not waited for"
                );
                sure
            }
            place => {
                assert!(place.is_none_or(|it| has_restarted && it.0 < from), "a restart is untold");
                assert!(number == missed || number > missed && self.scene.me.1 > 1);
                if model.boots[from.0] == from.1 { model.streamed[from.0] } else { u32::MAX }
            }
        };
        (self.place, model.checked) = (Some((from, number + 1, sure)), model.checked + 1);
        channel == LAST
    }
}

impl Part for Streams {
    fn act(&mut self, deadline: Deadline) {
        let (publisher, choice) = (&mut self.publisher, self.followers[0].scene.below(8));
        let follower = &mut self.followers[choice % 2];
        match choice {
            0 | 1 => publisher.note(publisher.stream.publish(&publisher.next(0), deadline)),
            2 | 3 => (0..3)
                .for_each(|_| publisher.note(publisher.stream.try_publish(&publisher.next(0)))),
            4 | 5 => _ = follower.listener.try_next().unwrap().map(|item| follower.hear(item)),
            _ => follower
                .listener
                .next(deadline)
                .map_or_else(assert_passing, |it| _ = follower.hear(it)),
        }
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        let publisher = &mut self.publisher;
        let mut tasks: Vec<Task<'_>> = vec![Box::pin(async move {
            for channel in [0, 0, 0, 0, 0].into_iter().chain(is_calm.then_some(LAST)) {
                let published = publisher.stream.publish_async(&publisher.next(channel)).await;
                publisher.note(published);
            }
        })];
        for follower in &mut self.followers {
            tasks.push(Box::pin(async move {
                loop {
                    let item = follower.listener.next_async().await.unwrap();
                    if follower.hear(item) {
                        return;
                    }
                }
            }));
        }
        tasks
    }
}
