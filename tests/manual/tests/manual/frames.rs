use std::cell::Cell;

use moc_faults::{Task, run_tasks, ticks};

use crate::{LATE, in_both_orders};

sample!(frames);

#[test]
fn what_is_recorded_is_played_in_order() {
    in_both_orders(|world: &World, me| {
        let count = Cell::new(0);
        let microphone = async |frame: &mut [i16]| {
            if count.get() == 6 {
                std::future::pending().await
            }
            frame.fill(count.replace(count.get() + 1));
        };
        let speaker =
            async |frame: &[i16]| assert_eq!(frame, [count.replace(count.get() + 1); 960]);
        let task: Task<'_> = match me {
            0 => Box::pin(async { record(world, microphone).await.unwrap() }),
            _ => Box::pin(async { play(world, speaker).await.unwrap() }),
        };
        run_tasks(*world.kernel().hal(), vec![(task, usize::MAX)], ticks(world, 5 * LATE));
        assert_eq!(count.get(), 6);
    });
}
