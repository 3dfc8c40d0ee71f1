//! The RT700's doorbell, against a model of the messaging unit in which each side learns late of
//! what the other has done. In Renode's model they learn at once.

#[path = "../../../../examples/chips/rt700/bell.rs"]
mod bell;

use std::collections::HashSet;

use anyhow::{Result, ensure};

use self::bell::{RCR, RR0, RSR, Side, TCR, TR0, TSR, WORD};

/// A core, and its side of the unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Core {
    tcr: u32,
    rcr: u32,
    /// This side holds its last ring to be pending.
    is_pending: bool,
    is_rung: bool,
    /// On their way to the other side: a ring, and the news that its ring was taken.
    sends_ring: bool,
    sends_taken: bool,
    /// The other core has written to shared memory since this one last looked.
    has_news: bool,
    has_misused_word: bool,
}

impl Side for Core {
    fn read(&mut self, offset: usize) -> u32 {
        match offset {
            TCR => self.tcr,
            // The other three words are always empty.
            TSR => 0b1110 | u32::from(!self.is_pending),
            RSR => self.is_rung.into(),
            RR0 => {
                self.has_misused_word |= !self.is_rung;
                (self.is_rung, self.sends_taken) = (false, true);
                0
            }
            _ => unimplemented!("a read of {offset:#x}"),
        }
    }

    fn write(&mut self, offset: usize, value: u32) {
        match offset {
            TCR => self.tcr = value,
            RCR => self.rcr = value,
            TR0 => {
                self.has_misused_word |= self.is_pending;
                (self.is_pending, self.sends_ring) = (true, true);
            }
            _ => unimplemented!("a write to {offset:#x}"),
        }
    }
}

impl Core {
    fn is_interrupted(&self) -> bool {
        self.rcr & WORD != 0 && self.is_rung || self.tcr & WORD != 0 && !self.is_pending
    }

    /// As the core starts, or starts again, it listens and then looks.
    fn boot(&mut self) {
        self.listen();
        self.has_news = false;
    }
}

/// What the unit and the handlers may do next on the first core's side, with no call of a program.
fn consequences([own, other]: [Core; 2]) -> impl Iterator<Item = [Core; 2]> {
    let handled = own.is_interrupted().then(|| {
        let mut own = Core { has_news: false, ..own };
        own.on_interrupt();
        [own, other]
    });
    let rung = [Core { sends_ring: false, ..own }, Core { is_rung: true, ..other }];
    let freed = [Core { sends_taken: false, ..own }, Core { is_pending: false, ..other }];
    [handled, own.sends_ring.then_some(rung), own.sends_taken.then_some(freed)]
        .into_iter()
        .flatten()
}

/// Tries every order of boots, rings, handlers and delays.
pub fn no_ring_is_lost_or_made_while_one_is_pending() -> Result<()> {
    let (mut seen, mut open) = (HashSet::new(), vec![[Core::default(); 2]]);
    while let Some(cores @ [own, other]) = open.pop() {
        if !seen.insert(cores) {
            continue;
        }
        ensure!(!own.has_misused_word, "the RT700 uses a word out of turn: {cores:?}");
        let mut rest = cores;
        for step in 0.. {
            ensure!(step < 20, "the RT700's interrupts never end: {cores:?}");
            let next = consequences(rest).chain(consequences([rest[1], rest[0]])).next();
            let Some(next) = next else { break };
            rest = next;
        }
        let is_lost = rest.iter().any(|core| core.rcr != 0 && core.has_news);
        ensure!(!is_lost, "the RT700 loses a ring: {cores:?}");

        let (mut booted, mut ringer) = (own, own);
        booted.boot();
        ringer.ring();
        open.extend([[other, own], [booted, other]]);
        open.extend((own.rcr != 0).then_some([ringer, Core { has_news: true, ..other }]));
        open.extend(consequences(cores));
    }
    ensure!(seen.iter().any(|[own, _]| own.rcr != 0), "the RT700 never listens");
    Ok(())
}
