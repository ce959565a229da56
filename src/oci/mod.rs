//! Manifests, kept as the bytes that they came as, with a parsed view beside them.
//!
//! The module does no I/O and never re-encodes a manifest.

mod descriptor;
mod manifest;
mod tags;

pub(crate) use descriptor::{Descriptor, ImagePlatform};
pub(crate) use manifest::{Manifest, ManifestError};
pub(crate) use tags::{cosign_tags, is_attachment_tag, keeper_tag, referrers_tag};

pub(crate) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

pub(crate) const MANIFEST_TYPES: [&str; 4] = [OCI_INDEX, OCI_MANIFEST, DOCKER_LIST, DOCKER_MANIFEST];

/// Distribution and containers/image stop here too.
pub(crate) const MAX_MANIFEST: usize = 4 << 20;

/// How deep indexes may nest, and referrers refer to referrers.
pub(crate) const MAX_DEPTH: usize = 8;

/// Go writes an empty list or map as `null`.
pub(crate) fn or_empty<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    <Option<T> as serde::Deserialize>::deserialize(from).map(Option::unwrap_or_default)
}
