//! Finding and decoding the files of a run. Knows nothing of YAML.

mod source;

pub(crate) use source::Source;
