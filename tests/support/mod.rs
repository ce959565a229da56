//! What the test binaries share. It uses none of the product's code, so a fault there cannot hide itself.

mod image;
mod layout;
mod output;
mod project;

pub use image::{Blob, Image, digest_of, media};
pub use layout::Layout;
pub use output::Output;
pub use project::{Project, Run, Running, wait_until};
