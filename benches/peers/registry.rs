//! A real `docker-registry` on loopback, filled and verified without the tools that are measured.

use std::{
    collections::BTreeMap,
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, Url};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{
    Result,
    images::{INDEX, Image, MANIFEST, Part, digest},
    measure::{Whose, cpu},
};

pub struct Registry {
    pub address: SocketAddr,
    process: Child,
    client: Client,
    _storage: TempDir,
}

pub fn client() -> Result<Client> {
    #[allow(deprecated, reason = "the client only needs some provider; it speaks plain HTTP")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build()?)
}

async fn on_each<T, F: Future<Output = Result<()>>>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> F,
) -> Result<()> {
    stream::iter(items).map(work).buffer_unordered(8).try_collect().await
}

/// Each blob and child manifest once for each repository.
fn distinct<'a>(
    images: &'a [Image],
    parts: fn(&'a Image) -> &'a [Part],
) -> impl Iterator<Item = (&'a str, &'a Part)> {
    let all = images
        .iter()
        .flat_map(|image| parts(image).iter().map(|part| ((image.repository.as_str(), &part.digest), part)));
    all.collect::<BTreeMap<_, _>>().into_iter().map(|((repository, _), part)| (repository, part))
}

impl Registry {
    pub fn start() -> Result<Self> {
        let (storage, address) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let config = serde_json::json!({
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": storage.path()}},
            "http": {"addr": address.to_string(), "secret": "benchmark"},
        });
        let file = storage.path().join("config.yml");
        fs::write(&file, format!("{config:#}"))?;
        let mut command = Command::new("docker-registry");
        let process = command.arg("serve").arg(file).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = process.map_err(|cause| format!("cannot run docker-registry: {cause}"))?;
        let registry = Self { address, process, client: client()?, _storage: storage };
        for _ in 0..1000 {
            if TcpStream::connect(address).is_ok() {
                return Ok(registry);
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err("docker-registry did not start".into())
    }

    pub fn cpu(&self) -> Option<Duration> {
        cpu(Whose::Process(self.process.id()))
    }

    fn url(&self, repository: &str, path: &str) -> String {
        format!("http://{}/v2/{repository}/{path}", self.address)
    }

    pub async fn fill(&self, images: &[Image]) -> Result<()> {
        on_each(distinct(images, |image| &image.blobs), |(repository, blob)| self.put_blob(repository, blob))
            .await?;
        let children = distinct(images, |image| &image.children);
        on_each(children, |(repository, child)| self.put_manifest(repository, &child.digest, child)).await?;
        // Two writes of one manifest to one repository can trip over each other in the server's files.
        let repositories = images.chunk_by(|a, b| a.repository == b.repository);
        on_each(repositories, async |images| {
            for image in images {
                self.put_manifest(&image.repository, &image.tag, &image.index).await?;
            }
            Ok(())
        })
        .await
    }

    async fn put_blob(&self, repository: &str, blob: &Part) -> Result<()> {
        let opened =
            self.client.post(self.url(repository, "blobs/uploads/")).send().await?.error_for_status()?;
        let mut url =
            Url::parse(opened.headers().get("location").ok_or("an upload has no Location")?.to_str()?)?;
        url.query_pairs_mut().append_pair("digest", &blob.digest);
        self.client.put(url).body(blob.bytes.clone()).send().await?.error_for_status()?;
        Ok(())
    }

    async fn put_manifest(&self, repository: &str, name: &str, manifest: &Part) -> Result<()> {
        let request = self.client.put(self.url(repository, &format!("manifests/{name}")));
        request
            .header("content-type", manifest.media_type)
            .body(manifest.bytes.clone())
            .send()
            .await?
            .error_for_status()?;
        Ok(())
    }

    /// Reads back and hashes every tag, manifest and blob.
    pub async fn verify(&self, images: &[Image]) -> Result<()> {
        let tags = images
            .iter()
            .map(|image| (image.repository.as_str(), format!("manifests/{}", image.tag), &image.index));
        let children = distinct(images, |image| &image.children)
            .map(|(at, part)| (at, format!("manifests/{}", part.digest), part));
        let blobs = distinct(images, |image| &image.blobs)
            .map(|(at, part)| (at, format!("blobs/{}", part.digest), part));
        on_each(tags.chain(children).chain(blobs), async |(repository, path, part)| {
            let request =
                self.client.get(self.url(repository, &path)).header("accept", format!("{INDEX}, {MANIFEST}"));
            let (mut reply, mut hasher) = (request.send().await?.error_for_status()?, Sha256::new());
            while let Some(chunk) = reply.chunk().await? {
                hasher.update(chunk);
            }
            if digest(hasher) == part.digest {
                Ok(())
            } else {
                Err(format!("{repository}/{path} differs from its source").into())
            }
        })
        .await
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
