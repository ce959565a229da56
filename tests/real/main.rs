//! mirrorplan beside real servers and clients: `cargo test --test real`.
//!
//! A missing tool fails its tests. `.ci/run` installs them all. Everything runs on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[allow(dead_code, unused_imports, reason = "the other test binary uses the rest")]
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, unused_imports)]
mod tools;

mod stand_in;
