//! Three ranks, whose batches are carried by hand.

use super::*;

const RANKS: usize = 3;

fn contact(rank: usize, boot: u32) -> Contact {
    Contact {
        boot,
        key: 100 * u64::from(boot) + rank as u64,
        address: vec![1],
        ..Contact::default()
    }
}

fn start(rank: usize, boot: u32) -> Peers {
    Peers::new(Box::leak(Box::new(Memory::new(RANKS, 64))), rank, contact(rank, boot), false)
}

fn batch(from: &mut Peers, to: usize) -> Vec<u8> {
    from.outgoing(to).map(mem::take).unwrap_or_default()
}

fn carry(from: &mut Peers, to: &mut Peers) {
    to.receive(&batch(from, to.rank));
}

fn connect(caller: &mut Peers, called: &mut Peers) {
    caller.call(called.rank, &called.contact);
    carry(caller, called);
    carry(called, caller);
}

fn show(peers: &mut Peers, byte: u8) {
    peers.post(Record::notice(Kind::Show, &[byte]));
}

/// The first byte of a peer's window, unless it is lost.
fn seen(by: &Peers, rank: usize) -> Option<u8> {
    let view = lock(&by.memory.views[rank]);
    (!view.is_lost).then_some(view.bytes[0])
}

#[test]
fn batches_land_in_the_order_of_sending_even_ahead_of_the_hello() {
    let (mut a, mut b) = (start(0, 0), start(1, 0));
    a.call(1, &b.contact);
    let [first, second, third] = [1, 2, 3].map(|byte| {
        show(&mut a, byte);
        batch(&mut a, 1)
    });
    b.receive(&third);
    assert_eq!(seen(&b, 0), Some(0));
    b.receive(&first);
    assert_eq!(seen(&b, 0), Some(1));
    b.receive(&second);
    assert_eq!(seen(&b, 0), Some(3));
}

#[test]
fn nothing_lands_from_an_old_boot_or_for_one() {
    let (mut a, mut old, mut new) = (start(0, 0), start(1, 0), start(1, 1));
    connect(&mut a, &mut old);
    show(&mut a, 5);
    new.receive(&batch(&mut a, 1));
    assert_eq!(seen(&new, 0), Some(0));
    show(&mut new, 2);
    connect(&mut new, &mut a);
    show(&mut old, 1);
    carry(&mut old, &mut a);
    assert_eq!((seen(&a, 1), seen(&new, 0)), (Some(2), Some(5)));
}

#[test]
fn nothing_lands_without_the_key_and_the_true_sender_goes_on() {
    let (mut a, mut b) = (start(0, 0), start(1, 0));
    connect(&mut a, &mut b);
    let mut stranger = start(0, 1);
    show(&mut stranger, 9);
    stranger.call(1, &Contact { key: !b.contact.key, ..b.contact.clone() });
    carry(&mut stranger, &mut b);
    show(&mut a, 5);
    let true_batch = batch(&mut a, 1);
    let heading = Heading { key: !b.contact.key, ..Heading::parse(&true_batch).unwrap() };
    b.receive(&[&heading.to_bytes(), &true_batch[Heading::LEN..]].concat());
    assert_eq!(seen(&b, 0), Some(0));
    b.receive(&true_batch);
    assert_eq!(seen(&b, 0), Some(5));
}

#[test]
fn a_silent_peer_is_lost_until_its_next_boot_but_a_halted_one_is_not() {
    let (mut a, mut silent, mut halted) = (start(0, 0), start(1, 0), start(2, 0));
    connect(&mut a, &mut silent);
    connect(&mut a, &mut halted);
    show(&mut halted, 7);
    halted.leave(Kind::Halt);
    carry(&mut halted, &mut a);
    assert!(!halted.has_left());
    carry(&mut a, &mut halted);
    assert!(halted.has_left());
    (0..BEATS).for_each(|_| a.beat());
    assert_eq!(seen(&a, 1), Some(0));
    a.beat();
    show(&mut silent, 1);
    carry(&mut silent, &mut a);
    assert_eq!((seen(&a, 1), seen(&a, 2)), (None, Some(7)));
    connect(&mut start(1, 1), &mut a);
    assert_eq!(seen(&a, 1), Some(0));
}

#[test]
fn a_stopped_boot_is_void_for_a_rank_that_hears_of_it_late() {
    let (mut a, mut stopped, mut late) = (start(0, 0), start(1, 0), start(2, 0));
    show(&mut stopped, 9);
    connect(&mut a, &mut stopped);
    stopped.call(2, &late.contact);
    a.post(Record { offset: 1, ..Record::notice(Kind::Void, &0u32.to_le_bytes()) });
    connect(&mut late, &mut a);
    carry(&mut stopped, &mut late);
    for _ in 0..=BEATS {
        a.beat();
    }
    assert_eq!((seen(&a, 1), seen(&late, 1)), (Some(0), Some(0)));
}

#[test]
fn a_stopped_boot_is_not_lost_though_its_connection_broke_before_the_news() {
    let (mut a, mut stopped, mut other) = (start(0, 0), start(1, 0), start(2, 0));
    show(&mut stopped, 9);
    connect(&mut a, &mut other);
    connect(&mut other, &mut stopped);
    other.lose(1);
    assert_eq!(seen(&other, 1), None);
    a.post(Record { offset: 1, ..Record::notice(Kind::Void, &0u32.to_le_bytes()) });
    carry(&mut a, &mut other);
    assert_eq!(seen(&other, 1), Some(0));
}

#[test]
fn a_write_outside_the_window_loses_its_sender() {
    let (mut a, mut b) = (start(0, 0), start(1, 0));
    connect(&mut a, &mut b);
    a.post(Record { kind: Kind::Put, to: 1, offset: 64, bytes: &[0; 4] });
    carry(&mut a, &mut b);
    assert_eq!((seen(&b, 0), b.route(0)), (None, None));
}

#[test]
fn words_that_outrun_the_link_take_bounded_room_and_end_at_their_last_values() {
    let (mut a, mut b) = (start(0, 0), start(1, 0));
    connect(&mut a, &mut b);
    for round in 0..2 {
        for value in 0..20_000u32 {
            a.post(Record::notice(Kind::Show, &value.to_le_bytes()));
            a.post(Record { kind: Kind::Put, to: 1, offset: 0, bytes: &[] });
        }
        a.post(Record::notice(Kind::Show, &[9; 8]));
        a.post(Record::notice(Kind::Show, &[round; 4]));
        let bytes = batch(&mut a, 1);
        assert!(bytes.len() < 20_000, "{} bytes", bytes.len());
        b.receive(&bytes);
        assert_eq!(lock(&b.memory.views[0]).bytes[..8], [[round; 4], [9; 4]].concat());
    }
}

#[test]
#[allow(unsafe_code)]
fn a_fetch_that_is_given_up_sends_no_more() {
    static BYTES: [u8; 3 * PIECE] = [0; 3 * PIECE];
    let (mut a, mut b) = (start(0, 0), start(1, 0));
    connect(&mut a, &mut b);
    let whole = Span { address: BYTES.as_ptr().expose_provenance(), len: BYTES.len() };
    // SAFETY: the bytes are static.
    unsafe { a.memory.loans.offer(1, 0, whole) };
    a.memory.loans.open_offers();
    let pieces = [whole, Span { len: 0, ..whole }].map(|span| {
        b.post(Record { kind: Kind::Get, to: 0, offset: 1, bytes: &span.to_bytes() });
        carry(&mut b, &mut a);
        batch(&mut a, 1).len()
    });
    assert_eq!(pieces, [Heading::LEN + HEAD + PIECE, 0]);
}
