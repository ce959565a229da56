//! The built binary, tested from outside: a file for each topic. Needs no network and no other program
//! than a shell.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;
