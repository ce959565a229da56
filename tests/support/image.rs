//! Images built in memory. The same arguments always give the same bytes.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

pub mod media {
    pub const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
    pub const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
    pub const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
    pub const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
    pub const SCHEMA_1: &str = "application/vnd.docker.distribution.manifest.v1+prettyjws";
    pub const OCI_LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
    pub const DOCKER_LAYER: &str = "application/vnd.docker.image.rootfs.diff.tar";
    pub const DOCKER_FOREIGN_LAYER: &str = "application/vnd.docker.image.rootfs.foreign.diff.tar.gzip";
    pub const OCI_FOREIGN_LAYER: &str = "application/vnd.oci.image.layer.nondistributable.v1.tar";
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(&Sha256::digest(bytes)))
}

/// The digest of `bytes` by the algorithm that `other` uses.
pub(super) fn digest_like(other: &str, bytes: &[u8]) -> String {
    if other.starts_with("sha512:") {
        format!("sha512:{}", hex(&Sha512::digest(bytes)))
    } else {
        digest_of(bytes)
    }
}

pub(super) fn is_foreign(media_type: &str) -> bool {
    media_type.contains(".foreign.") || media_type.contains(".nondistributable.")
}

#[derive(Clone, Debug)]
pub struct Blob {
    pub media_type: String,
    pub digest: String,
    pub bytes: Bytes,
    pub urls: Vec<String>,
}

impl Blob {
    pub fn new(media_type: &str, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { media_type: media_type.to_owned(), digest: digest_of(&bytes), bytes, urls: Vec::new() }
    }

    /// A tar archive of `size` bytes, rounded up to whole blocks, that holds one file of noise.
    pub fn layer(seed: &str, size: usize) -> Self {
        const BLOCK: usize = 512;
        let mut tar = vec![0; size.next_multiple_of(BLOCK).max(4 * BLOCK)];
        let length = tar.len() - 3 * BLOCK;
        let hash = Sha256::digest(seed);
        let (name, octal_length) = (hex(&hash[..8]), format!("{length:011o}"));
        let mut put = |at: usize, text: &str| tar[at..at + text.len()].copy_from_slice(text.as_bytes());
        put(0, &name);
        put(100, "0000644\x000000000\x000000000");
        put(124, &octal_length);
        put(136, "00000000000\x00        0");
        put(257, "ustar\x0000");
        let sum: u32 = tar[..BLOCK].iter().copied().map(u32::from).sum();
        tar[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        // A short run of noise is repeated, since unoptimised code makes it slowly. Its length is a
        // prime, so bytes that arrive at the wrong offset still change the digest.
        let mut noise = [0; 4099];
        fastrand::Rng::with_seed(u64::from_le_bytes(hash[..8].try_into().unwrap())).fill(&mut noise);
        for part in tar[BLOCK..BLOCK + length].chunks_mut(noise.len()) {
            part.copy_from_slice(&noise[..part.len()]);
        }
        Self::new(media::OCI_LAYER, tar)
    }

    pub fn typed(self, media_type: &str) -> Self {
        Self { media_type: media_type.to_owned(), ..self }
    }

    pub fn at_url(self, url: &str) -> Self {
        Self { urls: vec![url.to_owned()], ..self }
    }

    pub fn by_sha512(self) -> Self {
        Self { digest: digest_like("sha512:", &self.bytes), ..self }
    }

    fn descriptor(&self) -> Value {
        let mut descriptor = descriptor(&self.media_type, &self.digest, &self.bytes);
        if !self.urls.is_empty() {
            descriptor["urls"] = json!(self.urls);
        }
        descriptor
    }
}

fn descriptor(media_type: &str, digest: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
}

/// `os/architecture[/variant]`
fn platform_object(platform: &str) -> Value {
    ["os", "architecture", "variant"].into_iter().zip(platform.split('/')).collect()
}

/// A manifest or an index, with all that is under it.
#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: String,
    pub digest: String,
    pub bytes: Bytes,
    /// The config, then the layers.
    pub blobs: Vec<Blob>,
    pub children: Vec<Image>,
    platform: Option<String>,
}

impl Image {
    /// A small OCI image for linux/amd64 with one layer.
    pub fn new(seed: &str) -> Self {
        Self::for_platform(seed, "linux/amd64")
    }

    pub fn for_platform(seed: &str, platform: &str) -> Self {
        Self::of_layers(platform, [Blob::layer(&format!("{seed} {platform}"), 2048)])
    }

    /// An OCI index of linux/amd64 and linux/arm64.
    pub fn multi_platform(seed: &str) -> Self {
        Self::index(["linux/amd64", "linux/arm64"].map(|platform| Self::for_platform(seed, platform)))
    }

    pub fn of_layers(platform: &str, layers: impl IntoIterator<Item = Blob>) -> Self {
        let layers: Vec<_> = layers.into_iter().collect();
        let mut config = platform_object(platform);
        let digests: Vec<_> = layers.iter().map(|layer| &layer.digest).collect();
        config["rootfs"] = json!({"type": "layers", "diff_ids": digests});
        let config = Blob::new("application/vnd.oci.image.config.v1+json", config.to_string());
        Self { platform: Some(platform.to_owned()), ..Self::manifest(media::OCI_MANIFEST, config, layers) }
    }

    /// Something that is no container image, with the empty config.
    pub fn artifact(artifact_type: &str, content: &str) -> Self {
        let config = Blob::new("application/vnd.oci.empty.v1+json", "{}");
        Self::manifest(media::OCI_MANIFEST, config, vec![Blob::new(artifact_type, content.to_owned())])
            .edited(|manifest| manifest["artifactType"] = json!(artifact_type))
    }

    pub fn manifest(media_type: &str, config: Blob, layers: Vec<Blob>) -> Self {
        let descriptors: Vec<_> = layers.iter().map(Blob::descriptor).collect();
        let document = json!({"config": config.descriptor(), "layers": descriptors});
        Self { blobs: [vec![config], layers].concat(), ..Self::document(media_type, document) }
    }

    pub fn index(children: impl IntoIterator<Item = Self>) -> Self {
        Self::list(media::OCI_INDEX, children.into_iter().collect())
    }

    fn list(media_type: &str, children: Vec<Self>) -> Self {
        let descriptors: Vec<_> = children.iter().map(Self::descriptor).collect();
        Self { children, ..Self::document(media_type, json!({"manifests": descriptors})) }
    }

    fn document(media_type: &str, mut document: Value) -> Self {
        document["schemaVersion"] = json!(2);
        document["mediaType"] = json!(media_type);
        Self::raw(media_type, encode(&document))
    }

    /// These very bytes, with nothing under them.
    pub fn raw(media_type: &str, bytes: impl Into<Bytes>) -> Self {
        let Blob { media_type, digest, bytes, .. } = Blob::new(media_type, bytes);
        Self { media_type, digest, bytes, blobs: Vec::new(), children: Vec::new(), platform: None }
    }

    /// The same content under Docker's media types.
    pub fn in_docker_format(self) -> Self {
        let Some((config, layers)) = self.blobs.split_first() else {
            let children = self.children.into_iter().map(Self::in_docker_format).collect();
            return Self::list(media::DOCKER_LIST, children);
        };
        let config = config.clone().typed("application/vnd.docker.container.image.v1+json");
        let layers = layers.iter().cloned().map(|layer| {
            let foreign = is_foreign(&layer.media_type);
            layer.typed(if foreign { media::DOCKER_FOREIGN_LAYER } else { media::DOCKER_LAYER })
        });
        Self { platform: self.platform, ..Self::manifest(media::DOCKER_MANIFEST, config, layers.collect()) }
    }

    pub fn edited(self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut document = self.json();
        edit(&mut document);
        let bytes = encode(&document);
        Self { digest: digest_of(&bytes), bytes, ..self }
    }

    pub fn referring_to(self, subject: &Self) -> Self {
        self.edited(|it| it["subject"] = descriptor(&subject.media_type, &subject.digest, &subject.bytes))
    }

    /// A referrer of this image.
    pub fn signature(&self, seed: &str) -> Self {
        Self::artifact("application/vnd.example.signature", &format!("{seed} {}", self.digest))
            .referring_to(self)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }

    pub fn descriptor(&self) -> Value {
        let mut descriptor = descriptor(&self.media_type, &self.digest, &self.bytes);
        if let Some(platform) = &self.platform {
            descriptor["platform"] = platform_object(platform);
        }
        descriptor
    }

    /// `sha256-<hex>`: the tag for its referrers, and the start of cosign's tags.
    pub fn digest_tag(&self) -> String {
        self.digest.replace(':', "-")
    }

    /// The last layer of the first platform.
    pub fn layer(&self) -> &Blob {
        self.blobs.last().unwrap_or_else(|| self.children[0].layer())
    }

    /// Every manifest, children before their parent.
    pub fn manifests(&self) -> Vec<&Self> {
        self.children.iter().flat_map(Self::manifests).chain([self]).collect()
    }

    /// Every blob that a registry holds for it, which foreign layers are not.
    pub fn all_blobs(&self) -> Vec<&Blob> {
        let blobs = self.manifests().into_iter().flat_map(|manifest| &manifest.blobs);
        blobs.filter(|blob| !is_foreign(&blob.media_type)).collect()
    }

    /// The bytes of every distinct blob and manifest, by digest.
    pub fn parts(&self) -> BTreeMap<&str, &Bytes> {
        let manifests = self.manifests().into_iter().map(|it| (it.digest.as_str(), &it.bytes));
        manifests.chain(self.all_blobs().into_iter().map(|it| (it.digest.as_str(), &it.bytes))).collect()
    }

    pub fn size(&self) -> usize {
        self.parts().values().map(|bytes| bytes.len()).sum()
    }
}

/// No encoder ends a document like this, so a copy that encodes it anew changes the digest.
fn encode(document: &Value) -> Bytes {
    format!("{document:#} \n").into()
}
