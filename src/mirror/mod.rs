//! Checking and filling a cache. Knows nothing of manifests' text or of rules.

mod job;

pub use job::Status;
pub(crate) use job::{Job, Verdict};
