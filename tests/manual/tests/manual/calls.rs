use moc_faults::{Task, run_tasks, ticks};
use moc_services::Node;

use crate::{LATE, NEVER, in_both_orders};

sample!(calls);

#[test]
fn a_speed_is_accepted_up_to_the_servers_limit() {
    in_both_orders(|world: &World, me| {
        let node = Node::new(world);
        if me == 0 {
            let motor = node.client().unwrap();
            assert_eq!(call(world, motor), Ok(true));
            return assert_eq!(motor.call(&3001, NEVER), Ok(false));
        }
        let task: Task<'_> = Box::pin(async { serve(node.server().unwrap()).await });
        run_tasks(*world.kernel().hal(), vec![(task, usize::MAX)], ticks(world, 3 * LATE));
    });
}
