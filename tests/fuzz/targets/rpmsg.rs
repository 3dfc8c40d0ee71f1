//! Feeds both roles of RPMsg, and ICMsg, shared memory of arbitrary words.
#![no_main]

#[path = "../../../rpmsg/tests/rpmsg/hostile.rs"]
mod hostile;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../../../rpmsg/tests/rpmsg/rig.rs"]
mod rig;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hostile::feed(input);
});
