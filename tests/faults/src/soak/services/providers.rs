//! A channel and an endpoint that every rank uses, and that every rank but the first offers.

use std::cell::{Cell, RefCell};
use std::future::pending;

use moc_kernel::{Config, Deadline, Rank};
use moc_services::{Client, Error, Node, Receiver, Reserve, Sender, Server, WhenFull, endpoint};
use moc_sim::Core;

use super::model::{Boot, Model, Note, note};
use super::{LAST, assert_passing};
use crate::Task;

const NAME: &str = "shared";
/// The channel of its notes, which no other has.
const CHANNEL: u32 = 8;
const LOWEST: usize = 1;

endpoint!(Shared: Note => Note, calls = 1);

pub struct Providers<'a> {
    me: Boot,
    model: &'a RefCell<Model>,
    sender: Sender<Note>,
    client: Client<Shared>,
    offered: Option<(Receiver<Note>, Server<Shared>)>,
    count: Cell<u32>,
}

impl<'a> Providers<'a> {
    pub fn new<C: Config>(node: Node<C, Core>, me: Boot, model: &'a RefCell<Model>) -> Self {
        let offer = || (node.receiver(NAME).unwrap(), node.server().unwrap());
        Self {
            me,
            model,
            sender: node.sender(NAME, Reserve(2), WhenFull::Wait).unwrap(),
            client: node.client().unwrap(),
            offered: (me.0 >= LOWEST).then(offer),
            count: Cell::new(0),
        }
    }

    fn next_note(&self, first: u32) -> Note {
        note(self.me, CHANNEL, first + self.count.replace(self.count.get() + 1))
    }

    /// Sends, calls, receives or serves, as `choice` says.
    pub fn act(&self, choice: usize, deadline: Deadline) {
        match (choice, self.offered) {
            (0, _) => {
                let request = self.next_note(0);
                let result = self.client.call(&request, deadline);
                result.err().into_iter().for_each(|failed| assert_passing(failed.error));
                self.model.borrow_mut().end_call(request, result);
            }
            (1, Some((_, server))) => server.serve(deadline, |request| self.answer(request)),
            (2, Some(_)) => self.drain(),
            _ => {
                let sent = self.next_note(0);
                match self.sender.try_send(&sent) {
                    Ok(()) => self.model.borrow_mut().accept_shared(sent),
                    Err(error) => assert_passing(error),
                }
            }
        }
    }

    fn answer(&self, request: Note) -> Note {
        self.model.borrow_mut().serve(request);
        request.map(|word| !word)
    }

    /// Takes the messages that are there.
    pub fn drain(&self) {
        let Some((receiver, _)) = self.offered else { return };
        loop {
            let before = self.model.borrow().shared_receipts();
            let Some(found) = receiver.try_receive().unwrap() else { return };
            self.received(found, before);
        }
    }

    fn received(&self, found: Note, before: usize) {
        assert!(found[3] < LAST || self.me.0 == LOWEST, "a sender has kept to a higher rank");
        self.model.borrow_mut().receive_shared(found, self.me, before);
    }

    /// With all ranks up, each one's last message and call have to reach the lowest provider.
    pub fn last_tasks(&self, ranks: usize) -> Vec<Task<'_>> {
        let mut tasks: Vec<Task<'_>> = vec![Box::pin(async {
            match self.sender.flush_async().await {
                Ok(()) => {}
                Err(Error::Gone { peer }) => assert!(self.has_restarted(peer)),
                Err(error) => panic!("{error}"),
            }
            self.sender.flush_async().await.unwrap();
            self.sender.send_async(&self.next_note(LAST)).await.unwrap();
            let request = self.next_note(LAST);
            let reply = self.client.call_async(&request, pending()).await.unwrap();
            let unconfirmed = self.sender.unconfirmed();
            self.model.borrow_mut().end_call(request, Ok(reply));
            self.model.borrow_mut().own_up(self.me, unconfirmed);
        })];
        if let Some((receiver, server)) = self.offered.filter(|_| self.me.0 == LOWEST) {
            tasks.push(Box::pin(async move {
                while self.model.borrow().shared_from(LAST) < ranks {
                    let before = self.model.borrow().shared_receipts();
                    self.received(receiver.receive_async().await.unwrap(), before);
                }
            }));
            tasks.push(Box::pin(async move {
                for _ in 0..ranks {
                    let (request, responder) = server.next_async().await;
                    responder.reply(&self.answer(request));
                }
            }));
        }
        tasks
    }

    fn has_restarted(&self, peer: Rank) -> bool {
        self.model.borrow().boots[peer.index()] > 1
    }
}
