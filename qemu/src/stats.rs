//! Each rank's counters, summed over its boots.
//!
//! The first table has each rank's messages and DMA bytes, and the second the most that each of its
//! tables held. The third has each end of a service, where a long message counts as its pieces.
//! Ranks report each message as it goes, so a core that is stopped or reset lacks at most the
//! message that it was in the middle of.

use std::collections::BTreeMap;
use std::iter;

use moc_board::trace::{self, Declaration};
use moc_hal::{Counters, Event, Table};

use crate::columns;
use crate::end::End;

/// What has gone through one end.
struct Service {
    end: End,
    annex_bytes: u32,
    /// The messages and the bytes that it has sent, and then those that it has taken.
    traffic: [[u64; 2]; 2],
}

#[derive(Default)]
struct Rank {
    counters: Counters,
    services: Vec<Service>,
    /// Which of them was last declared at each place of the annex.
    places: BTreeMap<u32, usize>,
}

/// The counters of a run.
pub struct Stats(Vec<Rank>);

impl Stats {
    pub fn new(ranks: usize) -> Self {
        Self(iter::repeat_with(Rank::default).take(ranks).collect())
    }

    /// Takes the payload of a record of events.
    pub fn add(&mut self, rank: usize, payload: &[u8]) {
        let Rank { counters, services, places } = &mut self.0[rank];
        for (_, event) in payload.chunks(trace::ENTRY).filter_map(trace::decode) {
            counters.record(event);
            if let Event::Carried { end, len, is_sent, .. } = event
                && let Some(&index) = places.get(&end)
            {
                let [messages, bytes] = &mut services[index].traffic[usize::from(!is_sent)];
                (*messages, *bytes) = (*messages + 1, *bytes + u64::from(len));
            }
        }
    }

    /// Takes the payload of a `Declared` record. An end that an earlier boot had goes on counting.
    pub fn declare(&mut self, rank: usize, payload: &[u8]) {
        let Some(declared) = Declaration::decode(payload) else { return };
        let (Rank { services, places, .. }, end) = (&mut self.0[rank], End::new(&declared));
        // One boot may send to several ranks under one name, so the place counts too.
        let is_same = |&index: &usize| {
            services[index].end == end && services[index].annex_bytes == declared.bytes
        };
        if places.get(&declared.end).copied().filter(is_same).is_none() {
            places.insert(declared.end, services.len());
            services.push(Service { end, annex_bytes: declared.bytes, traffic: [[0; 2]; 2] });
        }
    }

    /// A table of each rank's messages and DMA bytes.
    pub fn traffic(&self) -> String {
        self.by_rank(&["messages sent", "messages arrived", "DMA bytes"], |counters| {
            let totals = [counters.sent(), counters.arrived(), counters.dma_bytes()];
            totals.map(|total| total.to_string()).into()
        })
    }

    /// A table of each rank's high-water marks, under the settings that size them.
    pub fn high_water(&self) -> String {
        let settings: Vec<_> = Table::ALL.iter().map(|table| table.setting()).collect();
        let cells = |counters: &Counters| {
            let cell = |&table| match counters.high_water(table) {
                (0, _) => "0".to_owned(),
                (used, capacity) => format!("{used}/{capacity}"),
            };
            Table::ALL.iter().map(cell).collect()
        };
        "most held at once / capacity\n".to_owned() + &self.by_rank(&settings, cells)
    }

    /// After an empty line, a table of the services' ends. It is nothing if there are none.
    pub fn services(&self) -> String {
        const HEADINGS: [&str; 8] =
            ["rank", "name", "end", "annex bytes", "sent", "bytes", "taken", "bytes"];
        let row = |rank: usize, Service { end, annex_bytes, traffic }: &Service| {
            let first =
                [rank.to_string(), end.name.clone(), end.kind.clone(), annex_bytes.to_string()];
            first.into_iter().chain(traffic.as_flattened().iter().map(u64::to_string)).collect()
        };
        let ranks = self.0.iter().enumerate();
        let rows =
            ranks.flat_map(|(index, rank)| rank.services.iter().map(move |it| row(index, it)));
        match self.0.iter().all(|rank| rank.services.is_empty()) {
            true => String::new(),
            false => "\n".to_owned() + &columns::table(&HEADINGS, &[1, 2], rows),
        }
    }

    fn by_rank(&self, headings: &[&str], cells: impl Fn(&Counters) -> Vec<String>) -> String {
        let row = |(index, rank): (usize, &Rank)| {
            [vec![index.to_string()], cells(&rank.counters)].concat()
        };
        columns::table(&[&["rank"], headings].concat(), &[], self.0.iter().enumerate().map(row))
    }
}
