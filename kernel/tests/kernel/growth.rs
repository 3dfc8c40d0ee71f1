//! What each collective costs from 2 to 32 ranks, against what its algorithm says.

use crate::rig::NEVER;
use crate::rounds::{Cost, Port, Ranks};

const SIZES: [usize; 10] = [2, 3, 4, 5, 7, 8, 12, 16, 31, 32];

/// Long data takes long to move without optimisation.
const FEWER_SIZES: [usize; 5] = [2, 3, 8, 13, 32];

/// A block that is too long for the short algorithms, and a broadcast's share that is.
const BLOCK: usize = 260;
const SHARE: usize = 2048;

/// A vector that does not fit the scratch space.
const VECTOR: usize = 1024;

/// The base-2 logarithm, rounded up.
fn levels(size: usize) -> usize {
    size.next_power_of_two().ilog2() as usize
}

#[test]
fn short_collectives_take_logarithmic_rounds_and_messages() {
    for size in SIZES {
        let (ranks, log) = (Ranks::start(size), levels(size));
        // The ranks past a power of two hand their data in first, and get the result last.
        let doubling = log + usize::from(!size.is_power_of_two());
        for (name, most) in [
            ("barrier", log),
            ("broadcast", log),
            ("reduce", log),
            ("all_reduce", doubling),
            ("reduce_scatter", doubling),
            ("scan", log),
            ("exclusive_scan", log + 1),
            ("gather", log),
            ("scatter", log),
            ("all_gather", log),
            // Three ranks go straight, and one sits out each round.
            ("all_to_all", if size == 3 { 3 } else { log }),
        ] {
            let cost = ranks.cost_of(name, 1);
            let allowed = size.ilog2() as usize..=most;
            assert!(
                allowed.contains(&cost.rounds) && allowed.contains(&cost.messages),
                "{name} among {size} ranks: {cost:?} is not in {allowed:?}"
            );
        }
    }
}

#[test]
fn long_blocks_take_one_message_for_each_peer_and_are_sent_once() {
    for size in FEWER_SIZES {
        let ranks = Ranks::start(size);
        for (name, blocks) in [("gather", 1), ("scatter", size - 1), ("all_gather", size - 1)] {
            let Cost { messages, bytes, .. } = ranks.cost_of(name, BLOCK);
            assert_eq!((messages, bytes), (size - 1, blocks * BLOCK), "{name} among {size} ranks");
        }
        let Cost { messages, bytes, .. } = ranks.cost(move |world| {
            let outgoing = vec![1u8; size * BLOCK];
            world.all_to_all(&outgoing[..], &mut outgoing.clone(), NEVER)
        });
        assert_eq!((messages, bytes), (size - 1, (size - 1) * BLOCK), "among {size} ranks");
    }
}

#[test]
fn no_rank_sends_a_long_vector_more_than_twice_to_spread_or_reduce_it() {
    for size in FEWER_SIZES {
        let (ranks, len) = (Ranks::start(size), size * SHARE);
        let broadcast = ranks.cost_of("broadcast", len);
        assert!(
            broadcast.bytes <= 2 * len && broadcast.messages < size + levels(size),
            "among {size} ranks: {broadcast:?}"
        );
        assert_eq!(ranks.cost_of("reduce", VECTOR).bytes, VECTOR, "among {size} ranks");
        let scattered = ranks.cost_of("reduce_scatter", BLOCK).bytes;
        assert_eq!(scattered, (size - 1) * BLOCK, "among {size} ranks");
        // Past a power of two, a rank that plays for a neighbour also sends it the result.
        let most = (2 + usize::from(!size.is_power_of_two())) * VECTOR;
        let all_reduce = ranks.cost_of("all_reduce", VECTOR);
        assert!(all_reduce.bytes <= most, "among {size} ranks: {all_reduce:?}");
    }
}

#[test]
fn a_long_scan_sends_its_vector_once_at_each_distance() {
    for size in FEWER_SIZES {
        let cost = Ranks::start(size).cost_of("scan", VECTOR);
        assert_eq!(cost.bytes, levels(size) * VECTOR, "among {size} ranks");
    }
}

/// Ranks that are flashed separately must agree on these, so they are part of the wire format.
#[test]
fn each_collective_sends_the_messages_of_wire_version_2() {
    for line in include_str!("schedules.txt").lines().filter(|line| !line.starts_with('#')) {
        let (case, expected) = line.split_once(": ").unwrap();
        let [name, size, len] = case.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let ranks = Ranks::start(size.parse().unwrap());
        ranks.ports().for_each(|port| port.log.borrow_mut().clear());
        ranks.cost_of(name, len.parse().unwrap());
        let sent = |port: &Port| {
            let log = port.log.take();
            let runs = log.chunk_by(PartialEq::eq).map(|run| match (run[0], run.len()) {
                ((peer, len), 1) => format!("{len}>{peer}"),
                ((peer, len), count) => format!("{count}x{len}>{peer}"),
            });
            format!("[{}]", runs.collect::<Vec<_>>().join(" "))
        };
        assert_eq!(ranks.ports().map(sent).collect::<Vec<_>>().join(" "), expected, "{case}");
    }
}
