//! Finds every image that Kubernetes manifests make a cluster pull, proves that a cache registry
//! has it, and copies what it lacks.
#![allow(dead_code, unused_imports)]

mod config;
mod diagnostic;
mod follow;
mod input;
mod lock;
mod memo;
mod mirror;
mod oci;
mod platform;
mod reference;
mod save;
mod store;
mod transfer;
mod version;
pub use reference::{Reference, ReferenceError};
mod cli;
mod plan;
mod registry_move;
mod report;
mod scan;
mod yaml;
pub use cli::main;
