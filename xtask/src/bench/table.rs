//! The figures as text, beside those of other stacks.

use super::figures::Figures;

const SIZES: [usize; 6] = [8, 64, 256, 496, 4096, 65536];

/// C stacks, measured once by the same method at their best settings: each of [`SIZES`], then
/// 8 bytes with no copy.
const C_STACKS: [(&str, [u64; 7]); 2] = [
    ("RPMsg-Lite 5.4", [278, 338, 548, 830, 7048, 109_898, 239]),
    ("OpenAMP 1.10", [736, 796, 1006, 1286, 11_154, 170_548, 661]),
];

/// What is measured in each run, and the start of its figures' names.
pub const MEASURED: [(&str, &str); 6] = [
    ("MOC", "instructions"),
    ("icmsg 0.1.0", "icmsg"),
    ("bbqueue 0.7.0, framed", "bbqueue"),
    ("embassy-sync 0.8.0 Pipe", "embassy_pipe"),
    ("embassy-sync Channel, one fixed size", "embassy_channel"),
    ("heapless::spsc, one fixed size", "heapless_spsc"),
];

const VARIANTS: [(&str, &str); 9] = [
    ("8 B, wildcard receive", "instructions_8_wildcard"),
    ("8 B, receive posted first", "instructions_8_posted_first"),
    ("8 B, among 32 ranks", "instructions_8_of_32_ranks"),
    ("8 B, past other peers' 480 unmatched", "instructions_8_past_480_unmatched"),
    ("192 B during bulk traffic, mean", "instructions_192_during_bulk"),
    ("192 B during bulk traffic, worst", "instructions_192_during_bulk_worst"),
    ("192 B during bulk traffic, stack bytes", "stack_bytes_192_during_bulk"),
    ("8 B by DMA on sifive-u (rv64)", "dma_instructions_8"),
    ("64 KiB by DMA on sifive-u (rv64)", "dma_instructions_65536"),
];

pub fn cell(figures: &Figures, name: &str) -> String {
    figures.get(name).map(u64::to_string).unwrap_or_default()
}

/// Lines up rows whose first cell is a title.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let pad = |(column, cell): (usize, &String)| match (column, width(column)) {
            (0, width) => format!("{cell:<width$}"),
            (_, width) => format!("  {cell:>width$}"),
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn row(title: &str, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    [title.to_owned()].into_iter().chain(cells).collect()
}

pub fn messages(figures: &Figures) -> String {
    let sizes = SIZES.map(|len| len.to_string()).into_iter().chain(["8, no copy".to_owned()]);
    let mut rows = vec![row("best cases, on the board's port; bytes:", sizes)];
    for (title, prefix) in MEASURED {
        let names = SIZES
            .map(|len| format!("{prefix}_{len}"))
            .into_iter()
            .chain([format!("{prefix}_8_zero_copy")]);
        rows.push(row(title, names.map(|name| cell(figures, &name))));
    }
    for (name, costs) in C_STACKS {
        rows.push(row(&format!("{name}, measured once"), costs.map(|cost| cost.to_string())));
    }
    rows.push(row(
        "MOC, misaligned buffers",
        SIZES.map(|len| cell(figures, &format!("instructions_{len}_misaligned"))),
    ));
    rows.push(Vec::new());
    rows.extend(VARIANTS.map(|(title, name)| row(title, [cell(figures, name)])));
    columns(&rows) + "\nThese are QEMU's counts for rv32imac, not times on silicon.\n"
}

pub fn masking(figures: &Figures) -> String {
    let rows = [
        ("a handler's send that leaves at once, at worst", "masked_send"),
        ("a handler's send to a peer that is behind", "masked_send_staged"),
        ("one message of the outbox, sent by the main code", "masked_drain"),
        ("a handler's send that first greets its peer", "masked_send_greeting"),
        ("a handler's send that finds its peer restarted", "masked_send_restarted"),
        ("a handler's send behind the main code's 31 sends", "masked_send_backlog"),
        ("the board's sleep, all of it but the wait", "masked_sleep"),
        ("the board's doorbell interrupt, with one waker", "masked_doorbell"),
    ];
    let heading = row("longest time with interrupts masked", ["instructions".to_owned()]);
    let rows = rows.map(|(title, name)| row(title, [cell(figures, name)]));
    columns(&[&[heading], &rows[..]].concat())
}
