//! The calls of frames, long messages, streams, logs and crash reports. Rank 0 has each end that keeps a state.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use embassy_futures::select::{Either, select};
use moc_services::{
    Crashes, Error, FrameReceiver, FrameSender, Listener, LogReader, LogWriter, LongReceiver,
    LongSender, LongServer, Node, Reserve, Stream, WhenSlow, long_endpoint,
};

use super::call::{Call, Mailbox, NAME, Outcome, RESERVE, Service, Signal, Way};
use super::chip::{OneEnd, Port, pass_time, report_fault};
use crate::call::NOW;

/// A message is its number so many times, which takes two pieces.
const LEN: usize = 6;
/// Two of these fill a log.
const RECORD: usize = 28;

pub type Buffer = [u8; 8];
type Rank = Node<OneEnd, Port>;

long_endpoint!(pub Invert: &[u8] => &[u8], piece = 8);

pub enum End {
    Receiver(LongReceiver<'static, &'static [u8]>),
    Server(LongServer<'static, Invert>),
    Listener(Listener<u8>),
    Crashes(Crashes<OneEnd, Port>),
}

pub fn frame_sender(node: Rank) -> FrameSender<u8> {
    node.frame_sender(NAME, Reserve(RESERVE), LEN).expect("it fits")
}

fn frame_receiver(node: Rank) -> FrameReceiver<u8> {
    node.frame_receiver(NAME).expect("it fits")
}

fn long_sender(node: Rank) -> LongSender<&'static [u8]> {
    node.long_sender(NAME, Reserve(3), 8).expect("it fits")
}

fn stream(node: Rank, when_slow: WhenSlow) -> Stream<u8> {
    node.stream(NAME, Reserve(RESERVE), when_slow).expect("it fits")
}

fn writer(node: Rank) -> LogWriter {
    node.log_writer(64).expect("it fits")
}

fn reader(node: Rank) -> LogReader {
    node.log_reader().expect("it fits")
}

/// Declares a rank's end, and gives it if it keeps a state.
pub fn declare(
    node: Rank,
    service: Service,
    is_provider: bool,
    buffer: impl FnOnce() -> &'static mut Buffer,
) -> Option<End> {
    match (service, is_provider) {
        (Service::Frames, true) => _ = frame_receiver(node),
        (Service::Frames, false) => _ = frame_sender(node),
        (Service::LongChannel, true) => {
            return node.long_receiver(NAME, buffer()).ok().map(End::Receiver);
        }
        (Service::LongChannel, false) => _ = long_sender(node),
        (Service::LongCalls, true) => return node.long_server(buffer()).ok().map(End::Server),
        (Service::LongCalls, false) => _ = node.long_client::<Invert>().expect("it fits"),
        (Service::Stream(when_slow), true) => _ = stream(node, when_slow),
        (Service::Stream(_), false) => return node.listener(NAME).ok().map(End::Listener),
        (Service::Log, true) => _ = writer(node),
        (Service::Log, false) => _ = reader(node),
        (Service::Crashes, false) => return Some(End::Crashes(node.crashes())),
        _ => {}
    }
    None
}

/// The number that these bytes repeat, or else one that no call has.
fn number(bytes: &[u8], len: usize) -> u8 {
    if bytes.len() == len && bytes.iter().all(|&byte| byte == bytes[0]) {
        bytes[0]
    } else {
        u8::MAX
    }
}

fn got(bytes: &[u8]) -> Outcome {
    Outcome::Got(number(bytes, LEN))
}

/// Takes a frame or a long message if there is one.
pub fn try_receive(node: Rank, end: Option<&mut End>) -> Result<Option<u8>, Error> {
    Ok(match end {
        Some(End::Receiver(receiver)) => receiver.try_receive()?.map(|it| number(it, LEN)),
        _ => frame_receiver(node).try_receive()?.map(|it| number(&it, LEN)),
    })
}

/// Forwards a frame of a log if there is one.
pub fn try_forward(node: Rank) -> Option<Outcome> {
    let mut outcome = None;
    reader(node).try_forward(|_, frame, dropped| {
        outcome =
            Some(Outcome::Forwarded((!frame.is_empty()).then(|| number(frame, RECORD)), dropped));
    });
    outcome
}

pub async fn make(
    node: Rank,
    service: Service,
    (call, id): (Call, u8),
    end: Option<&mut End>,
    mailbox: &Mailbox,
) -> Result<Outcome, Error> {
    let (done, message) = (|()| Outcome::Done, &[id; LEN][..]);
    match (service, call, end) {
        (Service::Frames, Call::Send(way), _) => {
            send_frame(frame_sender(node), way, id, mailbox).await
        }
        (Service::Frames, Call::Flush(Way::Future), _) => {
            mailbox.race(frame_sender(node).flush_async(), done).await
        }
        (Service::Frames, Call::Flush(_), _) => frame_sender(node).flush(NOW).map(done),
        (_, Call::Hold, _) => hold(frame_receiver(node), mailbox).await,
        (_, Call::Send(_), _) => mailbox.race(long_sender(node).send_async(&message), done).await,
        (_, Call::Receive(Way::Future), Some(End::Receiver(it))) => {
            mailbox.race(it.receive_async(), got).await
        }
        (_, Call::Receive(_), end) => try_receive(node, end)?.map(Outcome::Got).ok_or(Error::Empty),
        (_, Call::Ask(_), _) => {
            let (client, mut buffer) = (node.long_client::<Invert>()?, Buffer::default());
            let timeout = async { _ = mailbox.signalled().await };
            let reply = client.call_into_async(&message, &mut buffer, timeout).await;
            Ok(reply.map_or_else(Outcome::CallFailed, got))
        }
        (_, Call::Serve(way), Some(End::Server(server))) => serve(server, way, mailbox).await,
        (Service::Stream(when_slow), Call::Publish, _) => {
            let stream = stream(node, when_slow);
            let mut publish = pin!(stream.publish_async(&id));
            let publish = poll_fn(|task| {
                let published = publish.as_mut().poll(task);
                // Its grace must end.
                pass_time(if published.is_pending() { 2_000 } else { 0 });
                published
            });
            mailbox.race(publish, done).await
        }
        (_, Call::Read(Way::Future), Some(End::Listener(it))) => {
            mailbox.race(it.next_async(), Outcome::Heard).await
        }
        (_, Call::Read(_), Some(End::Listener(it))) => {
            it.try_next()?.map(Outcome::Heard).ok_or(Error::Empty)
        }
        (Service::Log, Call::Publish, _) => {
            writer(node).write(&[id; RECORD], true);
            Ok(Outcome::Done)
        }
        (Service::Log, Call::Read(way), _) => {
            if way == Way::Future {
                node.select_async(&[&reader(node)]).await;
            }
            try_forward(node).ok_or(Error::Empty)
        }
        (Service::Crashes, Call::Publish, _) => {
            report_fault(id);
            Ok(Outcome::Crashed)
        }
        (_, Call::Read(_), Some(End::Crashes(it))) => Ok(Outcome::Got(
            it.next_async().await.cause.registers().map_or(u8::MAX, |it| it.pc as u8),
        )),
        _ => unreachable!("the service has no such call"),
    }
}

async fn send_frame(
    sender: FrameSender<u8>,
    way: Way,
    id: u8,
    mailbox: &Mailbox,
) -> Result<Outcome, Error> {
    if way == Way::Future {
        let send = async {
            let mut frame = sender.reserve_async(LEN).await?;
            frame.fill(id);
            frame.send_async().await
        };
        return mailbox.race(send, |()| Outcome::Done).await;
    }
    let mut frame = sender.try_reserve(LEN)?;
    frame.fill(id);
    frame.try_send().map(|()| Outcome::Done)
}

/// Takes a frame, and keeps it until it is signalled. It fails as soon as the bytes change.
async fn hold(receiver: FrameReceiver<u8>, mailbox: &Mailbox) -> Result<Outcome, Error> {
    let frame = match select(mailbox.signalled(), receiver.receive_async()).await {
        Either::First(_) => return Ok(Outcome::GivenUp),
        Either::Second(frame) => frame?,
    };
    let first = got(&frame);
    mailbox.outcome.set(Some(first));
    let changed = poll_fn(|_| if got(&frame) == first { Poll::Pending } else { Poll::Ready(()) });
    match select(changed, mailbox.signalled()).await {
        Either::First(()) => Err(Error::Malformed { peer: frame.source() }),
        Either::Second(_) => Ok(Outcome::Done),
    }
}

async fn serve(
    server: &mut LongServer<'_, Invert>,
    way: Way,
    mailbox: &Mailbox,
) -> Result<Outcome, Error> {
    let (request, responder) = match way {
        Way::Future => match select(mailbox.signalled(), server.next_async()).await {
            Either::First(_) => return Ok(Outcome::GivenUp),
            Either::Second(taken) => taken?,
        },
        _ => server.try_next()?.ok_or(Error::Empty)?,
    };
    mailbox.outcome.set(Some(got(request)));
    if mailbox.signalled().await == Signal::Abandon {
        return Ok(Outcome::Dropped);
    }
    match responder.reply_async(&&[!request[0]; LEN][..]).await {
        Err(Error::Gone { .. }) => Ok(Outcome::Dropped),
        replied => replied.map(|()| Outcome::Done),
    }
}
