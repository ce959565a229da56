//! The `mirrorplan` program.

fn main() {}
