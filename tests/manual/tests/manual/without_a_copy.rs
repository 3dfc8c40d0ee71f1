use crate::{NEVER, in_both_orders};

sample!(without_a_copy);

#[test]
fn only_the_last_word_comes_back() {
    in_both_orders(|world, me| {
        let (peer, mut back) = (Rank::new(1 - me as u8), [0u32; 3]);
        if me == 0 {
            assert_eq!(forward_last_word(world, peer, peer), Ok(()));
            return world.kernel().flush(NEVER).unwrap();
        }
        world.send(peer, Tag::new(0), &[1u32, 2, 3], NEVER).unwrap();
        let status = world.receive(peer, Tag::new(0), &mut back, NEVER).unwrap();
        assert_eq!((status.len, back[0]), (4, 3));
    });
}
