//! Crashes, which end in a restart, and of which every other rank hears.

use std::rc::Rc;

use moc_hal::Mask;
use moc_kernel::{Config, Deadline, Rank};
use moc_services::{Crash, Crashes, Node, Registers, report_fault};
use moc_sim::{Core, Fault, When};

use super::{Part, Scene};
use crate::Task;
use crate::soak::services::BULK_STORM;

/// The boot of a rank that has last begun to crash, and whether its report is whole and lasts.
#[derive(Clone, Copy, Default)]
pub struct Crashed {
    boot: u32,
    is_kept: bool,
}

pub struct Reports<C: Config> {
    scene: Rc<Scene>,
    node: Node<C, Core>,
    crashes: Crashes<C, Core>,
    /// For each rank, the boot of the last crash that was told.
    told: Vec<u32>,
    /// And that of the last that had begun before this rank supervised.
    before: [u32; 4],
}

fn boot_of(crash: Crash) -> u32 {
    let registers = crash.cause.registers().expect("it was a fault");
    assert_eq!(registers.status as usize, crash.peer.index());
    registers.pc as u32
}

impl<C: Config> Reports<C> {
    pub fn new(node: Node<C, Core>, scene: &Rc<Scene>, ranks: usize) -> Self {
        let (crashes, before) = (node.crashes(), scene.model.borrow().crashed.map(|it| it.boot));
        Self { scene: scene.clone(), node, crashes, told: vec![0; ranks], before }
    }

    fn crash(&self) -> ! {
        let Scene { core, me: (rank, boot), ref model, .. } = *self.scene;
        core.masked(|| {
            model.borrow_mut().crashed[rank] = Crashed { boot, is_kept: false };
            let registers = Registers { pc: boot.into(), status: rank as u32, address: 0 };
            // SAFETY: it is this core's port, interrupts are masked, and nothing runs afterwards.
            unsafe { report_fault(&core, "soak", registers) };
            model.borrow_mut().crashed[rank].is_kept = core.kind().keeps_window;
            core.inject(rank, When::Steps(0), Fault::Restart { reset_after: 900, boot_after: 0 });
            loop {
                core.pause(1);
            }
        })
    }

    fn hear(&mut self, crash: Crash) {
        let (rank, boot, mut model) =
            (crash.peer.index(), boot_of(crash), self.scene.model.borrow_mut());
        assert!(self.told[rank] < boot && boot <= model.crashed[rank].boot, "{crash}, again");
        let is_in_reset = self.scene.core.peek(rank, 0) == 0;
        assert!(crash.is_halted || is_in_reset || model.boots[rank] > boot);
        (self.told[rank], model.checked) = (boot, model.checked + 1);
    }
}

impl<C: Config> Part for Reports<C> {
    fn act(&mut self, _: Deadline) {
        if self.scene.below(12) == 0 && self.scene.core.elapsed() < BULK_STORM - 8_000 {
            self.crash();
        }
        self.crashes.try_next().into_iter().for_each(|crash| self.hear(crash));
    }

    fn tasks(&mut self, is_calm: bool) -> Vec<Task<'_>> {
        if !is_calm {
            return vec![Box::pin(async {
                let crash = self.crashes.next_async().await;
                self.hear(crash);
            })];
        }
        while let Some(crash) = self.crashes.try_next() {
            self.hear(crash);
        }
        let (me, crashed) = (self.scene.me, self.scene.model.borrow().crashed);
        for (rank, crashed) in crashed.into_iter().enumerate().filter(|it| it.1.is_kept) {
            assert_eq!(
                self.node.last_crash(Rank::new(rank as u8)).map(boot_of),
                Some(crashed.boot)
            );
            let is_owed = rank != me.0 && crashed.boot > self.before[rank];
            assert!(!is_owed || self.told[rank] == crashed.boot, "a crash is not told");
        }
        Vec::new()
    }
}
