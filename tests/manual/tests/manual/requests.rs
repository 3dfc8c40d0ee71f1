use moc_faults::pattern;

use crate::in_both_orders;

sample!(requests);

#[test]
fn each_rank_gets_its_neighbours_bytes() {
    in_both_orders(|world, me| {
        let mut theirs = [0; 1_000];
        assert_eq!(shift(world, &pattern(me, 1_000), &mut theirs), Ok(()));
        assert_eq!(theirs[..], pattern(1 - me, 1_000));
    });
}
