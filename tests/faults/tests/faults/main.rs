//! Kinds of fault that other inter-core stacks have shipped, and the kernel's other promises under
//! faults, each as a test on the simulator. `docs/design.md` lists the promises.
//!
//! | kind | test |
//! |---|---|
//! | A dirty cache line evicted over a peer's data | `no_dirty_line_is_evicted_over_a_peers_data` |
//! | Images with different layouts | `images_with_different_layouts_refuse_each_other_and_name_the_setting` |
//! | Doorbells merged, or rung too early | `merged_early_and_last_moment_doorbells_lose_nothing` |
//! | A sender never told of free space | `a_sender_asleep_on_a_full_queue_wakes_when_room_comes_free` |
//! | An urgent message stuck behind unread ones | `a_stop_behind_unread_logs_arrives_once_one_log_is_read` |
//! | A link that depends on boot order | `ranks_link_in_every_start_order_and_without_an_absent_one` |
//! | Duplicates after a core reloads | `a_restart_after_any_shared_write_fails_pending_calls_and_delivers_nothing_old` |
//! | Old status bits read as current | `nothing_in_memory_at_power_on_is_read_as_current` |
//! | A halted peer defeats a timeout | `a_rank_halted_at_any_step_defeats_no_deadline_and_starves_no_other_peer` |
//! | A sequence number overflows | `every_counter_and_the_clock_may_wrap` |
//! | Free space miscounted by padding | `free_space_is_counted_exactly_at_every_offset_length_and_fill_level` |
//! | Unaligned access where it traps | `shared_memory_is_accessed_by_aligned_words_at_any_offset_and_odd_length` |
//! | Cores see memory at different addresses | `cores_may_see_a_window_at_different_addresses`, and `wire` on `host` and `virt-rv32` |
//! | A lock shared by a send and an interrupt | `an_interrupt_may_send_at_every_step_of_a_send` |
//! | A wake from another core is lost | `only_a_peers_send_wakes_an_async_receiver_and_it_always_does` |
//! | A reply put off for lack of buffers | `a_large_message_matched_while_every_table_is_full_completes` |
//! | Atomics that fail across cores | `./moc test image` |
//! | A barrier on the wrong side of a write | `a_slot_is_published_after_its_body_and_reused_after_its_reader`, and the other loom models |
//! | A peer's length drives a copy | `no_corrupt_word_causes_a_panic_a_hang_or_a_stray_access`, `a_window_of_arbitrary_bytes_harms_only_its_writer` |
//! | A DMA length field narrower than the message | `a_message_may_be_longer_than_the_engines_longest_transfer` |
//! | A DMA descriptor reused while queued | `no_transfer_or_buffer_is_reused_while_the_engine_has_it` |

mod announcing;
mod boot;
mod corruption;
mod crashes;
mod dma;
mod finds;
mod frames;
mod greeting;
mod layout;
mod leaving;
mod logs;
mod long_calls;
mod long_channels;
mod memory;
mod moving;
mod overtaking;
mod providers;
mod races;
mod relinking;
mod resets;
mod restart;
mod services;
mod soak;
mod stopping;
mod streams;
mod supervision;
mod truth;
mod unnoticed;
mod waking;

use moc_faults::{Buffers, World, pattern};
use moc_hal::DmaLimits;
use moc_kernel::{Config, Deadline, Rank, Tag};
use moc_sim::Core;

const NEVER: Deadline = Deadline::NEVER;
const TAG: Tag = Tag::new(5);
const ENGINE: DmaLimits = DmaLimits { align: 16, longest: 128, get_above: 0, put_above: 0 };

/// For `Tiny`: empty, in the envelope twice, staged, and lent or in chunks twice.
const LENS: [usize; 6] = [0, 8, 35, 70, 201, 700];

fn rank(index: usize) -> Rank {
    Rank::new(index as u8)
}

fn core<C: Config>(world: &World<C>) -> Core {
    *world.kernel().hal()
}

/// Where a buffer lies: within peers' reach or not, and how far past a cache line.
type Place = (bool, usize);

/// Passes message `number` from one rank to another, and checks it. Other ranks do nothing.
fn pass<C: Config>(
    world: &World<C>,
    buffers: &Buffers,
    [from, to]: [usize; 2],
    (number, len): (usize, usize),
    (near, offset): Place,
) {
    let message = pattern(number, len);
    if world.rank() == rank(from) {
        let data = buffers.at(near, offset, len).holding(&message);
        world.send(rank(to), TAG, &*data, NEVER).unwrap();
    } else if world.rank() == rank(to) {
        let mut room = buffers.at(near, offset, len);
        let status = world.receive(rank(from), TAG, &mut *room, NEVER).unwrap();
        assert!(status.len == len && *room == message, "message {number} of {len} bytes is wrong");
    }
}

/// Passes a message of each kind, each way, between two ranks.
fn converse<C: Config>(world: &World<C>, buffers: &Buffers, [one, other]: [usize; 2]) {
    let pairs = [[one, other], [other, one]];
    for (number, len) in LENS.into_iter().chain(LENS).enumerate() {
        for (way, pair) in pairs.into_iter().enumerate() {
            pass(world, buffers, pair, (2 * number + way, len), (number < LENS.len(), number % 5));
        }
    }
}
