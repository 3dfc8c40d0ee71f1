//! What `cargo moc` is made of. MOC's own tests and benchmarks build on it too.
//!
//! ```
//! let pico = cargo_moc::board::find("rp2040")?;
//! assert_eq!(pico.triple(), Some("thumbv6m-none-eabi"));
//! # anyhow::Ok(())
//! ```
//!
//! This library is internal to MOC, and may change in any release.
#![allow(missing_docs)]

pub mod board;
pub mod cache;
pub mod cargo;
pub mod cleanup;
mod columns;
pub mod command;
mod end;
pub mod ending;
mod environment;
mod header;
pub mod machine;
#[allow(unsafe_code)]
pub mod os;
pub mod output;
pub mod picture;
pub mod program;
pub mod run;
pub mod setup;
pub mod sources;
pub mod stats;
mod timeline;
pub mod toolchain;
pub mod voice;
