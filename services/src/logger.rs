//! A `defmt` logger for firmware of your own, which sends its frames to another core.

use core::cell::RefCell;

use critical_section::{CriticalSection, Mutex, RestoreState};
use heapless::Vec;

use crate::typed::LogWriter;

/// Makes a [`Logger`] of that name the program's `defmt` logger. The tool's runtime has one of its own, and
/// `moc_rt::forward_logs` in place of this.
#[macro_export]
macro_rules! logger {
    ($name:ident) => {
        static $name: $crate::Logger = $crate::Logger::new();

        const _: () = {
            #[defmt::global_logger]
            struct Global;

            // SAFETY: each function is the logger's own, which keeps a critical section for a frame.
            unsafe impl defmt::Logger for Global {
                fn acquire() {
                    $name.acquire();
                }

                unsafe fn write(bytes: &[u8]) {
                    // SAFETY: `defmt` has acquired it.
                    unsafe { $name.write(bytes) };
                }

                unsafe fn flush() {}

                unsafe fn release() {
                    // SAFETY: `defmt` has acquired it.
                    unsafe { $name.release() };
                }
            }
        };
    };
}

/// What [`logger!`](crate::logger!) defines. It needs the crate `critical-section`, and passes a frame on in
/// parts of `PART` bytes.
pub struct Logger<const PART: usize = 32>(Mutex<RefCell<State<PART>>>);

struct State<const PART: usize> {
    encoder: defmt::Encoder,
    output: Output<PART>,
    /// How the outermost frame's critical section ends, and how many frames are open. One that a value
    /// logs while it is being logged is left out.
    restore: RestoreState,
    depth: u8,
}

struct Output<const PART: usize> {
    writer: Option<LogWriter>,
    /// The frames that came before there was a writer, which are counted as dropped.
    lost: u32,
    part: Vec<u8, PART>,
}

impl<const PART: usize> Output<PART> {
    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.part.is_full() {
                self.pass_on(false);
            }
            let _ = self.part.push(byte);
        }
    }

    fn pass_on(&mut self, is_last: bool) {
        match self.writer {
            Some(writer) => writer.write(&self.part, is_last),
            None => self.lost = self.lost.saturating_add(is_last.into()),
        }
        self.part.clear();
    }
}

// Being generic, this is compiled only for a program that has a logger. No other needs a critical section.
impl<const PART: usize> Logger<PART> {
    #[doc(hidden)]
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        const { assert!(PART != 0, "a logger's parts need room for a byte") };
        let output = Output { writer: None, lost: 0, part: Vec::new() };
        let (encoder, restore) = (defmt::Encoder::new(), RestoreState::invalid());
        Self(Mutex::new(RefCell::new(State { encoder, output, restore, depth: 0 })))
    }

    /// Sends each frame to `writer` from now on. Those before are counted as dropped.
    pub fn start(&self, writer: LogWriter) {
        critical_section::with(|section| {
            self.with(section, |state| {
                writer.count_dropped(core::mem::take(&mut state.output.lost));
                state.output.writer = Some(writer);
            });
        });
    }

    /// It does nothing if the port logs while this is writing.
    fn with(&self, section: CriticalSection<'_>, work: impl FnOnce(&mut State<PART>)) {
        self.0.borrow(section).try_borrow_mut().map(|mut state| work(&mut state)).ok();
    }

    #[doc(hidden)]
    pub fn acquire(&self) {
        // SAFETY: the section is left below, or by the `release` that goes with this call.
        let (restore, section) = unsafe { (critical_section::acquire(), CriticalSection::new()) };
        let mut is_outermost = false;
        self.with(section, |state| {
            (is_outermost, state.depth) = (state.depth == 0, state.depth.saturating_add(1));
            if is_outermost {
                state.restore = restore;
                state.encoder.start_frame(|bytes| state.output.push(bytes));
            }
        });
        if !is_outermost {
            // SAFETY: it is the section that has just been entered, within that of the outer frame.
            unsafe { critical_section::release(restore) };
        }
    }

    /// # Safety
    ///
    /// The logger has been acquired.
    #[doc(hidden)]
    pub unsafe fn write(&self, bytes: &[u8]) {
        // SAFETY: the outermost frame holds a critical section.
        self.with(unsafe { CriticalSection::new() }, |state| {
            if state.depth == 1 {
                state.encoder.write(bytes, |bytes| state.output.push(bytes));
            }
        });
    }

    /// # Safety
    ///
    /// The logger has been acquired.
    #[doc(hidden)]
    pub unsafe fn release(&self) {
        let mut restore = None;
        // SAFETY: the outermost frame holds a critical section.
        self.with(unsafe { CriticalSection::new() }, |state| {
            state.depth = state.depth.saturating_sub(1);
            if state.depth == 0 {
                state.encoder.end_frame(|bytes| state.output.push(bytes));
                state.output.pass_on(true);
                restore = Some(state.restore);
            }
        });
        // SAFETY: it ends the section that the outermost frame has entered.
        restore.into_iter().for_each(|restore| unsafe { critical_section::release(restore) });
    }
}
