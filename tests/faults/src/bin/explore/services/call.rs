//! The calls that programs are made of, each as a task.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use embassy_futures::select::{Either, select};
use moc_services::{
    CallError, Error, Event, Heartbeats, Item, Node, Reading, Receiver, Reserve, Sender,
    Subscriber, Watch, WhenFull, WhenSlow, endpoint,
};

use super::bulk::{self, Buffer};
use super::chip::{OneEnd, Port, World, pass_time};
use crate::call::NOW;

/// The unread messages that a channel has room for.
pub const RESERVE: usize = 2;
/// The milliseconds of a heartbeat's limit, and between two checks: a quarter of it, and two ticks.
pub const LIMIT: u64 = 400;
pub const PERIOD: u64 = LIMIT / 4 + 2;
pub const NAME: &str = "it";

endpoint!(Invert: u8 => u8, calls = 1);

/// What the ranks declare.
#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Channel(WhenFull),
    Calls,
    Value,
    Supervision,
    Frames,
    LongChannel,
    LongCalls,
    Stream(WhenSlow),
    Log,
    Crashes,
}

impl Service {
    /// Whether its calls are those of [`bulk`].
    fn is_bulk(self) -> bool {
        !matches!(self, Self::Channel(_) | Self::Calls | Self::Value | Self::Supervision)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    Future,
    /// With a deadline that has passed.
    Blocking,
    Try,
}

/// What is sent, asked or published is the number of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Send(Way),
    Flush(Way),
    Receive(Way),
    /// It reports a frame, and holds it until it is signalled.
    Hold,
    Select,
    Ask(Way),
    /// It reports the request, and holds it until it is signalled.
    Serve(Way),
    /// It also logs, or crashes.
    Publish,
    Read(Way),
    Watch,
    Beat,
    /// It lets a [`PERIOD`] pass, and asks for a silence.
    Check,
}

impl Call {
    /// Whether the ranks that offer the name make it, or the others.
    pub fn is_providers(self) -> bool {
        use Call::{Beat, Hold, Publish, Receive, Select, Serve};
        matches!(self, Receive(_) | Hold | Select | Serve(_) | Publish | Beat)
    }

    /// Whether it needs the [`Observer`].
    pub fn observes(self, service: Service) -> bool {
        let is_long = matches!(service, Service::LongChannel | Service::LongCalls);
        is_long && self.is_providers() || matches!(self, Self::Read(_) | Self::Watch | Self::Check)
    }
}

/// The handles that have a state of their own. Others are declared again for each call.
#[expect(clippy::large_enum_variant, reason = "a state cannot hold a box")]
pub enum Observer {
    Subscriber(Subscriber<u8>),
    Watch(Watch<OneEnd, Port>),
    Heartbeats(Heartbeats<OneEnd, Port>),
    Bulk(bulk::End),
}

impl Observer {
    fn end(&mut self) -> Option<&mut bulk::End> {
        if let Self::Bulk(end) = self { Some(end) } else { None }
    }
}

/// What a task is told before its next poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    TimeOut,
    Reply,
    Abandon,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Dropped,
    /// A message, a request or a reply.
    Got(u8),
    Read(Reading<u8>),
    Event(Event),
    Heard(Item<u8>),
    /// A frame of a log, and how many were dropped.
    Forwarded(Option<u8>, u32),
    Crashed,
    /// A future has been dropped for its timeout.
    GivenUp,
    Failed(Error),
    CallFailed(CallError),
}

#[derive(Default)]
pub struct Mailbox {
    pub signal: Cell<Option<Signal>>,
    pub outcome: Cell<Option<Outcome>>,
}

impl Mailbox {
    pub async fn signalled(&self) -> Signal {
        poll_fn(|_| self.signal.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub async fn race<T>(
        &self,
        future: impl Future<Output = Result<T, Error>>,
        outcome: fn(T) -> Outcome,
    ) -> Result<Outcome, Error> {
        match select(self.signalled(), future).await {
            Either::First(_) => Ok(Outcome::GivenUp),
            Either::Second(result) => result.map(outcome),
        }
    }
}

pub fn sender(world: &World, service: Service) -> Sender<u8> {
    let Service::Channel(when_full) = service else { unreachable!("only a channel has a sender") };
    Node::new(world).sender(NAME, Reserve(RESERVE), when_full).expect("it fits")
}

pub fn receiver(world: &World) -> Receiver<u8> {
    Node::new(world).receiver(NAME).expect("it fits")
}

/// Takes a message of any kind of channel, if there is one.
pub fn try_receive(
    world: &World,
    service: Service,
    observer: Option<&mut Observer>,
) -> Result<Option<u8>, Error> {
    if !service.is_bulk() {
        return receiver(world).try_receive();
    }
    bulk::try_receive(Node::new(world), observer.and_then(Observer::end))
}

/// What a sender of any kind of channel has lost, if it counts that.
pub fn unconfirmed(world: &World, service: Service) -> Option<u32> {
    match service {
        Service::Channel(_) => Some(sender(world, service).unconfirmed()),
        Service::Frames => Some(bulk::frame_sender(Node::new(world)).unconfirmed()),
        _ => None,
    }
}

/// Declares a rank's end, and announces. It gives an end that has to be kept from now on.
pub fn declare(
    world: &World,
    service: Service,
    is_provider: bool,
    buffer: impl FnOnce() -> &'static mut Buffer,
) -> Option<Observer> {
    let (node, mut end) = (Node::new(world), None);
    match (service, is_provider) {
        (Service::Channel(_), true) => _ = receiver(world),
        (Service::Channel(_), false) => _ = sender(world, service),
        (Service::Calls, true) => _ = node.server::<Invert>().expect("it fits"),
        (Service::Calls, false) => _ = node.client::<Invert>().expect("it fits"),
        (Service::Value, true) => _ = node.publisher::<u8>(NAME).expect("it fits"),
        (Service::Value, false) => _ = node.subscriber::<u8>(NAME).expect("it fits"),
        (Service::Supervision, _) => {}
        _ => end = bulk::declare(node, service, is_provider, buffer),
    }
    node.announce();
    end.map(Observer::Bulk)
}

/// One pass of a rank that waits for nothing.
pub fn idle(world: &World) {
    assert_eq!(Node::new(world).select(&[], NOW), Err(Error::TimedOut));
}

pub async fn make(
    world: &'static World,
    service: Service,
    (call, id): (Call, u8),
    observer: Option<&'static mut Option<Observer>>,
    mailbox: &'static Mailbox,
) {
    let node = Node::new(world);
    let outcome = match (call, observer) {
        (_, observer) if service.is_bulk() => {
            let end = observer.and_then(|it| it.as_mut()?.end());
            bulk::make(node, service, (call, id), end, mailbox).await
        }
        (_, Some(observer)) => observe(node, call, observer, mailbox).await,
        (Call::Send(way), _) => send(sender(world, service), way, id, mailbox).await,
        (Call::Flush(Way::Future), _) => {
            mailbox.race(sender(world, service).flush_async(), |()| Outcome::Done).await
        }
        (Call::Flush(_), _) => sender(world, service).flush(NOW).map(|()| Outcome::Done),
        (Call::Receive(way), _) => receive(receiver(world), way, mailbox).await,
        (Call::Select, _) => node.select(&[&receiver(world)], NOW).map(|_| Outcome::Done),
        (Call::Ask(way), _) => ask(node, way, id, mailbox).await,
        (Call::Serve(way), _) => serve(node, way, mailbox).await,
        (Call::Publish, _) => {
            node.publisher(NAME).and_then(|it| it.publish(&id)).map(|()| Outcome::Done)
        }
        (Call::Beat, _) => {
            node.beat();
            Ok(Outcome::Done)
        }
        (Call::Read(_) | Call::Watch | Call::Check, None) => unreachable!("it observes"),
        (Call::Hold, _) => unreachable!("only a frame is held"),
    };
    mailbox.outcome.set(Some(outcome.unwrap_or_else(Outcome::Failed)));
}

async fn send(sender: Sender<u8>, way: Way, id: u8, mailbox: &Mailbox) -> Result<Outcome, Error> {
    let dropped = sender.dropped();
    let outcome = match way {
        Way::Future => mailbox.race(sender.send_async(&id), |()| Outcome::Done).await?,
        Way::Blocking => sender.send(&id, NOW).map(|()| Outcome::Done)?,
        Way::Try => sender.try_send(&id).map(|()| Outcome::Done)?,
    };
    Ok(if sender.dropped() == dropped + 1 { Outcome::Dropped } else { outcome })
}

async fn receive(receiver: Receiver<u8>, way: Way, mailbox: &Mailbox) -> Result<Outcome, Error> {
    match way {
        Way::Future => mailbox.race(receiver.receive_async(), Outcome::Got).await,
        Way::Blocking => receiver.receive(NOW).map(Outcome::Got),
        Way::Try => receiver.try_receive()?.map(Outcome::Got).ok_or(Error::Empty),
    }
}

async fn ask(
    node: Node<OneEnd, Port>,
    way: Way,
    id: u8,
    mailbox: &Mailbox,
) -> Result<Outcome, Error> {
    let client = node.client::<Invert>()?;
    let reply = match way {
        Way::Future => client.call_async(&id, async { _ = mailbox.signalled().await }).await,
        _ => client.call(&id, NOW),
    };
    Ok(reply.map_or_else(Outcome::CallFailed, Outcome::Got))
}

async fn serve(node: Node<OneEnd, Port>, way: Way, mailbox: &Mailbox) -> Result<Outcome, Error> {
    let server = node.server::<Invert>()?;
    let (request, responder) = match way {
        Way::Future => match select(mailbox.signalled(), server.next_async()).await {
            Either::First(_) => return Ok(Outcome::GivenUp),
            Either::Second(taken) => taken,
        },
        _ => server.try_next().ok_or(Error::Empty)?,
    };
    mailbox.outcome.set(Some(Outcome::Got(request)));
    if mailbox.signalled().await == Signal::Abandon {
        return Ok(Outcome::Dropped);
    }
    responder.reply(&!request);
    Ok(Outcome::Done)
}

fn start_observing(node: Node<OneEnd, Port>, call: Call) -> Observer {
    match call {
        Call::Read(_) => Observer::Subscriber(node.subscriber(NAME).expect("it fits")),
        Call::Watch => Observer::Watch(node.watch()),
        _ => Observer::Heartbeats(node.watch().with_heartbeats(Duration::from_millis(LIMIT))),
    }
}

async fn observe(
    node: Node<OneEnd, Port>,
    call: Call,
    observer: &mut Option<Observer>,
    mailbox: &Mailbox,
) -> Result<Outcome, Error> {
    match (observer.get_or_insert_with(|| start_observing(node, call)), call) {
        (Observer::Subscriber(it), Call::Read(Way::Future)) => {
            mailbox.race(it.changed_async(), Outcome::Read).await
        }
        (Observer::Subscriber(it), _) => it.latest().map(Outcome::Read),
        (Observer::Watch(it), _) => {
            mailbox.race(async { Ok(it.next_async().await) }, Outcome::Event).await
        }
        (Observer::Bulk(_), _) => unreachable!("it has calls of its own"),
        (Observer::Heartbeats(it), _) => {
            pass_time(PERIOD);
            let mut events = std::iter::from_fn(|| it.next(NOW).ok());
            let silence = events.find(|event| matches!(event, Event::Silent { .. }));
            Ok(silence.map_or(Outcome::Done, Outcome::Event))
        }
    }
}
