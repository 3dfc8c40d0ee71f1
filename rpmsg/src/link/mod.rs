//! An RPMsg link and its endpoints. All of its state is used with interrupts masked.

mod inbox;
mod loans;
mod names;
mod slot;
mod state;
mod traffic;

pub(crate) use self::loans::Loan;
pub use self::state::{Device, Host, Link};
