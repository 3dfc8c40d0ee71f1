//! A count of values that wraps, which takes too many publishes to reach one by one.

mod rig;

use moc_services::Node;

use crate::rig::Chip;

#[test]
fn missed_is_true_across_the_wrap_of_the_publishers_count() {
    let chip = Chip::new();
    let [own, peer] = chip.linked();
    let mut subscriber = Node::new(&own).subscriber::<u8>("count").unwrap();
    let publisher = Node::new(&peer).publisher::<u8>("count").unwrap();
    let publish = |times| (0..times).for_each(|_| publisher.publish(&0).unwrap());

    // With one value and no time passing, only counts change. Eight publishes go round all slots.
    let [before, after] = [(); 2].map(|()| {
        publish(8);
        chip.words()
    });
    let steps: Vec<_> =
        before.iter().zip(&after).map(|(old, new)| new.wrapping_sub(*old)).collect();
    let step = *steps.iter().filter(|&&step| step != 0).min().expect("something counts");
    let rounds = u32::MAX / step - 6;
    let later =
        after.iter().zip(&steps).map(|(word, step)| word.wrapping_add(step.wrapping_mul(rounds)));
    chip.set_words(later);

    let near_the_end = chip.words();
    subscriber.latest().unwrap();
    for missed in (0..5).cycle().take(40) {
        publish(missed + 1);
        assert_eq!(subscriber.latest().map(|reading| reading.missed), Ok(missed));
    }
    let counts = chip.words().into_iter().zip(near_the_end).zip(steps).filter(|it| it.1 != 0);
    assert!(counts.map(|it| it.0).all(|(now, then)| now < then), "a count has not wrapped");
}
