//! The services of `moc.h`, over `moc-services`.

mod buffer;
mod call;
mod channel;
mod crash;
mod frames;
mod log;
mod long_call;
mod long_channel;
mod node;
mod select;
mod service;
mod stream;
mod supervision;
mod value;
