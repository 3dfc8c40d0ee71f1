//! Each rank's counters, summed over its boots.

use moc_hal::Table;

#[derive(Clone, Default)]
struct Rank {
    /// Messages sent, messages arrived and DMA bytes. A rank that was stopped has told none.
    totals: Option<[u64; 3]>,
    /// For each table, the most that it held and its capacity.
    marks: [(u64, u64); Table::ALL.len()],
}

/// The counters of a run.
pub struct Stats(Vec<Rank>);

fn numbers(payload: &[u8]) -> Option<[u64; 3]> {
    let (numbers, _) = payload.as_chunks();
    <[_; 3]>::try_from(numbers).ok().map(|numbers| numbers.map(u64::from_le_bytes))
}

impl Stats {
    pub fn new(ranks: usize) -> Self {
        Self(vec![Rank::default(); ranks])
    }

    /// Takes the payload of a `Totals` record.
    pub fn add_totals(&mut self, rank: usize, payload: &[u8]) {
        let totals = self.0[rank].totals.get_or_insert_default();
        for (total, more) in totals.iter_mut().zip(numbers(payload).unwrap_or_default()) {
            *total = total.saturating_add(more);
        }
    }

    /// Takes the payload of a `HighWater` record.
    pub fn add_high_water(&mut self, rank: usize, payload: &[u8]) {
        if let Some([table, used, capacity]) = numbers(payload)
            && let Some(mark) = self.0[rank].marks.get_mut(table as usize)
        {
            *mark = (used, capacity).max(*mark);
        }
    }

    /// A table of each rank's messages and DMA bytes.
    pub fn traffic(&self) -> String {
        self.table(&["messages sent", "messages arrived", "DMA bytes"], |rank, column| {
            rank.totals.map(|totals| totals[column].to_string())
        })
    }

    /// A table of each rank's high-water marks, under the settings that size them.
    pub fn high_water(&self) -> String {
        let settings: Vec<_> = Table::ALL.iter().map(|table| table.setting()).collect();
        let cell = |rank: &Rank, column: usize| {
            rank.totals.map(|_| match rank.marks[column] {
                (0, 0) => "0".to_owned(),
                (used, capacity) => format!("{used}/{capacity}"),
            })
        };
        "most held at once / capacity\n".to_owned() + &self.table(&settings, cell)
    }

    fn table(&self, headings: &[&str], cell: impl Fn(&Rank, usize) -> Option<String>) -> String {
        let mut rows =
            vec![["rank"].iter().chain(headings).map(ToString::to_string).collect::<Vec<_>>()];
        for (index, rank) in self.0.iter().enumerate() {
            let cells = (0..headings.len()).map(|column| cell(rank, column).unwrap_or("?".into()));
            rows.push([index.to_string()].into_iter().chain(cells).collect());
        }
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let pad = |(column, cell)| format!("{cell:>0$}", width(column));
            row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ") + "\n"
        };
        rows.iter().map(line).collect()
    }
}
