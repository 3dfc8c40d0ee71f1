use moc_kernel::Any;
use moc_sim::{Fault, When};

use crate::{LATE, NEVER, in_both_orders};

sample!(when_a_peer_halts_or_restarts);

#[test]
fn collectives_work_again_once_a_rank_has_resumed() {
    in_both_orders(|world: &moc_host::World, me| {
        let (core, peer) = (world.kernel().hal(), Rank::new(1));
        if core.restarts() == 0 {
            world.barrier(NEVER).unwrap();
        }
        if me == 0 {
            assert_eq!(world.probe(peer, Any, NEVER), Err(Error::PeerRestarted { peer }));
            assert_eq!(resume(world, peer, NEVER), Ok(()));
        } else if core.restarts() == 0 {
            core.inject(1, When::Ticks(LATE), Fault::RESTART);
            core.pause(2 * LATE);
        } else {
            world.recover(NEVER).unwrap();
        }
        let mut word = [me as u32 + 7];
        world.broadcast(peer, &mut word, NEVER).and(world.barrier(NEVER)).unwrap();
        assert_eq!(word, [8]);
    });
}
