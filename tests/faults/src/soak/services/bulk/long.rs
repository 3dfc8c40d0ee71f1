//! A channel and an endpoint whose messages take several pieces.

use std::future::pending;
use std::rc::Rc;

use moc_kernel::{Config, Deadline};
use moc_services::{
    CallError, Error, LongClient, LongReceiver, LongSender, LongServer, Node, Reserve,
    long_endpoint,
};
use moc_sim::Core;

use super::{LONGEST, Outflow, Part, Scene, message, read};
use crate::Task;
use crate::soak::services::model::note;
use crate::soak::services::{LAST, assert_passing};

const NAME: &str = "long";
const CHANNEL: u32 = 6;
const CALLS: u32 = 7;

long_endpoint!(Invert: &[u8] => &[u8], piece = 80);

pub struct Channel<'b> {
    scene: Rc<Scene>,
    sender: LongSender<&'static [u8]>,
    outflow: Outflow,
    receiver: LongReceiver<'b, &'static [u8]>,
}

impl<'b> Channel<'b> {
    pub fn new<C: Config>(
        node: Node<C, Core>,
        aimed: Node<C, Core>,
        scene: &Rc<Scene>,
        buffer: &'b mut [u8],
    ) -> Self {
        Self {
            scene: scene.clone(),
            sender: aimed.long_sender(NAME, Reserve(1 + scene.below(4)), 56).unwrap(),
            outflow: Outflow { scene: scene.clone(), channel: CHANNEL, number: 0 },
            receiver: node.long_receiver(NAME, buffer).unwrap(),
        }
    }
}

impl Part for Channel<'_> {
    fn act(&mut self, deadline: Deadline) {
        let message = &self.outflow.next()[..];
        match self.scene.below(5) {
            0 | 1 => self.outflow.note(self.sender.send(&message, deadline)),
            2 => match self.sender.try_send(&message) {
                Err(Error::TooLong) => {}
                sent => self.outflow.note(sent),
            },
            3 => _ = self.receiver.try_receive().unwrap().map(|it| self.scene.receive(it)),
            _ => match self.receiver.receive(deadline) {
                Ok(message) => _ = self.scene.receive(message),
                Err(error) => assert_passing(error),
            },
        }
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        let (sender, receiver, scene) = (self.sender, &mut self.receiver, &self.scene);
        let send = async move |message: &[u8]| sender.send_async(&message).await;
        let receive = async move || scene.receive(receiver.receive_async().await.unwrap());
        vec![Box::pin(self.outflow.run(is_calm, send)), Box::pin(scene.take_all(is_calm, receive))]
    }
}

pub struct Calls<'b> {
    scene: Rc<Scene>,
    client: LongClient<Invert>,
    count: u32,
    server: LongServer<'b, Invert>,
}

impl<'b> Calls<'b> {
    pub fn new<C: Config>(
        node: Node<C, Core>,
        aimed: Node<C, Core>,
        scene: &Rc<Scene>,
        buffer: &'b mut [u8],
    ) -> Self {
        let (client, server) = (aimed.long_client().unwrap(), node.long_server(buffer).unwrap());
        Self { scene: scene.clone(), client, count: 0, server }
    }

    fn request(&mut self, is_last: bool) -> Vec<u8> {
        self.count += 1;
        message(note(self.scene.me, CALLS, if is_last { LAST } else { self.count }))
    }
}

fn answer(scene: &Scene, request: &[u8]) -> Vec<u8> {
    scene.model.borrow_mut().serve(read(request));
    message(read(request).map(|word| !word))
}

fn end_call(scene: &Scene, request: &[u8], result: Result<&[u8], CallError>) {
    result.err().into_iter().for_each(|failed| assert_passing(failed.error));
    scene.model.borrow_mut().end_call(read(request), result.map(read));
}

fn end_reply(result: Result<(), Error>) {
    assert!(matches!(result, Ok(()) | Err(Error::Gone { .. } | Error::TimedOut | Error::Absent)));
}

impl Part for Calls<'_> {
    fn act(&mut self, deadline: Deadline) {
        if self.scene.below(2) == 0 {
            let (request, buffer) = (&self.request(false)[..], &mut [0; LONGEST + 2]);
            end_call(&self.scene, request, self.client.call_into(&request, buffer, deadline));
        } else if let Ok((request, responder)) = self.server.next(deadline) {
            end_reply(responder.reply(&&answer(&self.scene, request)[..], deadline));
        }
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        let request = self.request(is_calm);
        let (client, server, scene) = (self.client, &mut self.server, &self.scene);
        let call = async move {
            let (request, buffer) = (&request[..], &mut [0; LONGEST + 2]);
            let result = client.call_into_async(&request, buffer, pending()).await;
            assert!(result.is_ok() || !is_calm, "{result:?}");
            end_call(scene, request, result);
        };
        let serve = async move || {
            let (request, responder) = server.next_async().await.unwrap();
            assert!(!is_calm || read(request)[3] == LAST, "a withdrawn call was taken");
            end_reply(responder.reply_async(&&answer(scene, request)[..]).await);
            true
        };
        vec![Box::pin(call), Box::pin(scene.take_all(is_calm, serve))]
    }
}
