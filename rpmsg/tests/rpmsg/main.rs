//! The two roles against each other, and ICMsg against itself and against the `icmsg` crate.
#![allow(unsafe_code)]

mod endpoints;
mod futures;
mod hostile;
mod icmsg;
mod in_place;
mod layouts;
mod models;
mod restarts;
mod rig;
mod simulated;
mod unread;
mod with_services;

#[test]
fn no_words_of_a_peer_make_a_link_panic_hang_or_stray() {
    let mut random = moc_sim::Random::new(1);
    let inputs = (0..6_000).map(|_| {
        (0..2 + 6 * random.below(60)).map(|_| random.below(256) as u8).collect::<Vec<_>>()
    });
    let cut_off = inputs.filter(|input| hostile::feed(input)).count();
    assert!((600..5_400).contains(&cut_off), "{cut_off} peers were cut off");
}
