//! Turns the ranks' events into spans and arrows.
//!
//! A span is a wait, named by what it waits for, or a DMA transfer. An executor's idle time is no
//! wait. An arrow joins a message's send to the arrival of its envelope. Each send and take of a
//! service is a mark. On `host`, tracing makes every wait a sleep.

mod chrome;
mod model;
mod services;
mod svg;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use moc_board::trace::{self, Declaration};
use moc_hal::{Event, Wait};

use self::model::{Activity, Mark, Message, STEP, Span, Timeline};
use crate::end::End;
use crate::output;

/// What the ranks have traced. Times are in nanoseconds.
pub struct Recording {
    events: Vec<Vec<(u64, Event)>>,
    /// The ends that were declared at each place of each rank's annex, and when.
    ends: BTreeMap<(usize, u32), Vec<(u64, End)>>,
}

/// For each sender and receiver, one list for each time that they were linked.
type Links<T> = BTreeMap<(usize, usize), Vec<Vec<T>>>;

fn current<T>(links: &mut Links<T>, pair: (usize, usize)) -> &mut Vec<T> {
    let lists = links.entry(pair).or_insert_with(|| vec![Vec::new()]);
    lists.last_mut().expect("a pair starts with one list")
}

/// Either form of a timeline.
pub const FILE: output::Kind =
    output::Kind { name: "a timeline", starts: &[chrome::START.as_bytes(), svg::START.as_bytes()] };

impl Recording {
    pub fn new(ranks: usize) -> Self {
        Self::of(vec![Vec::new(); ranks])
    }

    fn of(events: Vec<Vec<(u64, Event)>>) -> Self {
        Self { events, ends: BTreeMap::new() }
    }

    /// Takes the payload of a `Trace` record.
    pub fn add(&mut self, rank: usize, payload: &[u8]) {
        self.events[rank].extend(payload.chunks(trace::ENTRY).filter_map(trace::decode));
    }

    /// Takes the payload of a `Declared` record.
    pub fn declare(&mut self, rank: usize, payload: &[u8]) {
        if let Some(declared) = Declaration::decode(payload) {
            let ends = self.ends.entry((rank, declared.end)).or_default();
            ends.push((declared.nanos, End::new(&declared)));
        }
    }

    /// What was at a `place` of a rank's annex at that `time`.
    fn end_at(&self, rank: usize, place: u32, time: u64) -> Option<End> {
        let (_, end) = self.ends.get(&(rank, place))?.iter().rfind(|(since, _)| *since <= time)?;
        Some(end.clone())
    }

    /// With times that count from `first`.
    fn declarations(&self, first: u64) -> services::Declarations {
        let mut declarations = services::Declarations::new();
        for (&(rank, _), ends) in &self.ends {
            for (time, end) in ends {
                let times = declarations.entry((rank, end.clone())).or_default();
                times.push(time.saturating_sub(first));
                times.sort_unstable();
            }
        }
        declarations
    }

    /// Writes a drawing if the name ends in `.svg`, and otherwise Chrome's trace format.
    pub fn write(&self, path: &Path) -> Result<()> {
        let is_drawing = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
        let write = if is_drawing { svg::write } else { chrome::write };
        output::write(path, |file| Ok(write(&self.timeline(), file)?))
    }

    fn timeline(&self) -> Timeline {
        let times = || self.events.iter().flatten().map(|&(time, _)| time);
        let first = times().min().unwrap_or(0);
        let end = times().max().unwrap_or(0) - first;
        let mut timeline = Timeline {
            ranks: self.events.len(),
            end,
            lives: Vec::new(),
            spans: Vec::new(),
            messages: Vec::new(),
            marks: Vec::new(),
            pairs: Vec::new(),
        };
        let (mut sends, mut arrivals) = (Links::new(), Links::new());
        for (rank, events) in self.events.iter().enumerate() {
            let (mut open, mut waits, mut next) = (BTreeMap::new(), Vec::new(), 0);
            let mut close = |activity, begun: Option<(u64, String)>, end| {
                timeline.spans.extend(begun.map(|(start, name)| Span {
                    rank,
                    activity,
                    start,
                    end,
                    name,
                }));
            };
            let channel = |bulk| if bulk { Activity::BulkDma } else { Activity::ControlDma };
            for &(noted, event) in events {
                let time = (noted - first).max(next);
                next = time + STEP;
                let mut begin =
                    |activity, name| close(activity, open.insert(activity, (time, name)), time);
                match event {
                    Event::Sent { peer, tag, len, collective } => {
                        let tag = (!collective).then_some(tag);
                        let message =
                            Message { from: rank, to: peer, tag, len, sent: time, arrived: None };
                        current(&mut sends, (rank, peer)).push(message);
                    }
                    Event::Arrived { peer } => current(&mut arrivals, (peer, rank)).push(time),
                    Event::Linked { peer } => {
                        sends.entry((rank, peer)).or_default().push(Vec::new());
                        arrivals.entry((peer, rank)).or_default().push(Vec::new());
                    }
                    Event::DmaStarted { peer, len, bulk } => {
                        begin(channel(bulk), format!("DMA of {len} B with rank {peer}"))
                    }
                    Event::DmaEnded { bulk } => {
                        close(channel(bulk), open.remove(&channel(bulk)), time)
                    }
                    Event::Carried { end, peer, len, is_sent } => {
                        let mark = |end| Mark { rank, time, end, peer, len, is_sent };
                        timeline.marks.extend(self.end_at(rank, end, noted).map(mark));
                    }
                    Event::Waiting(wait) => waits.push(wait),
                    Event::Sleeping => begin(Activity::Wait, describe(&std::mem::take(&mut waits))),
                    Event::Woke => close(Activity::Wait, open.remove(&Activity::Wait), time),
                    _ => {}
                }
            }
            open.into_iter()
                .for_each(|(activity, begun)| close(activity, Some(begun), end.max(next)));
            timeline.lives.push((events.first().map_or(0, |&(time, _)| time - first), next));
            timeline.end = timeline.end.max(next);
        }
        for (pair, mut lists) in sends {
            pair_up(&mut lists, arrivals.remove(&pair).unwrap_or_default());
            timeline.messages.extend(lists.into_iter().flatten());
        }
        timeline.pairs = services::pair(&timeline.marks, &self.declarations(first));
        timeline
    }
}

/// Within one link, messages arrive in the order sent. Arrivals belong to the last link on which
/// something had been sent by then, since after a restart one end may have linked more often.
fn pair_up(sends: &mut [Vec<Message>], arrivals: Vec<Vec<u64>>) {
    for times in arrivals.into_iter().filter(|times| !times.is_empty()) {
        let mut free: Vec<_> = sends
            .iter_mut()
            .filter(|list| list.first().is_some_and(|first| first.arrived.is_none()))
            .collect();
        // A send is noted after its envelope has left, so it may seem later than its arrival.
        let link = free.iter().rposition(|list| list[0].sent <= times[0]).unwrap_or(0);
        for (message, time) in
            free.get_mut(link).into_iter().flat_map(|list| list.iter_mut()).zip(times)
        {
            message.arrived = Some(time);
        }
    }
}

fn describe(waits: &[Wait]) -> String {
    let tagged = |what: String, tag: Option<u32>, collective| match tag {
        _ if collective => format!("{what}, in a collective"),
        Some(tag) => format!("{what}, tag {tag}"),
        None => what,
    };
    let one = |wait: &Wait| match *wait {
        Wait::Send { peer, tag, collective } => {
            tagged(format!("send to rank {peer}"), tag, collective)
        }
        Wait::Receive { peer: Some(peer), tag, collective } => {
            tagged(format!("receive from rank {peer}"), tag, collective)
        }
        Wait::Receive { peer: None, tag, collective } => {
            tagged("receive from any rank".into(), tag, collective)
        }
        Wait::Room { table } => format!("room in the {table}"),
        Wait::Peer { peer } => format!("rank {peer} to start"),
        _ => "something else".into(),
    };
    match waits {
        [] => "wait".into(),
        _ => format!("wait: {}", waits.iter().map(one).collect::<Vec<_>>().join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(tag: u32) -> Event {
        Event::Sent { peer: 1, tag, len: 8, collective: false }
    }

    #[test]
    fn a_message_that_a_restart_lost_shifts_no_later_arrow() {
        let (linked, arrived) = (|peer| Event::Linked { peer }, Event::Arrived { peer: 0 });
        let sender = [
            (0, linked(1)),
            (10, sent(1)),
            (20, sent(2)),
            (40, linked(1)),
            (50, sent(3)),
            (70, linked(1)),
            (80, sent(4)),
        ];
        let receiver = [(5, linked(0)), (15, arrived), (75, linked(0)), (90, arrived)];
        let timeline = Recording::of(vec![sender.into(), receiver.into()]).timeline();
        let arrivals: Vec<_> = timeline.messages.iter().map(|message| message.arrived).collect();
        assert_eq!(arrivals, [Some(15), None, None, Some(90)]);
    }

    #[test]
    fn a_sleep_that_never_ends_lasts_to_the_end_and_says_what_for() {
        let wait = Wait::Receive { peer: Some(1), tag: Some(7), collective: false };
        let stuck = vec![(100, Event::Waiting(wait)), (110, Event::Sleeping)];
        let timeline =
            Recording::of(vec![stuck, vec![(900, Event::Linked { peer: 0 })]]).timeline();
        let name = "wait: receive from rank 1, tag 7".into();
        assert_eq!(
            timeline.spans,
            [Span { rank: 0, activity: Activity::Wait, start: 10, end: 800, name }]
        );
    }
}
