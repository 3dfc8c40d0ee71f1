use std::cell::RefCell;

use moc_faults::{Task, run_tasks, ticks};

use crate::{LATE, in_both_orders};

sample!(streams);

thread_local!(static SHOWN: RefCell<Vec<(char, u32)>> = const { RefCell::new(Vec::new()) });

#[test]
fn a_key_is_shown_once() {
    in_both_orders(|world: &World, me| {
        if me == 0 {
            assert_eq!(publish(world), Ok(()));
            return assert_eq!(
                Node::new(world).select(&[], ticks(world, 3 * LATE)),
                Err(Error::TimedOut)
            );
        }
        let show = |key, missed| SHOWN.with_borrow_mut(|shown| shown.push((key, missed)));
        let task: Task<'_> = Box::pin(async move { listen(world, show).await.unwrap() });
        run_tasks(*world.kernel().hal(), vec![(task, usize::MAX)], ticks(world, 3 * LATE));
        assert_eq!(SHOWN.take(), [('a', 0)]);
    });
}
