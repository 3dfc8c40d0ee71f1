//! A log for each rank, which its handler writes too, and which rank 0 reads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use embassy_futures::select::select;
use moc_kernel::{Config, Deadline, Rank};
use moc_services::{LogReader, LogWriter, Node};
use moc_sim::Core;

use super::{Part, Scene, message, read};
use crate::Task;
use crate::soak::services::model::{self, Boot, note};

/// How many frames a rank has begun to log over all its boots, and whether that includes its last.
#[derive(Clone, Copy, Default)]
pub struct Logged {
    count: u32,
    has_ended: bool,
}

/// The frames of a rank's tasks, or those of its handler.
struct Source {
    scene: Rc<Scene>,
    writer: LogWriter,
    channel: u32,
    number: Cell<u32>,
}

impl Source {
    fn log(&self, is_last: bool) {
        let (scene, number) = (&self.scene, self.number.replace(self.number.get() + 1));
        let logged = scene.model.borrow().logged[scene.me.0];
        scene.model.borrow_mut().logged[scene.me.0] =
            Logged { count: logged.count + 1, has_ended: logged.has_ended || is_last };
        self.writer.write(&message(note(scene.me, self.channel, number)), true);
    }
}

pub struct Logs {
    source: Source,
    reader: Option<LogReader>,
    /// For each rank, the frames that were forwarded or said to be dropped.
    counts: RefCell<Vec<u32>>,
    last: RefCell<BTreeMap<(Boot, u32), u32>>,
}

impl Logs {
    pub fn new<C: Config>(node: Node<C, Core>, scene: &Rc<Scene>, ranks: usize) -> Self {
        let (writer, scene) = (node.log_writer(512).unwrap(), scene.clone());
        Self {
            reader: (scene.me.0 == 0).then(|| node.log_reader().unwrap()),
            source: Source { scene, writer, channel: 0, number: Cell::new(0) },
            counts: RefCell::new(vec![0; ranks]),
            last: RefCell::default(),
        }
    }

    pub fn handler(&self) -> Rc<dyn Fn()> {
        let (scene, writer) = (self.source.scene.clone(), self.source.writer);
        let source = Source { scene, writer, channel: 1, number: Cell::new(0) };
        Rc::new(move || source.log(false))
    }

    fn sink(&self, rank: Rank, frame: &[u8], dropped: u32) {
        self.counts.borrow_mut()[rank.index()] += dropped + u32::from(!frame.is_empty());
        if !frame.is_empty() {
            let (from, channel, number) = model::read(read(frame));
            let last = self.last.borrow_mut().insert((from, channel), number);
            assert!(from.0 == rank.index() && last < Some(number), "a frame is out of order");
            self.source.scene.model.borrow_mut().checked += 1;
        }
    }

    /// Whether each frame has been forwarded or counted, of the ranks for which no restart has lost any.
    fn is_all_told(&self) -> bool {
        let model = self.source.scene.model.borrow();
        self.counts.borrow().iter().zip(model.logged).zip(model.boots).all(
            |((&count, logged), boots)| {
                boots > 1 || model.boots[0] > 1 || logged.has_ended && count == logged.count
            },
        )
    }
}

impl Part for Logs {
    fn act(&mut self, deadline: Deadline) {
        let sink = |rank, frame: &[u8], dropped| self.sink(rank, frame, dropped);
        match (self.source.scene.below(4), self.reader) {
            (0, Some(reader)) => _ = reader.forward(deadline, sink),
            (1 | 2, Some(reader)) => while reader.try_forward(sink) {},
            _ => self.source.log(false),
        }
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        let this = &*self;
        vec![Box::pin(async move {
            this.source.log(is_calm);
            let Some(reader) = this.reader else { return };
            let forward =
                reader.forward_async(|rank, frame, dropped| this.sink(rank, frame, dropped));
            select(
                forward,
                poll_fn(|_| if this.is_all_told() { Poll::Ready(()) } else { Poll::Pending }),
            )
            .await;
        })]
    }
}
