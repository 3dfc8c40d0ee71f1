//! What `#[derive(Message)]` makes of a type, beside what the four derives of serde and postcard do.

mod rig;

use std::time::Duration;

use moc_kernel::{Deadline, Rank};
use moc_services::heapless::{String, Vec};
use moc_services::{Error, Message, Node, Payload, Plain, Reserve, WhenFull};

/// Defines the same types twice.
macro_rules! both {
    ($($item:item)*) => {
        mod one {
            use super::*;
            $(#[derive(Clone, Debug, PartialEq, Message)] $item)*
        }
        mod four {
            use postcard::experimental::max_size::MaxSize;
            use super::*;
            $(#[derive(serde::Serialize, serde::Deserialize, postcard_schema::Schema, MaxSize)] $item)*
        }
    };
}

both! {
    pub struct Stop;
    pub struct Millis(pub u32);
    pub struct Point(pub i16, pub i16);
    pub enum Command { Stop, Wait(Millis), Go(Point, bool), Say { text: String<20>, times: Option<u8> } }
    pub struct Report<T> { pub r#type: Result<T, ()>, pub list: Vec<Point, 130>, pub span: Duration }
    pub struct Mixed { pub pair: (f32, char), pub wide: [u64; 3], pub command: Command }
}

fn encoding<T: Message>(value: &T) -> std::vec::Vec<u8> {
    let mut bytes = vec![0; T::LONGEST];
    let len = value.encode(&mut bytes).unwrap();
    bytes[..len].to_vec()
}

/// What arrives of `value` through a long channel with pieces of so many bytes.
fn in_pieces<T: Payload>(value: &T::Of<'_>, piece: usize, check: impl FnOnce(T::Of<'_>)) {
    let (_, [first, second]) = rig::pair();
    let mut buffer = vec![0; 50_000];
    let mut receiver = Node::new(&second).long_receiver::<T>("name", &mut buffer).unwrap();
    let sender = Node::new(&first).long_sender::<T>("name", Reserve(2), piece).unwrap();
    let both = embassy_futures::join::join(sender.send_async(value), receiver.receive_async());
    let (sent, taken) = embassy_futures::block_on(both);
    assert_eq!(sent, Ok(()));
    check(taken.unwrap());
}

#[test]
fn one_derive_gives_the_fingerprint_and_the_length_of_the_four() {
    macro_rules! same {
        ($($name:ident $(<$argument:ty>)?),*) => {$(
            let [one, four] = [
                (<one::$name $(<$argument>)?>::FINGERPRINT, <one::$name $(<$argument>)?>::LONGEST),
                (<four::$name $(<$argument>)?>::FINGERPRINT, <four::$name $(<$argument>)?>::LONGEST),
            ];
            assert_eq!(one, four, stringify!($name));
        )*};
    }
    same!(Stop, Millis, Point, Command, Report<u16>, Mixed);
    assert_eq!(Result::<one::Point, u8>::FINGERPRINT, Result::<four::Point, u8>::FINGERPRINT);
}

#[test]
fn it_has_their_encoding_also_in_pieces_of_any_length() {
    let text = || String::try_from("twenty bytes of text").unwrap();
    let (pair, wide) = ((1.5, '€'), [1, 1 << 40, u64::MAX]);
    let one =
        one::Mixed { pair, wide, command: one::Command::Say { text: text(), times: Some(3) } };
    let four =
        four::Mixed { pair, wide, command: four::Command::Say { text: text(), times: Some(3) } };
    assert_eq!(encoding(&one), encoding(&four));
    assert_eq!(one::Mixed::decode(&encoding(&four)), Some(one.clone()));
    let list = (0..130).map(|at| one::Point(at * 200, -at)).collect();
    let report = one::Report { r#type: Ok(one), list, span: Duration::new(7, 9) };
    for piece in (8..48).step_by(4) {
        in_pieces::<one::Report<one::Mixed>>(&report, piece, |taken| assert_eq!(taken, report));
    }
}

#[test]
fn a_message_may_borrow_and_may_have_long_arrays_and_deep_nesting() {
    #[derive(Debug, PartialEq, Message)]
    enum Part<'a> {
        Text(&'a str),
        Bytes { data: Option<&'a [u8]>, sums: [u16; 100] },
    }
    type Deep<T> = (u8, (u8, (u8, (u8, (u8, (u8, (u8, (T, u8))))))));
    let table: std::vec::Vec<u8> = (0..40_000).map(|at| (at % 251) as u8).collect();
    let parts = (Part::Text("table"), Part::Bytes { data: Some(&table), sums: [300; 100] });
    let deep = (1, (2, (3, (4, (5, (6, (7, (parts, 8))))))));
    in_pieces::<Deep<(Part<'_>, Part<'_>)>>(&deep, 100, |taken| assert_eq!(taken, deep));
}

#[test]
fn a_long_array_may_stand_anywhere_in_a_field() {
    type Key = [u8; 64];
    #[derive(Debug, PartialEq, Message)]
    struct Keys<const N: usize> {
        maybe: Option<[u8; 64]>,
        grid: [[u8; 64]; 2],
        list: Vec<[u8; 64], 2>,
        pair: (u8, [u8; N]),
        named: Key,
        outcome: Result<u8, Key>,
    }
    #[derive(Debug, PartialEq, Message)]
    #[allow(clippy::large_enum_variant)]
    enum Signed<'a> {
        Text((&'a str, Key)),
        Keys(Keys<40>, Option<(&'a [u8], Key)>),
    }
    let keys = Keys {
        maybe: Some([1; 64]),
        grid: [[2; 64], [3; 64]],
        list: [[4; 64]].into(),
        pair: (5, [5; 40]),
        named: [6; 64],
        outcome: Err([1; 64]),
    };
    let runs = [(1, 65), (2, 64), (3, 64), (1, 1), (4, 64), (5, 41), (6, 64), (1, 65)];
    let bytes = runs.map(|(byte, count)| vec![byte; count]).concat();
    assert_eq!(encoding(&keys), bytes);
    assert_eq!(Keys::decode(&bytes).as_ref(), Some(&keys));
    assert_eq!(Keys::<40>::decode(&bytes[..100]), None);
    for signed in [Signed::Text(("a", [7; 64])), Signed::Keys(keys, Some((b"b", [8; 64])))] {
        in_pieces::<Signed<'_>>(&signed, 20, |taken| assert_eq!(taken, signed));
    }

    #[derive(Debug, PartialEq, Message)]
    struct Ring(Vec<Key, 1>);
    assert_eq!(Ring::decode(&[2; 129]), None);
}

#[test]
fn a_repr_c_struct_is_plain_data_and_can_be_a_field() {
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(C)]
    struct Sample {
        volts: u16,
        amps: [u8; 42],
    }
    #[derive(Debug, PartialEq, Message)]
    struct Trace(Vec<Sample, 2>);
    let sample = Sample { volts: 900, amps: [7; 42] };
    assert_eq!(encoding(&sample), bytemuck::bytes_of(&sample));
    assert_eq!(Sample::FINGERPRINT, Plain::<Sample>::FINGERPRINT);
    in_pieces::<Sample>(&sample, 12, |taken| assert_eq!(taken, sample));
    let trace = Trace([sample; 2].into());
    assert_eq!(Trace::decode(&encoding(&trace)), Some(trace));
}

#[test]
fn a_long_end_and_a_short_one_do_not_meet_and_long_ends_check_their_types() {
    let (_, [first, second]) = rig::pair();
    let (near, far, mut buffer) = (Node::new(&first), Node::new(&second), [0; 8]);
    let _receiver = far.long_receiver::<&str>("name", &mut buffer).unwrap();
    far.announce();
    let short = near.sender::<u8>("name", Reserve(1), WhenFull::Wait).unwrap();
    let long = near.long_sender::<&[u8]>("name", Reserve(1), 8).unwrap();
    assert_eq!(short.send(&1, Deadline::NEVER), Err(Error::Unknown));
    assert_eq!(long.send(&&b"a"[..], Deadline::NEVER), Err(Error::Mismatch { peer: Rank::new(1) }));
}
