//! Core 1's image.
#![no_std]
#![no_main]

#[path = "../tasks.rs"]
mod tasks;
