//! What the calls of every service start with.

use core::ffi::c_int;

use moc_kernel::Config;

use crate::error::Class;
use crate::failure::{Result, ensure};
use crate::port;
use crate::running;
use crate::settings::Settings;

pub type Node = moc_services::Node<Settings, port::Hal>;

/// The node, which has an annex only if it is to have one.
pub fn any_node() -> Result<Node> {
    Ok(Node::over(running::all()?))
}

pub fn node() -> Result<Node> {
    ensure(
        matches!(Settings::ANNEX, 32..),
        &(Class::NoMem, "services need the setting MOC_MPI_ANNEX"),
    )?;
    any_node()
}

/// The frame of a call that may interrupt any other, and so uses no table and no error handler.
pub fn from_handler(body: impl FnOnce() -> Result) -> c_int {
    let can_mask = running::started_kernel().is_some_and(|kernel| port::can_mask(kernel.hal()));
    let done = ensure(can_mask, &(Class::Arg, "")).and_then(|()| port::as_handler(body));
    done.map_or_else(|failure| failure.judge().0, |()| 0)
}
