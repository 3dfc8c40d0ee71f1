//! Collectives. The schedules are the kernel's; this gives them MPI's buffers, operations and forms.

pub mod arithmetic;
mod form;
mod inter;
mod operation;
mod pairwise;
mod reduction;

pub use self::form::{Collective, Form, Later, Outcome, Until};
pub use self::inter::{Delivery, across, connect};
pub use self::operation::{Callback, Function, Operation, Operator};
pub use self::pairwise::{Pairwise, Part};
pub use self::reduction::{Operands, Reduce, Scheme};
