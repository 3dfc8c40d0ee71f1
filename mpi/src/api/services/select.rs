//! The calls that take ends of several kinds.

use core::ffi::c_int;

use moc_services::raw::{Code, block};

use super::long_call::LongServer;
use super::long_channel::LongReceiver;
use super::service::Service;
use super::stream::Listener;
use crate::call::{attempt, deadline};
use crate::failure::given;
use crate::ffi::Ptr;
use crate::running::kernel;

#[unsafe(no_mangle)]
extern "C" fn moc_select(
    choices: Ptr<Ptr<Service>>,
    count: usize,
    index: Ptr<usize>,
    until: u64,
) -> c_int {
    attempt("moc_select", || {
        let (choices, index) = (given(choices.values(count))?, given(index.cell())?);
        choices.clone().try_for_each(|choice| choice.readiness().map(drop))?;
        let is_ready = |choice: Ptr<Service>| choice.readiness().is_ok_and(|ask| ask(choice));
        let look = || choices.clone().position(is_ready).map(|at| index.set(at)).ok_or(Code::EMPTY);
        Ok(block(kernel()?, &deadline(until), look)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_close(service: Ptr<Service>) -> c_int {
    attempt("moc_close", || {
        (service.end().map(Listener::leave))
            .or_else(|_| service.end().map(LongReceiver::leave))
            .or_else(|_| service.end().map(LongServer::leave))?;
        service.forget()
    })
}
