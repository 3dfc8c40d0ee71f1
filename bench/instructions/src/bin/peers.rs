//! Other crates' queues, by the same method. Each gets an unrolled word copy and a doorbell.
#![no_std]
#![no_main]

use core::sync::atomic::{Ordering, fence};

use bbqueue::nicknames::Churrasco;
use bbqueue::prod_cons::framed::{FramedConsumer, FramedProducer};
use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use embassy_sync::channel::Channel;
use embassy_sync::pipe::Pipe;
use heapless::spsc;
use icmsg::transport::{IcMsgTransport, Notifier};
use moc_bench::{Buffers, Ends, clear_doorbell, in_turn, report};
use moc_kernel::{Error, Small};

moc_rt::main!(run, config = Small<32>);

const QUEUE_BYTES: usize = 16 * 1024;
const SIZES: [usize; 3] = [8, 64, 496];

/// Takes the place of the compiler's, which costs more than twice as much.
///
/// # Safety
///
/// As for C's.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(start: *mut u8, mut from: *const u8, len: usize) -> *mut u8 {
    let mut to = start;
    macro_rules! copy {
        ($count:literal of $unit:ty) => {{
            for index in 0..$count {
                to.cast::<$unit>()
                    .add(index)
                    .write_volatile(from.cast::<$unit>().add(index).read());
            }
            (to, from) =
                (to.add($count * size_of::<$unit>()), from.add($count * size_of::<$unit>()));
        }};
    }
    // SAFETY: the caller gives `len` valid bytes at both ends, and the steps add up to `len`.
    unsafe {
        if (to as usize | from as usize | len) & 3 != 0 {
            (0..len).for_each(|_| copy!(1 of u8));
            return start;
        }
        let blocks_end = to.add(len & !63);
        while to != blocks_end {
            copy!(16 of u32);
        }
        if len & 48 != 0 {
            if len & 32 != 0 {
                copy!(8 of u32);
            }
            if len & 16 != 0 {
                copy!(4 of u32);
            }
        }
        if len & 8 != 0 {
            copy!(2 of u32);
        }
        if len & 4 != 0 {
            to.cast::<u32>().write_volatile(from.cast::<u32>().read());
        }
    }
    start
}

#[inline(always)]
fn ring() {
    fence(Ordering::Release);
    // SAFETY: this is the software interrupt register of a hart that is not there.
    unsafe { (0x200_0004 as *mut u32).write_volatile(1) };
}

trait Queue {
    fn send(&mut self, data: &[u8]);
    fn receive(&mut self, into: &mut [u8]) -> usize;
}

struct Measured<Q>(Q);

impl<Q: Queue> Ends for Measured<Q> {
    type End = Q;

    fn ends(&mut self) -> [(*mut Q, u8); 2] {
        [(&raw mut self.0, 0); 2]
    }

    #[inline(always)]
    unsafe fn send(queue: *mut Q, _: u8, data: &[u8]) {
        // SAFETY: the caller got `queue` from `ends`, and uses one end at a time.
        unsafe { &mut *queue }.send(data);
    }

    #[inline(always)]
    unsafe fn receive(queue: *mut Q, _: u8, into: &mut [u8]) -> usize {
        // SAFETY: the caller got `queue` from `ends`, and uses one end at a time.
        unsafe { &mut *queue }.receive(into)
    }
}

struct Bell;

impl Notifier for Bell {
    fn notify(&mut self) {
        ring();
    }
}

struct Icmsg([IcMsgTransport<Bell, 4>; 2]);

impl Queue for Icmsg {
    #[inline(always)]
    fn send(&mut self, data: &[u8]) {
        let _ = self.0[0].send(data);
    }

    #[inline(always)]
    fn receive(&mut self, into: &mut [u8]) -> usize {
        clear_doorbell();
        self.0[1].try_recv(into).unwrap_or(0)
    }
}

type Frames = Churrasco<QUEUE_BYTES>;

/// A header of one word keeps the payloads aligned.
struct Framed(FramedProducer<&'static Frames, usize>, FramedConsumer<&'static Frames, usize>);

impl Queue for Framed {
    #[inline(always)]
    fn send(&mut self, data: &[u8]) {
        if let Ok(mut grant) = self.0.grant(data.len()) {
            grant.copy_from_slice(data);
            grant.commit(data.len());
            ring();
        }
    }

    #[inline(always)]
    fn receive(&mut self, into: &mut [u8]) -> usize {
        clear_doorbell();
        let Ok(grant) = self.1.read() else { return 0 };
        let len = grant.len();
        into[..len].copy_from_slice(&grant);
        grant.release();
        len
    }
}

/// With no lock at all, which is its best, though it then cannot join two cores.
impl Queue for Bytes {
    #[inline(always)]
    fn send(&mut self, mut data: &[u8]) {
        while let Ok(len @ 1..) = self.0.try_write(data) {
            data = &data[len..];
            if data.is_empty() {
                break;
            }
        }
        ring();
    }

    #[inline(always)]
    fn receive(&mut self, into: &mut [u8]) -> usize {
        clear_doorbell();
        let first = self.0.try_read(into).unwrap_or(0);
        if first == into.len() {
            first
        } else {
            first + self.0.try_read(&mut into[first..]).unwrap_or(0)
        }
    }
}

#[repr(align(4))]
struct Bytes(Pipe<NoopRawMutex, QUEUE_BYTES>);

/// A queue whose messages have `N` words, fixed at compile time.
trait Fixed<const N: usize> {
    fn put(&mut self, message: [u32; N]);
    fn take(&mut self) -> Option<[u32; N]>;
}

impl<const N: usize> Fixed<N> for Channel<NoopRawMutex, [u32; N], 16> {
    fn put(&mut self, message: [u32; N]) {
        let _ = self.try_send(message);
    }

    fn take(&mut self) -> Option<[u32; N]> {
        self.try_receive().ok()
    }
}

impl<const N: usize> Fixed<N> for spsc::Queue<[u32; N], 16> {
    fn put(&mut self, message: [u32; N]) {
        let _ = self.enqueue(message);
    }

    fn take(&mut self) -> Option<[u32; N]> {
        self.dequeue()
    }
}

struct Words<Q, const N: usize>(Q);

impl<Q: Fixed<N>, const N: usize> Queue for Words<Q, N> {
    #[inline(always)]
    fn send(&mut self, data: &[u8]) {
        // SAFETY: this is measured with `N` aligned words.
        self.0.put(unsafe { data.as_ptr().cast::<[u32; N]>().read() });
        ring();
    }

    #[inline(always)]
    fn receive(&mut self, into: &mut [u8]) -> usize {
        clear_doorbell();
        let Some(message) = self.0.take() else { return 0 };
        // SAFETY: this is measured with `N` aligned words.
        unsafe { into.as_mut_ptr().cast::<[u32; N]>().write(message) };
        4 * N
    }
}

fn measure(name: &str, queue: impl Queue, sizes: &[usize], buffers: &mut Buffers) {
    let ends = &mut Measured(queue);
    for len in sizes {
        report(format_args!("{name}_{len}"), buffers.measure(ends, in_turn, *len).mean);
    }
}

fn fixed<const N: usize>(buffers: &mut Buffers) {
    measure("embassy_channel", Words::<_, N>(Channel::new()), &[4 * N], buffers);
    measure("heapless_spsc", Words::<_, N>(spsc::Queue::new()), &[4 * N], buffers);
}

fn run(_: &'static moc_rt::World<Small<32>>) -> Result<(), Error> {
    static mut BUFFERS: Buffers = Buffers::EMPTY;
    static QUEUE: Frames = Frames::new();
    let buffers = &raw mut BUFFERS;
    // SAFETY: this runs once.
    let buffers = unsafe { &mut *buffers };

    let mut regions = [[0u32; QUEUE_BYTES / 4 + 2]; 2];
    let [out, back] = regions.each_mut().map(|region| region.as_mut_ptr().cast());
    let len = QUEUE_BYTES as u32;
    // SAFETY: each region is aligned, and holds a header of two words and the buffer.
    let ends = [(out, back), (back, out)]
        .map(|(to, from)| unsafe { IcMsgTransport::new(to, from, len, len, Bell) });
    measure("icmsg", Icmsg(ends), &SIZES, buffers);
    use bbqueue::traits::bbqhdl::BbqHandle;
    let queue = &QUEUE;
    let framed = Framed(BbqHandle::framed_producer(&queue), BbqHandle::framed_consumer(&queue));
    measure("bbqueue", framed, &SIZES, buffers);
    measure("embassy_pipe", Bytes(Pipe::new()), &SIZES, buffers);
    fixed::<2>(buffers);
    fixed::<16>(buffers);
    fixed::<124>(buffers);
    Ok(())
}
