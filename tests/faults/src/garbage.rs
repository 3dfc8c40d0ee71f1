//! Feeds the services an annex of arbitrary words: the body of a fuzz target and of its seeded twin.
//!
//! Rank 1 leaves something in each kind of end, and then stands still while the input overwrites its
//! annex. Whatever that holds, rank 0 may not panic, hang or stray, and must still serve itself.

use std::cell::Cell;
use std::future::pending;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Waker};

use moc_hal::Hal;
use moc_kernel::annex::annex_used;
use moc_kernel::{PeerState, Rank, config};
use moc_services::{
    Client, FrameReceiver, FrameSender, Listener, LogReader, LogWriter, LongClient, LongReceiver,
    LongSender, LongServer, Node, Plain, Publisher, Receiver, Reserve, Sender, Server, Stream,
    Subscriber, WhenFull, WhenSlow, endpoint, long_endpoint,
};
use moc_sim::{Core, Fault, When};

use crate::{Tiny, World, chip, run, ticks};

config!(struct Roomy: Tiny { ANNEX: 5376, FRAMES: 1024 });

type Words = Plain<[u32; 3]>;
type Bytes = &'static [u8];
const BYTES: Bytes = &[7; 40];

endpoint!(Short: u8 => u16, calls = 1);
long_endpoint!(Long: &[u8] => &[u8], piece = 24);

/// Each end that a rank can have, all with the other rank.
struct Ends<'b> {
    world: &'static World<Roomy>,
    channel: (Sender<Words>, Receiver<Words>),
    calls: (Client<Short>, Server<Short>),
    value: (Publisher<Words>, Subscriber<Words>),
    frames: (FrameSender<u8>, FrameReceiver<u8>),
    long_channel: (LongSender<Bytes>, LongReceiver<'b, Bytes>),
    long_calls: (LongClient<Long>, LongServer<'b, Long>),
    stream: (Stream<Words>, Listener<Words>),
    log: (LogWriter, LogReader),
}

impl<'b> Ends<'b> {
    fn new(
        world: &'static World<Roomy>,
        [messages, requests]: &'b mut [[u8; 64]; 2],
    ) -> Result<Self, moc_services::Error> {
        let node = Node::new(world).with_peer(Rank::new(1 - world.rank().index() as u8));
        Ok(Self {
            world,
            channel: (node.sender("it", Reserve(2), WhenFull::Wait)?, node.receiver("it")?),
            calls: (node.client()?, node.server()?),
            value: (node.publisher("it")?, node.subscriber("it")?),
            frames: (node.frame_sender("it", Reserve(4), 32)?, node.frame_receiver("it")?),
            long_channel: (
                node.long_sender("it", Reserve(3), 24)?,
                node.long_receiver("it", messages)?,
            ),
            long_calls: (node.long_client()?, node.long_server(requests)?),
            stream: (node.stream("it", Reserve(2), WhenSlow::Wait)?, node.listener("it")?),
            log: (node.log_writer(64)?, node.log_reader()?),
        })
    }

    /// Uses each end that sends. Any result will do.
    fn give(&self) {
        let (soon, words) = (|| ticks(self.world, 200), Plain([1; 3]));
        let _ = (self.channel.0.send(&words, soon()), self.value.0.publish(&words));
        let _ = self.frames.0.reserve(40, soon()).map(|frame| frame.send(soon()));
        let _ = (self.long_channel.0.send(&BYTES, soon()), self.stream.0.publish(&words, soon()));
        self.log.0.write(&BYTES[..9], true);
    }

    fn call(&self) {
        let soon = || ticks(self.world, 200);
        let _ = self.calls.0.call(&1, soon());
        let _ = self.long_calls.0.call_into(&BYTES, &mut [0; 64], soon());
    }

    /// The same for each that receives. It reads all that it is lent.
    fn take(&mut self) {
        let _ = (self.channel.1.try_receive(), self.calls.1.try_next(), self.value.1.latest());
        let frames = [(); 2].map(|()| self.frames.1.try_receive());
        frames.iter().flatten().flatten().for_each(|frame| drop(black_box(frame.to_vec())));
        let _ = (self.long_channel.1.try_receive(), self.stream.1.try_next());
        if let Ok(Some((request, responder))) = self.long_calls.1.try_next() {
            let _ = responder.reply(&request, ticks(self.world, 200));
        }
        self.log.1.try_forward(|_, frame, _| drop(black_box(frame.to_vec())));
    }
}

/// Runs one input, and says whether rank 1 was cut off. Its first byte picks the chip, its second how
/// many of the changes come before rank 0 has looked, and the rest is a list of changes.
///
/// # Panics
///
/// If the services break a promise.
pub fn feed(input: &[u8]) -> bool {
    let [seed, early, changes @ ..] = input else { return false };
    let (changes, _) = changes.as_chunks::<8>();
    let (early, later) = changes.split_at(changes.len().min(usize::from(early % 4) * 4));
    let mut chip = chip::<Roomy>((*seed).into(), 2);
    chip.cores[1].keeps_window = seed % 5 != 0;
    let (stage, is_cut_off) = (Cell::new(0), Cell::new(false));
    run::<Roomy>(&chip, (*seed).into(), |world, me| {
        let (node, mut buffers) = (Node::new(world), [[0; 64]; 2]);
        let wait_for = |wanted| {
            while stage.get() < wanted {
                let _ = node.select(&[], ticks(world, 1_000));
            }
        };
        let mut ends = Ends::new(world, &mut buffers).expect("they fit");
        let _ = world.kernel().wait_for_peer(Rank::new(1 - me as u8), ticks(world, 100_000));
        stage.set(stage.get() + 1);
        wait_for(2);
        if me == 1 {
            let (mut task, mut buffer) = (Context::from_waker(Waker::noop()), [0; 64]);
            let _ = node.select(&[], ticks(world, 5_000));
            (0..2).for_each(|_| ends.give());
            ends.take();
            let calls = (ends.calls.0, ends.long_calls.0);
            let short = calls.0.call_async(&1, pending());
            let long = calls.1.call_into_async(&BYTES, &mut buffer, pending());
            let mut calls = pin!(embassy_futures::join::join(short, long));
            let _ = calls.as_mut().poll(&mut task);
            stage.set(3);
            // Its own words are about to be spoilt.
            world.kernel().hal().inject(1, When::Steps(0), Fault::Halt);
            return world.kernel().hal().pause(1);
        }
        wait_for(3);
        early.iter().for_each(|change| spoil(world, *change));
        for changes in later.chunks(4).chain([&[][..]]).take(12) {
            world.kernel().hal().pause(300);
            changes.iter().for_each(|change| spoil(world, *change));
            ends.take();
            ends.give();
            ends.call();
        }
        is_cut_off.set(matches!(world.kernel().peer_state(Rank::new(1)), Ok(PeerState::Failed(_))));
        let node = node.with_peer(Rank::new(0));
        let (sender, receiver) =
            (node.sender("own", Reserve(1), WhenFull::Wait), node.receiver("own"));
        sender.and_then(|it| it.try_send(&7u8)).unwrap();
        assert_eq!(receiver.and_then(|it| it.try_receive()), Ok(Some(7u8)));
    });
    is_cut_off.get()
}

/// Changes one word of rank 1's entries, some steps from now. They lie as rank 0's do.
fn spoil(world: &World<Roomy>, [low, high, delay, way, a, b, c, d]: [u8; 8]) {
    let (annex, core): (_, &Core) = (world.kernel().annex(), world.kernel().hal());
    let start = annex.address() - core.window(0).base;
    let word = |index: usize| core.peek(1, start + 4 * index);
    // Most words are zeros that nobody reads.
    let (words, first) =
        (annex_used(annex.news()) / 4, usize::from(u16::from_le_bytes([low, high])));
    let index = (first..first + 40).map(|it| it % words).find(|&it| way & 4 != 0 || word(it) != 0);
    let keep = if way & 1 == 0 { 0 } else { !0 };
    let flip = if way & 2 == 0 { u32::from_le_bytes([a, b, c, d]) } else { 1 << (a % 32) };
    let offset = start + 4 * index.unwrap_or(0);
    core.inject(0, When::Steps(delay.into()), Fault::Corrupt { owner: 1, offset, keep, flip });
}
