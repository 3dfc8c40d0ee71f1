//! Feeds the services an annex of arbitrary words.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = moc_faults::garbage::feed(input));
