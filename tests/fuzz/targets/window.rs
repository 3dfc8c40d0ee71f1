//! Feeds the kernel a window of arbitrary bytes.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| moc_faults::hostile::feed(input));
