//! Every shape that a header has, and names that C cannot take as they are.

use core::time::Duration;

use moc_services::heapless::{String, Vec};
use moc_services::{Message, Plain, endpoint, export, long_endpoint};

#[derive(Clone, Copy, Debug, Message, PartialEq)]
#[repr(C)]
pub struct Sample {
    pub time: u64,
    pub axes: [i16; 3],
    pub class: u16,
}

#[derive(Clone, Debug, Message, PartialEq)]
pub enum Mode {
    Off,
    Auto,
}

#[derive(Clone, Debug, Message, PartialEq)]
pub struct Fault(pub u8, pub i64);

#[derive(Clone, Debug, Message, PartialEq)]
pub struct Tick;

#[derive(Clone, Debug, Message, PartialEq)]
pub struct Pair<T> {
    pub left: T,
    pub right: T,
}

#[derive(Clone, Debug, Message, PartialEq)]
pub enum Event {
    Idle,
    Fault(Fault),
    Moved { x: i16, r#struct: bool },
    Both(Mode, char),
    Row([u16; 2]),
}

#[derive(Clone, Debug, Message, PartialEq)]
pub struct All {
    pub small: (u8, i8, u16, i16),
    pub large: (u32, i32, u64, i64),
    pub float: f32,
    pub double: f64,
    pub letters: [char; 4],
    pub name: String<12>,
    pub blob: Vec<u8, 5>,
    pub events: Vec<Event, 5>,
    pub grid: [[u8; 2]; 2],
    pub end: [Option<u16>; 2],
    pub outcome: Result<(), Mode>,
    pub sample: Sample,
    pub pairs: (Pair<u8>, Pair<i32>),
    pub größe: Duration,
    pub ticks: Vec<Tick, 3>,
}

#[derive(Debug, Message, PartialEq)]
pub struct Table<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

export!(Level = u16, Sound = Plain<i16>);

endpoint!(pub Swap: All => All, calls = 2);
endpoint!(pub Greet: () => String<200>, name = "a\"b\\??/*/@é1");
endpoint!(pub Add: Plain<[u32; 2]> => Option<u32>);
endpoint!(pub Halve: u16 => Mode);
long_endpoint!(pub Upload: Table<'_> => Table<'_>, piece = 64);
long_endpoint!(pub Decodes: &[u8] => bool);
long_endpoint!(pub Measure: &str => u32);

/// What the C program was built for. The Rust core has the type below in its place.
#[derive(Message)]
pub struct OldGain {
    pub gain: u16,
}

#[derive(Message)]
pub struct NewGain {
    pub gain: i16,
}

endpoint!(#[allow(dead_code)] pub OldTune: OldGain => (), name = "tune");
endpoint!(pub NewTune: NewGain => (), name = "tune");

/// `check.c` has the same value.
pub fn all() -> All {
    let events = [
        Event::Idle,
        Event::Fault(Fault(7, -300)),
        Event::Moved { x: -2, r#struct: true },
        Event::Both(Mode::Auto, 'ß'),
        Event::Row([127, 128]),
    ];
    All {
        small: (u8::MAX, i8::MIN, u16::MAX, i16::MIN),
        large: (u32::MAX, i32::MIN, u64::MAX, i64::MIN),
        float: 1.5,
        double: -0.1,
        letters: ['a', 'é', '€', '😀'],
        name: "naïve\0€".try_into().unwrap_or_default(),
        blob: Vec::from([0, 128, 255]),
        events: Vec::from(events),
        grid: [[1, 2], [3, 4]],
        end: [None, Some(900)],
        outcome: Err(Mode::Auto),
        sample: Sample { time: 1 << 40, axes: [-1, 0, 1], class: 300 },
        pairs: (Pair { left: 1, right: 2 }, Pair { left: -70_000, right: i32::MAX }),
        größe: Duration::new(3, 4),
        ticks: Vec::from([Tick, Tick]),
    }
}
