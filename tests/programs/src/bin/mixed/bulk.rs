//! The other end of `bulk.h`: frames, long messages, streams, logs and crashes.

use moc_kernel::Deadline;
use moc_services::{
    Client, Error, FrameReceiver, FrameSender, Listener, LongClient, LongReceiver, LongSender,
    LongServer, Message, Node, Plain, Ready, Receiver, Reserve, Sender, Stream, WhenSlow,
    long_endpoint,
};

use crate::{Config, Halve};

const NEVER: Deadline = Deadline::NEVER;

/// The bytes of a buffer for long messages.
pub const ROOM: usize = 3002;

long_endpoint!(Tail: &[u8] => &[u8], piece = 64);
long_endpoint!(Mirror: &[u8] => &[u8], piece = 64);

/// What C asks for, in the order of its own enum.
#[derive(Message)]
enum Order {
    Fingerprint,
    CallHalve,
    CallMirror,
    Publish,
    Listen,
    Log,
    Panic,
    Fault,
}

pub struct Ends<'b> {
    orders: Receiver<Order>,
    frames: (FrameReceiver<u16>, FrameSender<u16>),
    tables: (LongReceiver<'b, &'static [u8]>, LongSender<&'static [u8]>),
    tail: LongServer<'b, Tail>,
    mirror: LongClient<Mirror>,
    counts: Stream<u8>,
    keys: Listener<u8>,
}

impl<'b> Ends<'b> {
    pub fn declare(
        node: Node<Config, moc_rt::Hal>,
        [tables, requests]: &'b mut [[u8; ROOM]; 2],
    ) -> Result<Self, Error> {
        let log = node.log_writer(64)?;
        moc_rt::forward_logs(move |part, is_last| log.write(part, is_last));
        node.receiver::<Plain<u32>>("typed")?;
        node.receiver::<Plain<u32>>("mistyped")?;
        Ok(Self {
            orders: node.receiver("orders")?,
            frames: (node.frame_receiver("out")?, node.frame_sender("back", Reserve(2), 128)?),
            tables: (node.long_receiver("out", tables)?, node.long_sender("back", Reserve(2), 64)?),
            tail: node.long_server(requests)?,
            mirror: node.long_client()?,
            counts: node.stream("counts", Reserve(4), WhenSlow::Overwrite)?,
            keys: node.listener("keys")?,
        })
    }

    pub fn choices(&self) -> [&dyn Ready; 4] {
        [&self.orders, &self.frames.0, &self.tables.0, &self.tail]
    }

    /// Takes from the one of its `choices` that is ready.
    pub fn serve(
        &mut self,
        index: usize,
        echoes: &Sender<Plain<u32>>,
        halve: &Client<Halve>,
    ) -> Result<(), Error> {
        match index {
            0 => echoes.send(&Plain(self.obey(halve)?), NEVER),
            1 => {
                let came = self.frames.0.receive(NEVER)?;
                let mut goes = self.frames.1.reserve(came.len(), NEVER)?;
                goes.iter_mut().zip(came.iter()).for_each(|(to, from)| *to = from + 1);
                goes.send(NEVER)
            }
            2 => self.tables.1.send(&self.tables.0.receive(NEVER)?, NEVER),
            _ => match self.tail.next(NEVER) {
                Ok((bytes, caller)) => match caller.reply(&&bytes[1..], NEVER) {
                    Err(Error::Gone { .. }) => Ok(()),
                    replied => replied,
                },
                Err(Error::Malformed { .. }) => Ok(()),
                Err(error) => Err(error),
            },
        }
    }

    /// Gives the number that C checks.
    fn obey(&mut self, halve: &Client<Halve>) -> Result<u32, Error> {
        let is_refusal = |error: moc_services::CallError| {
            matches!(error.error, Error::Malformed { .. }) && !error.may_have_run
        };
        Ok(match self.orders.receive(NEVER)? {
            Order::Fingerprint => Plain::<u32>::FINGERPRINT,
            Order::CallHalve => halve.call(&1, NEVER).is_err_and(is_refusal).into(),
            Order::CallMirror => {
                match self.mirror.call_into(&&[9; 200][..], &mut [0; 202], NEVER) {
                    Ok(reply) => reply.iter().map(|&byte| u32::from(byte)).sum(),
                    Err(error) => is_refusal(error).into(),
                }
            }
            Order::Publish => {
                (0..10).try_for_each(|it| self.counts.publish(&it, NEVER)).map(|()| 10)?
            }
            Order::Listen => self.keys.next(NEVER)?.value.into(),
            Order::Log => {
                (0..20u32).inspect(|it| defmt::println!("line {=u32}", it)).count() as u32
            }
            Order::Panic => panic!("it was told to"),
            // SAFETY: nothing of the program's lies there, on any board, so it faults.
            #[allow(unsafe_code)]
            Order::Fault => unsafe { (0xffff_fff0 as *const u32).read_volatile() },
        })
    }
}
