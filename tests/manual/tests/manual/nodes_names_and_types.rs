use moc_services::{Node, Reserve, Services, WhenFull};

use crate::{NEVER, in_both_orders};

sample!(nodes_names_and_types);

#[test]
fn an_encoded_and_a_plain_message_arrive() {
    in_both_orders::<Services<2>>(|world, me| {
        let node = Node::new(world);
        if me == 0 {
            let commands = node.sender("commands", Reserve(1), WhenFull::Wait).unwrap();
            let motion = node.sender("motion", Reserve(1), WhenFull::Wait).unwrap();
            commands.send(&Command::Say("hello".try_into().unwrap()), NEVER).unwrap();
            return motion.send(&Acceleration { axes: [1, -2, 3] }, NEVER).unwrap();
        }
        let (commands, motion) =
            (node.receiver("commands"), node.receiver::<Acceleration>("motion"));
        assert!(
            matches!(commands.unwrap().receive(NEVER), Ok(Command::Say(text)) if text == "hello")
        );
        assert_eq!(motion.unwrap().receive(NEVER).unwrap().axes, [1, -2, 3]);
    });
}
