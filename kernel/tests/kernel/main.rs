//! The kernel through its public interface, with several ranks in one thread, so that runs repeat.
#![allow(unsafe_code)]

mod blocking;
mod engines;
mod fairness;
mod growth;
mod interrupts;
mod layers;
mod limits;
mod matching;
mod mismatch;
mod outcomes;
mod reducing;
mod rig;
mod rounds;
mod safety;
mod stalls;
mod tasks;
mod waking;
