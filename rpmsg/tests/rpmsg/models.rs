//! The rings under loom. The counts are relaxed atomics, so only the link's fences order them. A message's words
//! are cells, so an access that they fail to order is a data race, and a lost kick is a deadlock.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::sync::atomic::{AtomicU32, fence};
use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal, Mask, NoDma, Reach, Region};
use moc_rpmsg::{
    Device, Endpoint, Error, Host, Icmsg, IcmsgConfig, Layout, Memory, ResourceTable, Rings,
    Transport, ZephyrConfig,
};

const NEVER: Deadline = Deadline::NEVER;
const BASE: usize = 0x1000;

enum Word {
    Count(AtomicU32),
    Data(UnsafeCell<u32>),
}

/// Until the model begins, its words are plain.
struct Chip {
    plain: Vec<Cell<u32>>,
    modelled: OnceCell<(Vec<Word>, [Notify; 2])>,
}

struct Port(Rc<Chip>, usize);

// SAFETY: every access goes to a checked word of the model, and no kernel runs on it.
unsafe impl Hal for Port {
    type Dma = NoDma;

    fn rank(&self) -> usize {
        self.1
    }

    fn ranks(&self) -> usize {
        2
    }

    fn window(&self, _: usize) -> Region {
        Region { base: 0, len: 0, reach: Reach::CPU }
    }

    unsafe fn load(&self, address: usize) -> u32 {
        let index = (address - BASE) / 4;
        match self.0.modelled.get().map(|(words, _)| &words[index]) {
            None => self.0.plain[index].get(),
            Some(Word::Count(word)) => word.load(Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Some(Word::Data(word)) => word.with(|word| unsafe { *word }),
        }
    }

    unsafe fn store(&self, address: usize, value: u32) {
        let index = (address - BASE) / 4;
        match self.0.modelled.get().map(|(words, _)| &words[index]) {
            None => self.0.plain[index].set(value),
            Some(Word::Count(word)) => word.store(value, Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Some(Word::Data(word)) => word.with_mut(|word| unsafe { *word = value }),
        }
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the caller has `len` bytes at `into`, and the models' messages are whole words.
        (0..len / 4).for_each(|at| unsafe {
            into.cast::<u32>().add(at).write_unaligned(self.load(from + 4 * at))
        });
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        // SAFETY: as for `read`.
        (0..len / 4).for_each(|at| unsafe {
            self.store(to + 4 * at, from.cast::<u32>().add(at).read_unaligned())
        });
    }

    fn fence(&self, kind: Fence) {
        if self.0.modelled.get().is_some() {
            fence(match kind {
                Fence::Acquire => Ordering::Acquire,
                Fence::Release => Ordering::Release,
                Fence::Full => Ordering::SeqCst,
            });
        }
    }
}

// SAFETY: each port stays on one of loom's threads, which nothing interrupts.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        self.0.modelled.get().into_iter().for_each(|(_, bells)| bells[peer].notify());
    }

    fn sleep(&self, deadline: Deadline) {
        match deadline {
            NEVER => {
                self.0.modelled.get().expect("the preparation does not sleep").1[self.1].wait()
            }
            _ => loom::thread::yield_now(),
        }
    }
}

/// Time stands still.
impl Clock for Port {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

/// What only one of loom's threads uses. Those are coroutines of the thread that made it.
struct Sent<T>(T);

// SAFETY: it never leaves the one real thread.
unsafe impl<T> Send for Sent<T> {}

type Work = Box<dyn FnOnce()>;

/// Explores what `prepare` gives each rank to do, over `bytes` of which those at the offsets `is_data` are cells.
fn explore(bytes: usize, is_data: fn(usize) -> bool, prepare: fn([&'static Port; 2]) -> [Work; 2]) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(2), 10_000);
    model.check(move || {
        let chip =
            Rc::new(Chip { plain: vec![Cell::new(0); bytes / 4], modelled: OnceCell::new() });
        let ports = [0, 1].map(|rank| Box::into_raw(Box::new(Port(chip.clone(), rank))));
        // SAFETY: they are freed only when the links on them are gone.
        let work = prepare(ports.map(|port| unsafe { &*port }));
        let word = |(index, word): (usize, &Cell<u32>)| match is_data(4 * index) {
            true => Word::Data(UnsafeCell::new(word.get())),
            false => Word::Count(AtomicU32::new(word.get())),
        };
        chip.modelled.get_or_init(|| {
            (chip.plain.iter().enumerate().map(word).collect(), [Notify::new(), Notify::new()])
        });
        let start = |work: Sent<Work>| {
            loom::thread::Builder::new().stack_size(1 << 14).spawn(move || ({ work }.0)()).unwrap()
        };
        work.map(Sent).map(start).into_iter().for_each(|thread| thread.join().unwrap());
        // SAFETY: the threads have dropped their links.
        ports.into_iter().for_each(|port| drop(unsafe { Box::from_raw(port) }));
    });
}

fn memory(offset: usize, len: usize) -> Memory {
    // SAFETY: the port checks each access.
    unsafe { Memory::new(BASE + offset, len) }
}

fn send<L: Transport>(end: Endpoint<'_, L>, number: u32) {
    end.send(&number.to_le_bytes(), NEVER).unwrap();
}

fn expect<L: Transport>(end: Endpoint<'_, L>, number: u32) {
    let mut word = [0; 4];
    assert_eq!(
        (end.receive(&mut word, NEVER).map(|it| it.len), word),
        (Ok(4), number.to_le_bytes())
    );
}

/// Two buffers of 56 bytes each way, behind the status.
const BYTES: usize = 400;

fn is_in_buffer(offset: usize) -> bool {
    (4..4 + 4 * 56).contains(&offset)
}

fn links([first, second]: [&'static Port; 2]) -> (Host<Port, 2>, Device<Port, 2>) {
    let layout =
        || Layout::zephyr(memory(0, BYTES), ZephyrConfig { buffer_size: 56, alignment: 4 });
    (Host::new(first, layout(), [1; 2]).unwrap(), Device::new(second, layout(), [0; 2]).unwrap())
}

/// Sends a message to address 2 if it `leaves_one`, and then three to address 1. So it waits for room.
fn sender<const IS_HOST: bool>(link: moc_rpmsg::Link<Port, IS_HOST, 2>, leaves_one: bool) -> Work {
    Box::new(move || {
        let end = link.endpoint_at(1).unwrap();
        if leaves_one {
            send(end.to(2), 9);
        }
        (u32::from(leaves_one)..3).for_each(|number| send(end.to(1), number));
    })
}

fn receiver<const IS_HOST: bool>(
    link: moc_rpmsg::Link<Port, IS_HOST, 2>,
    leaves_one: bool,
) -> Work {
    Box::new(move || {
        let ends = [1, 2].map(|address| link.endpoint_at(address).unwrap());
        (u32::from(leaves_one)..3).for_each(|number| expect(ends[0], number));
        if leaves_one {
            expect(ends[1], 9);
        }
    })
}

fn to_device<const LEAVES_ONE: bool>(ports: [&'static Port; 2]) -> [Work; 2] {
    let (host, device) = links(ports);
    [sender(host, LEAVES_ONE), receiver(device, LEAVES_ONE)]
}

fn to_host<const LEAVES_ONE: bool>(ports: [&'static Port; 2]) -> [Work; 2] {
    let (host, device) = links(ports);
    [receiver(host, LEAVES_ONE), sender(device, LEAVES_ONE)]
}

#[test]
fn a_buffer_changes_hands_in_order_and_no_kick_is_lost() {
    explore(BYTES, is_in_buffer, to_device::<false>);
    explore(BYTES, is_in_buffer, to_host::<false>);
}

#[test]
fn the_same_holds_when_buffers_go_back_out_of_order() {
    explore(BYTES, is_in_buffer, to_device::<true>);
    explore(BYTES, is_in_buffer, to_host::<true>);
}

#[test]
fn a_device_touches_the_rings_only_after_its_host_has_set_them_up() {
    const TABLE: usize = 136;
    const STATUS: usize = 92;
    explore(
        BYTES,
        |offset| offset != STATUS,
        |[first, second]| {
            ResourceTable::new(Rings::new(1).aligned_to(4)).copy_to(first, &memory(0, TABLE));
            let layout = || {
                Layout::linux(memory(0, TABLE), memory(TABLE, BYTES - TABLE)).with_buffer_size(56)
            };
            [
                Box::new(move || _ = Host::<_, 1>::new(first, layout(), [1; 2]).unwrap()),
                Box::new(move || {
                    let device = Device::<_, 1>::new(second, layout(), [0; 2]).unwrap();
                    send(device.endpoint_at(1).unwrap().to(1), 1);
                }),
            ]
        },
    );
}

#[test]
fn icmsg_shakes_hands_and_reuses_its_room_in_order() {
    explore(
        72,
        |offset| offset % 36 >= 12,
        |ports| {
            [0, 1].map(|rank| -> Work {
                let region = |index: usize| memory(36 * index, 36);
                let link = Icmsg::new(
                    ports[rank],
                    region(rank),
                    region(1 - rank),
                    IcmsgConfig::SESSIONS,
                    1 - rank,
                )
                .unwrap();
                Box::new(move || {
                    (0..4).for_each(|number| [send, expect][rank](link.endpoint(), number))
                })
            })
        },
    );
}

#[test]
fn icmsg_takes_no_old_packet_for_one_of_a_peer_that_is_starting_anew() {
    explore(
        72,
        |_| false,
        |ports| {
            let open = move |rank: usize| {
                let [tx, rx] = [rank, 1 - rank].map(|index| memory(36 * index, 36));
                Icmsg::new(ports[rank], tx, rx, IcmsgConfig::SESSIONS, 1 - rank).unwrap()
            };
            let (old, lasting) = (open(0), open(1));
            send(old.endpoint(), 1);
            expect(lasting.endpoint(), 1);
            [
                Box::new(move || _ = open(0)),
                Box::new(move || {
                    let found = lasting.endpoint().try_receive(&mut [0; 4]);
                    assert!(matches!(found, Ok(None) | Err(Error::Restarted)), "{found:?}");
                }),
            ]
        },
    );
}
