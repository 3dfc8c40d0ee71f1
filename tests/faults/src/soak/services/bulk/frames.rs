//! Frames, some of which are held on each side while anything else happens.

use std::rc::Rc;

use moc_kernel::{Config, Deadline};
use moc_services::{Frame, FrameMut, FrameReceiver, FrameSender, Node, Reserve};
use moc_sim::Core;

use super::{LONGEST, Outflow, Part, Scene, read};
use crate::Task;
use crate::soak::services::model::Note;

const NAME: &str = "frames";
const CHANNEL: u32 = 5;
const SLOT: usize = 96;

pub struct Frames {
    scene: Rc<Scene>,
    sender: FrameSender<u8>,
    outflow: Outflow,
    /// One that has room for the longest, and is yet to be filled.
    draft: Option<FrameMut<u8>>,
    receiver: FrameReceiver<u8>,
    held: Vec<(Frame<u8>, Note)>,
}

impl Frames {
    pub fn new<C: Config>(node: Node<C, Core>, aimed: Node<C, Core>, scene: &Rc<Scene>) -> Self {
        Self {
            scene: scene.clone(),
            sender: aimed.frame_sender(NAME, Reserve(6), SLOT).unwrap(),
            outflow: Outflow { scene: scene.clone(), channel: CHANNEL, number: 0 },
            draft: None,
            receiver: node.frame_receiver(NAME).unwrap(),
            held: Vec::new(),
        }
    }

    fn check_held(&self) {
        self.held.iter().for_each(|(frame, note)| assert_eq!(read(frame), *note));
    }
}

fn filled(mut frame: FrameMut<u8>, message: &[u8]) -> FrameMut<u8> {
    frame.truncate(message.len());
    frame.copy_from_slice(message);
    frame
}

impl Part for Frames {
    fn act(&mut self, deadline: Deadline) {
        self.check_held();
        match self.scene.below(8) {
            0..3 => {
                let message = self.outflow.next();
                let frame = self
                    .draft
                    .take()
                    .map_or_else(|| self.sender.reserve(message.len(), deadline), Ok);
                self.outflow.note(frame.and_then(|it| filled(it, &message).send(deadline)));
            }
            3 => self.draft = self.sender.try_reserve(LONGEST).ok(),
            4..6 => self.held.extend(self.receiver.receive(deadline).map(|frame| {
                self.scene.receive(&frame);
                let note = read(&frame);
                (frame, note)
            })),
            _ => self.held.retain(|_| self.scene.below(3) == 0),
        }
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        self.check_held();
        if is_calm {
            (self.draft, self.held) = (None, Vec::new());
        }
        let (sender, receiver, scene) = (self.sender, self.receiver, &self.scene);
        let send = async move |message: &[u8]| {
            filled(sender.reserve_async(message.len()).await?, message).send_async().await
        };
        let receive = async move || scene.receive(&receiver.receive_async().await.unwrap());
        vec![Box::pin(self.outflow.run(is_calm, send)), Box::pin(scene.take_all(is_calm, receive))]
    }
}
