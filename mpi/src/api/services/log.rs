//! Logs, whose records are any bytes.

use core::ffi::{CStr, c_int};

use moc_services::Ready;
use moc_services::raw::{LONGEST_MESSAGE, LogReader, LogWriter, block};

use super::buffer::{Destination, bytes};
use super::node::from_handler;
use super::service::{End, Kind, Service, declare};
use crate::call::{attempt, deadline};
use crate::failure::Result;
use crate::ffi::Ptr;
use crate::port;
use crate::running::rank;

/// What a lack of room is said of.
const NAME: &CStr = c"log";

impl End for LogWriter {
    const KIND: Kind = Kind::LogWriter;
}

impl End for LogReader {
    const KIND: Kind = Kind::LogReader;
    const IS_READY: Option<fn(&Self) -> bool> = Some(Self::is_ready);
}

#[unsafe(no_mangle)]
extern "C" fn moc_log_writer(service: Ptr<Service>, room: usize) -> c_int {
    declare("moc_log_writer", service, (NAME.into(), 0, 0), |node, _| {
        Ok(LogWriter::declare(node, room)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_log_reader(service: Ptr<Service>) -> c_int {
    declare("moc_log_reader", service, (NAME.into(), 0, 0), |node, _| Ok(LogReader::declare(node)?))
}

fn write(service: Ptr<Service>, record: Ptr<u8>, len: usize) -> Result {
    service.end::<LogWriter>()?.write(bytes(record, len)?, true);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn moc_log_write(service: Ptr<Service>, record: Ptr<u8>, len: usize) -> c_int {
    attempt("moc_log_write", || write(service, record, len))
}

#[unsafe(no_mangle)]
extern "C" fn moc_log_interrupt_write(service: Ptr<Service>, record: Ptr<u8>, len: usize) -> c_int {
    from_handler(|| write(service, record, len))
}

#[unsafe(no_mangle)]
extern "C" fn moc_log_read(
    service: Ptr<Service>,
    record: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    source: Ptr<c_int>,
    dropped: Ptr<u32>,
    until: u64,
) -> c_int {
    attempt("moc_log_read", || {
        let (reader, mut count) = (service.end::<LogReader>()?, 0);
        source.offer(Destination(record, room, len).fill(LONGEST_MESSAGE, |room| {
            block(reader.kernel(), &deadline(until), || reader.take(room, &mut count))
        })?);
        dropped.offer(count);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_print_log(source: c_int, frame: Ptr<u8>, len: usize, dropped: u32) -> c_int {
    attempt("moc_print_log", || port::print_log(rank(source)?, bytes(frame, len)?, dropped))
}
