//! The released kernel, and the released conformance checks built against it and against the
//! current one. That they build at all shows that a program written for the release still does.
#![no_std]
#![allow(warnings, unsafe_code, missing_docs, clippy::undocumented_unsafe_blocks)]

include!(concat!(env!("OUT_DIR"), "/modules.rs"));
