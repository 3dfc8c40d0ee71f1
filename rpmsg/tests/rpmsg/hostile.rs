//! The body of a fuzz target and of its seeded twin: two sides that talk while their memory is spoilt.
//!
//! The rig's port fails at any access outside the memory, and at a sleep that would never end.

use std::cell::Cell;

use moc_rpmsg::{Endpoint, Error, Icmsg, IcmsgConfig, InPlace, Link, Transport};

use crate::rig::{Chip, Core, FOUR, TABLE, kinds, pattern};

/// No call on a ring of four needs more loads, whatever the peer does.
const MOST_LOADS: usize = 20_000;

/// One step of an input: what to do, which word, and a value.
type Step = [u8; 6];

/// Changes one of the first words from `start`, which is where the counts and descriptors are, or any other.
fn spoil(chip: &Chip, start: usize, [action, low, high, value @ ..]: Step) {
    let (words, index) = (&chip.ram.words, usize::from(u16::from_le_bytes([low, high])));
    let index = if action & 64 == 0 { start / 4 + index % 96 } else { index };
    let (word, [a, b, c]) = (&words[index % words.len()], value);
    word.set(match c % 4 {
        0 => word.get() ^ 1 << (a % 32),
        1 => word.get().wrapping_add(u32::from(a) << (b % 32)),
        2 => words[(index + usize::from(a)) % words.len()].get(),
        _ => u32::from_le_bytes([a, b, a ^ c, b ^ c]),
    });
}

fn copy<L: Transport>(
    chip: &Chip,
    end: Endpoint<'_, L>,
    [action, len, more, ..]: Step,
) -> Result<(), Error> {
    let mut bytes = pattern(0, usize::from(len) * usize::from(more % 3) + 1);
    match action / 4 % 4 {
        0 => end.try_send(&bytes),
        1 => end.send(&bytes, chip.in_millis(3)),
        2 => end.try_receive(&mut bytes).map(drop),
        _ => end.receive(&mut bytes, chip.in_millis(3)).map(drop),
    }
}

/// One side of an RPMsg link, with a message that it may keep.
struct Side<'a, const IS_HOST: bool> {
    link: &'a Link<Core, IS_HOST, 4>,
    ends: [Endpoint<'a, Link<Core, IS_HOST, 4>>; 2],
    kept: Option<InPlace<'a, Core, IS_HOST, 4>>,
}

impl<'a, const IS_HOST: bool> Side<'a, IS_HOST> {
    fn new(link: &'a Link<Core, IS_HOST, 4>) -> Self {
        let named = if IS_HOST { link.connect("it") } else { link.announce("it") };
        let ends = [named.unwrap(), link.endpoint_at(7).unwrap().to(7)];
        ends[1].set_grace(std::time::Duration::ZERO);
        Self { link, ends, kept: None }
    }

    fn act(&mut self, chip: &Chip, step: Step) -> Result<(), Error> {
        let end = self.ends[usize::from(step[3] % 2)];
        match step[4] % 8 {
            0 => end.try_receive_in_place().map(|message| self.kept = message),
            1 => self
                .kept
                .take()
                .map_or(Ok(0), |kept| kept.read(step[1].into(), &mut [0; 600]))
                .map(drop),
            2 => end.try_draft().and_then(|mut draft| {
                draft.push(&pattern(0, step[1].into())).and_then(|()| draft.send())
            }),
            3 => self.link.announce("other").map(Endpoint::close).and(self.link.poll()),
            _ => copy(chip, end, step),
        }
    }
}

/// Runs one input, and says whether a side cut the other off. Its first byte picks the kind of link.
///
/// # Panics
///
/// If a link breaks a promise.
pub fn feed(input: &[u8]) -> bool {
    let [choice, _, steps @ ..] = input else { return false };
    let kind = kinds(4, 4).get(usize::from(choice % 7)).copied();
    let chip = kind.map_or_else(|| Chip::with_bytes(FOUR, 2 * TABLE), |kind| Chip::new(kind, 4));
    let is_cut_off = Cell::new(false);
    let run = |start, act: &mut dyn FnMut(usize, Step) -> Result<(), Error>| {
        for &step in steps.as_chunks().0 {
            let rank = usize::from(step[0] % 2);
            let loads = chip.cores[rank].loads.get();
            if step[0] % 4 < 2 || step[5] > 100 {
                is_cut_off
                    .set(is_cut_off.get() | matches!(act(rank, step), Err(Error::Failed { .. })));
            } else {
                spoil(&chip, start, step);
            }
            assert!(chip.cores[rank].loads.get() - loads < MOST_LOADS);
        }
    };
    if let Some(kind) = kind {
        let (host, device) = (chip.host(), chip.device());
        let mut sides = (Side::new(&host), Side::new(&device));
        let start = match kind {
            crate::rig::Kind::Zephyr(..) => TABLE + 8 * 512,
            _ => TABLE * usize::from(choice % 3 != 0),
        };
        run(start, &mut |rank, step| match rank {
            0 if step[4] == 255 => host.restart(),
            0 => sides.0.act(&chip, step),
            _ => sides.1.act(&chip, step),
        });
        // A device that is reset takes up whatever is there.
        let _ = Side::new(&chip.device_again()).act(&chip, [9; 6]);
    } else {
        let config = IcmsgConfig { has_sessions: choice % 7 == 6, ..IcmsgConfig::PLAIN };
        let half = |rank: usize, half: usize| {
            chip.cores[rank].memory(TABLE + 192 * half..TABLE + 192 * (half + 1))
        };
        let open = |rank| {
            Icmsg::new(chip.cores[rank], half(rank, rank), half(rank, 1 - rank), config, 1 - rank)
                .unwrap()
        };
        let links = [open(0), open(1)];
        run(TABLE, &mut |rank, step| {
            if step[4] == 255 {
                links[rank].reopen();
            }
            copy(&chip, links[rank].endpoint(), [step[0], step[1] / 4, 1, 0, 0, 0])
        });
    }
    // SAFETY: the links are gone.
    unsafe { chip.free() };
    is_cut_off.get()
}
