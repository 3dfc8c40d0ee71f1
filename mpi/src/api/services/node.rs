//! What the calls of every service start with.

use core::ffi::c_int;

use moc_kernel::{Config, Rank};

use crate::call::outcome;
use crate::comm;
use crate::error::{Class, Error, Result, require};
use crate::port;
use crate::settings::Settings;
use crate::tasks::Turn;

pub type Node = moc_services::Node<Settings, port::Hal>;

pub fn attempt(name: &str, body: impl FnOnce() -> Result) -> c_int {
    let _turn = Turn::take();
    outcome(name, None, body())
}

/// The node, which has an annex only if it is to have one.
pub fn any_node() -> Result<Node> {
    Ok(Node::over(comm::find(comm::WORLD)?.inner()))
}

pub fn node() -> Result<Node> {
    require(
        matches!(Settings::ANNEX, 32..),
        Class::NoMem,
        "services need the setting MOC_MPI_ANNEX",
    )?;
    any_node()
}

pub fn rank(number: c_int) -> Result<Rank> {
    comm::find(comm::WORLD)?.member(number)
}

/// The frame of a call that may interrupt any other, and so uses no table and no error handler.
pub fn from_handler(body: impl FnOnce() -> Result) -> c_int {
    let can_mask = comm::started_kernel().is_some_and(|kernel| port::can_mask(kernel.hal()));
    let done = require(can_mask, Class::Arg, "").and_then(|()| port::as_handler(body));
    done.map_or_else(Error::code, |()| 0)
}
