//! A rank that is killed, and a link that is cut.

use std::fs;
use std::process::{self, Command};
use std::time::{Duration, Instant};

use moc_kernel::{Error, Fault, PeerState, Rank};

use crate::{FIRST, NEVER, Outcome, TAG, World, compute_until, marker};

/// Each of the two tells the other its rank.
fn swap(world: &World, peer: Rank) -> Outcome {
    let mut heard = [0];
    world.send(peer, TAG, &[world.rank().index()], NEVER)?;
    world.receive(peer, TAG, &mut heard, NEVER)?;
    assert_eq!(heard, [peer.index()]);
    Ok(())
}

/// For three ranks, with `--restart`.
pub fn a_killed_rank_joins_again(world: &World) -> Outcome {
    let (last, survivors) = (Rank::new(2), [FIRST, Rank::new(1)]);
    if world.rank() != last {
        swap(world, last)?;
        let incarnation = world.kernel().peer_state(last)?;
        fs::write(marker(&world.rank().index().to_string()), "")?;
        // A kernel that links again by itself may have done so before this looks.
        while let state = world.kernel().peer_state(last)?
            && (state == incarnation || !matches!(state, PeerState::Up { .. }))
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        swap(world, survivors[1 - world.rank().index()])?;
        return swap(world, last);
    }
    survivors.into_iter().try_for_each(|peer| swap(world, peer))?;
    if moc_rt::boot_count() == 0 {
        ["0", "1"].into_iter().for_each(compute_until);
        Command::new("sh").args(["-c", &format!("kill -KILL {}", process::id())]).status()?;
        return Err("it has outlived SIGKILL".into());
    }
    Ok(())
}

/// For eight ranks, of which the last two are cut off from the rest once rank 0 says so.
pub fn a_cut_link_fails_only_the_pairs_across_it(world: &World) -> Outcome {
    let me = world.rank().index() as u8;
    let far = Rank::new(if me < 6 { 6 + me % 2 } else { me - 6 });
    world.barrier(NEVER)?;
    fs::write(marker(&me.to_string()), "")?;
    if me == 0 {
        (0..8).for_each(|rank| compute_until(&rank.to_string()));
        fs::write(marker("ready"), "")?;
    }
    compute_until("cut");

    // Well before the peer counts as lost, no call waits for the network.
    let (started, soon) = (Instant::now(), || world.kernel().after(Duration::from_millis(50)));
    assert!(world.send(far, TAG, &[0u8; 20_000], soon()).is_err());
    assert!(world.receive(far, TAG, &mut [0u8], soon()).is_err());
    assert!(started.elapsed() < Duration::from_secs(4), "it took {:?}", started.elapsed());

    let lost = world.receive(far, TAG, &mut [0u8], NEVER);
    assert_eq!(lost.err(), Some(Error::PeerFailed { peer: far, fault: Fault::Dma }));
    swap(world, Rank::new(if me < 6 { 5 - me } else { me ^ 1 }))
}
