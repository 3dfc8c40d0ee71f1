//! The switch between the scheduler and a core.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use corosensei::Yielder;

use crate::machine::Machine;

type Handler = RefCell<Option<Rc<dyn Fn()>>>;

/// What the scheduler and the cores both use.
pub(crate) struct Shared {
    pub machine: RefCell<Machine>,
    pub handlers: Vec<Handler>,
    pub running: Cell<usize>,
    pub yielders: Vec<Cell<*const Yielder<(), ()>>>,
    /// The scheduler's own code, since a loaded program may have other coroutines.
    pub suspend: fn(&Yielder<(), ()>),
}

impl Shared {
    /// Goes back to the scheduler.
    pub fn suspend(&self, rank: usize) {
        assert!(self.running.get() == rank, "a rank used the core of another");
        // SAFETY: the coroutine of `rank` is the one running, and set its yielder as it began.
        (self.suspend)(unsafe { &*self.yielders[rank].get() })
    }

    pub fn interrupt(&self, rank: usize) {
        let handler = self.handlers[rank].borrow().clone();
        if let Some(handler) = handler {
            handler();
        }
    }
}
