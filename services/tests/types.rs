//! Which types two images take for the same.

mod rig;

use bytemuck::{Pod, Zeroable};
use heapless::{String, Vec};
use moc_kernel::{Deadline, Rank};
use moc_services::{Endpoint, Error, Message, Node, Plain, Reserve, WhenFull, endpoint};
use postcard::experimental::max_size::MaxSize;
use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

macro_rules! messages {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, Schema, MaxSize)] $item)* };
}

const MISMATCH: Error = Error::Mismatch { peer: Rank::new(1) };

/// Whether `sent` gets to a receiver of `R`. If not, the sender has been told why.
fn suits<R: Message>(sent: impl Message) -> bool {
    let (_, [first, second]) = rig::pair();
    let receiver = Node::new(&second).receiver::<R>("name").unwrap();
    Node::new(&second).announce();
    let sender = Node::new(&first).sender("name", Reserve(1), WhenFull::Wait).unwrap();
    let result = sender.send(&sent, Deadline::NEVER);
    match result {
        Ok(()) => assert!(receiver.receive(Deadline::NEVER).is_ok()),
        Err(error) => assert_eq!(error, MISMATCH),
    }
    result.is_ok()
}

#[test]
fn a_variant_that_moves_to_the_outer_enum_is_a_mismatch() {
    messages! {
        enum OldPower { On, Reset }
        enum Old { Power(OldPower), Off }
        enum NewPower { On }
        enum New { Power(NewPower), Reset, Off }
    }
    assert!(!suits::<Old>(New::Reset));
}

#[test]
fn a_field_that_moves_out_of_an_option_is_a_mismatch() {
    messages! {
        struct Both { low: u8, high: u8 }
        struct Old { limits: Option<Both> }
        struct One { low: u8 }
        struct New { limits: Option<One>, high: u8 }
    }
    assert!(!suits::<Old>(New { limits: Some(One { low: 1 }), high: 2 }));
}

#[test]
fn a_type_with_no_named_fields_is_known_by_its_own_name() {
    messages! {
        struct Millis(u32);
        struct Micros(u32);
        struct Polar(u8, u8);
        struct Point(u8, u8);
        struct Start;
        struct Stop;
    }
    assert!(suits::<Millis>(Millis(1)));
    assert!(!suits::<Millis>(Micros(1)));
    assert!(!suits::<Millis>(1u32));
    assert!(!suits::<Option<Millis>>(Some(Micros(1))));
    assert!(!suits::<Polar>(Point(1, 2)));
    assert!(!suits::<Start>(Stop));
}

#[test]
fn a_struct_with_named_fields_or_an_enum_may_be_renamed() {
    messages! {
        enum Mode { Slow, Fast }
        struct Status { mode: Mode }
        enum Gear { Slow, Fast }
        struct Report { mode: Gear }
        enum Outcome { Ok(u8), Err(bool) }
    }
    assert!(suits::<Status>(Report { mode: Gear::Fast }));
    // postcard-schema describes these variants in two ways.
    assert!(suits::<Result<u8, bool>>(Outcome::Ok(1)));
}

#[test]
fn another_capacity_is_a_mismatch() {
    assert!(suits::<String<8>>(String::<8>::new()));
    assert!(!suits::<String<8>>(String::<64>::new()));
    assert!(!suits::<(Vec<u16, 4>, u8)>((Vec::<u16, 5>::new(), 0u8)));
}

#[test]
fn plain_data_of_another_type_is_a_mismatch() {
    #[derive(Clone, Copy, Pod, Zeroable, Schema)]
    #[repr(C)]
    struct Sample {
        volts: u16,
        amps: u16,
    }
    #[derive(Clone, Copy, Pod, Zeroable, Schema)]
    #[repr(C)]
    struct Swapped {
        amps: u16,
        volts: u16,
    }
    assert!(!suits::<Plain<f32>>(Plain(1u32)));
    assert!(!suits::<Plain<[u16; 2]>>(Plain([1u8; 4])));
    assert!(!suits::<Plain<u32>>(1u32));
    assert!(!suits::<Plain<Sample>>(Plain(Swapped::zeroed())));
    // The longest message is also within what the compiler will evaluate.
    assert!(suits::<Plain<[Sample; 256]>>(Plain([Sample::zeroed(); 256])));
}

#[test]
fn no_two_shapes_share_a_fingerprint() {
    messages! {
        struct Ab { a: u8, b: u8 }
        struct Ba { b: u8, a: u8 }
        struct Joined { ab: u8 }
        struct Empty {}
        enum Units { A, B }
        enum Holds { A(u8), B }
        enum Pair { A(u8, u8), B }
        enum Nested { A((u8, u8)), B }
        enum Fields { A { a: u8, b: u8 }, B }
        enum Wraps { A(Ab), B }
    }
    macro_rules! of {
        ($($type:ty),*) => { [$((<$type>::FINGERPRINT, stringify!($type))),*] };
    }
    let mut all = of! {
        (), bool, char, u8, u16, u32, u64, u128, i8, i16, i32, i64, i128, f32, f64, String<1>,
        Vec<u8, 1>, Vec<i8, 1>, Option<u8>, Option<Option<u8>>, [u8; 0], [u8; 1], [u8; 2],
        [u8; 6], [[u8; 2]; 3], [[u8; 3]; 2], ((u8, u8), u8), (u8, (u8, u8)),
        ((u8,), u8, u8), Result<u8, i8>, Result<i8, u8>, Ab, Ba, Joined, Empty, Units, Holds, Pair,
        Nested, Fields, Wraps, Plain<()>, Plain<u8>, Plain<i8>, Plain<[u8; 1]>, Plain<[u8; 256]>
    };
    all.sort_unstable();
    assert!(all.windows(2).all(|pair| pair[0].0 != pair[1].0), "{all:x?}");
}

#[test]
fn an_endpoint_needs_both_of_its_types() {
    fn error<E: Endpoint<Request = u8>>() -> Error {
        endpoint!(Served: u8 => Plain<f32>, name = "name");
        let (_, [first, second]) = rig::pair();
        Node::new(&second).server::<Served>().unwrap();
        Node::new(&second).announce();
        let client = Node::new(&first).client::<E>().unwrap();
        client.call(&1, Deadline::at(5)).err().unwrap().into()
    }
    endpoint!(Same: u8 => Plain<f32>, name = "name");
    endpoint!(Other: u8 => Plain<u32>, name = "name");
    assert_eq!([error::<Same>(), error::<Other>()], [Error::TimedOut, MISMATCH]);
}

/// Worked out from `services/format.md`. A change here parts new firmware from old.
#[test]
fn fingerprints_are_those_of_the_format() {
    messages! {
        struct Millis(u32);
        enum Command { Stop, Wait(Millis), Move { to: Option<i16> } }
    }
    type Others = (((), bool, u64, u128, i8, i32), (i64, i128, f64, char), Vec<u8, 2>);
    assert_eq!(u8::FINGERPRINT, 0xbd6e_c1c1);
    assert_eq!(String::<8>::FINGERPRINT, 0xe565_2591);
    assert_eq!(Command::FINGERPRINT, 0x22cb_43ea);
    assert_eq!(Others::FINGERPRINT, 0x689e_042a);
    assert_eq!(Plain::<u16>::FINGERPRINT, 0x5964_6673);
    assert_eq!(Plain::<[f32; 2]>::FINGERPRINT, 0xd14e_6430);
}
