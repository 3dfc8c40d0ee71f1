use crate::{NEVER, in_both_orders};

sample!(sending_and_receiving);

#[test]
fn an_answer_is_counted_in_words() {
    in_both_orders(|world, me| {
        if me == 0 {
            return assert_eq!(ask(world), Ok(5));
        }
        let mut question = [0u32; 3];
        world.receive(Rank::new(0), Tag::new(7), &mut question, NEVER).unwrap();
        assert_eq!(question, [1, 2, 3]);
        world.send_synchronous(Rank::new(0), Tag::new(8), &[0u32; 5], NEVER).unwrap();
    });
}
