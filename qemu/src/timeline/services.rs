//! Finds which send each take of a service belongs to.
//!
//! Messages carry no numbers, and some are lost by design. So a take is paired only if the order
//! of the messages and their times leave it one send.

use std::collections::BTreeMap;

use super::model::Mark;
use crate::end::End;

/// The times at which each rank has declared each end.
pub type Declarations = BTreeMap<(usize, End), Vec<u64>>;

/// The places in `marks`, which each rank has in order, of a send and a take.
pub fn pair(marks: &[Mark], declarations: &Declarations) -> Vec<(usize, usize)> {
    let mut takers = BTreeMap::<_, Vec<usize>>::new();
    for (index, mark) in marks.iter().enumerate() {
        if let (false, Some(from)) = (mark.is_sent, mark.peer) {
            takers.entry((from, mark.rank, &mark.end)).or_default().push(index);
        }
    }
    let mut pairs = Vec::new();
    for ((from, to, end), takes) in takers {
        let source = end.source();
        let is_source = |mark: &Mark| {
            mark.is_sent && mark.rank == from && mark.peer.unwrap_or(to) == to && mark.end == source
        };
        let sends: Vec<_> = (0..marks.len()).filter(|&index| is_source(&marks[index])).collect();
        // Nothing crosses a restart, which shows as an end that is declared again.
        let ends = [(from, source.clone()), (to, end.clone())];
        let restarts = ends.iter().filter_map(|end| declarations.get(end)?.get(1..)).flatten();
        let life = |&index: &usize| restarts.clone().filter(|&&at| at <= marks[index].time).count();
        for takes in takes.chunk_by(|one, next| life(one) == life(next)) {
            let sends: Vec<_> =
                sends.iter().copied().filter(|it| life(it) == life(&takes[0])).collect();
            let times = |list: &[usize]| list.iter().map(|&it| marks[it].time).collect::<Vec<_>>();
            let find = if end.kind == "subscriber" { newest } else { in_order };
            let found = find(&times(&sends), &times(takes)).into_iter();
            pairs.extend(found.map(|(send, take)| (sends[send], takes[take])));
        }
    }
    pairs.retain(|&(send, take)| marks[send].len == marks[take].len);
    pairs
}

fn sent_by(sends: &[u64], time: u64) -> usize {
    sends.partition_point(|&sent| sent <= time)
}

/// A subscriber reads what was published last.
fn newest(sends: &[u64], takes: &[u64]) -> Vec<(usize, usize)> {
    let pair = |(take, &time)| Some((sent_by(sends, time).checked_sub(1)?, take));
    takes.iter().enumerate().filter_map(pair).collect()
}

/// Pairs the takes up to the last that left nothing behind, since none can have been lost before it.
fn in_order(sends: &[u64], takes: &[u64]) -> Vec<(usize, usize)> {
    let sent = || takes.iter().map(|&time| sent_by(sends, time)).enumerate();
    // A send is noted after its message has left, so one may be missing. With more, there are several takers.
    if takes.len() > sends.len() || sent().any(|(take, sent)| sent < take) {
        return Vec::new();
    }
    let certain = sent().rposition(|(take, sent)| sent <= take + 1).map_or(0, |last| last + 1);
    (0..certain).map(|index| (index, index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_are_paired_only_while_no_message_can_have_been_lost() {
        assert_eq!(in_order(&[1, 2, 10], &[5, 6, 9]), [(0, 0), (1, 1), (2, 2)]);
        assert_eq!(in_order(&[1, 10, 11, 12], &[5, 15, 16]), [(0, 0)]);
        assert_eq!(in_order(&[1, 10, 11], &[2, 3, 4]), []);
    }

    #[test]
    fn a_restart_starts_the_count_again() {
        let end = |kind: &str| End { name: "jobs".into(), kind: kind.into() };
        let mark = |(rank, time): (usize, u64)| {
            let end = end(["sender", "receiver"][rank]);
            Mark { rank, time, end, peer: Some(1 - rank), len: 4, is_sent: rank == 0 }
        };
        let marks = [(0, 10), (0, 20), (0, 40), (1, 15), (1, 45)].map(mark);
        let declarations = [((1, end("receiver")), vec![0, 30])].into();
        assert_eq!(pair(&marks, &declarations), [(0, 3), (2, 4)]);
    }
}
