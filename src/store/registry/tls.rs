//! HTTP clients and whom they trust. Each is built on first use, since reading the system's roots
//! takes longer than many a whole run.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use reqwest::{Certificate, Client, ClientBuilder, Identity, redirect};
use url::Url;

use super::{
    origin::{HUB, is_loopback},
    reply::root_cause,
};
use crate::{
    memo::Slots,
    store::{Error, Result},
};

/// Far more than all the streams that a slow target can hold up at once, so that they never
/// starve the other requests on their connection.
const CONNECTION_WINDOW: u32 = 256 << 20;
const STREAM_WINDOW: u32 = 2 << 20;

/// What the config says about one registry's TLS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Trust {
    pub ca_file: Option<PathBuf>,
    /// The files of a client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub skip_verify: bool,
}

/// The same, with what `certs.d` adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Profile {
    authorities: Vec<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
    skip_verify: bool,
}

impl Profile {
    pub fn new(trust: &Trust, host: &str) -> Self {
        let files = certs_d(host);
        let with = |extension: &'static str| {
            files.iter().filter(move |file| file.extension().is_some_and(|other| other == extension)).cloned()
        };
        let pair =
            with("cert").next().map(|certificate| (certificate.clone(), certificate.with_extension("key")));
        Self {
            authorities: trust.ca_file.iter().cloned().chain(with("crt")).collect(),
            identity: trust.identity.clone().or(pair),
            skip_verify: trust.skip_verify,
        }
    }

    /// For other hosts: a client certificate is a credential too.
    pub fn anonymous(&self) -> Self {
        Self { identity: None, ..self.clone() }
    }

    fn apply(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let read = |path: &Path| fs::read(path).map_err(|cause| Error::file("read", path, &cause));
        for path in &self.authorities {
            let certificates = Certificate::from_pem_bundle(&read(path)?).unwrap_or_default();
            if certificates.is_empty() {
                return Err(Error::failed(format_args!(
                    "{} holds no certificate in PEM form",
                    path.display()
                )));
            }
            builder = builder.tls_certs_merge(certificates);
        }
        if let Some((certificate, key)) = &self.identity {
            let pem = [read(certificate)?, read(key)?].join(&b'\n');
            builder = builder.identity(Identity::from_pem(&pem).map_err(|_| {
                let (certificate, key) = (certificate.display(), key.display());
                Error::failed(format_args!(
                    "{certificate} and {key} are not a certificate and its key in PEM form"
                ))
            })?);
        }
        Ok(builder.tls_danger_accept_invalid_certs(self.skip_verify))
    }
}

/// The files in the first `certs.d` that has a folder for the host.
fn certs_d(host: &str) -> Vec<PathBuf> {
    let host = if host == HUB { "docker.io" } else { host };
    let home = env::home_dir().unwrap_or_default();
    let roots = [
        home.join(".config/containers"),
        home.join(".docker"),
        "/etc/containers".into(),
        "/etc/docker".into(),
    ];
    let absolute = roots.iter().filter(|root| root.is_absolute());
    let folder =
        absolute.map(|root| root.join("certs.d").join(host)).find_map(|folder| fs::read_dir(folder).ok());
    let mut files: Vec<_> = folder.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the other provider is a far heavier build"
)]
pub(super) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(super) struct Clients {
    connect_timeout: Duration,
    /// By profile, absent for plain HTTP, and by whether proxies are bypassed.
    built: Slots<(Option<Profile>, bool), OnceLock<Result<Client>>>,
}

impl Clients {
    pub fn new(connect_timeout: Duration) -> Self {
        Self { connect_timeout, built: Slots::default() }
    }

    pub fn get(&self, url: &Url, profile: impl FnOnce() -> Profile) -> Result<Client> {
        // A proxy's loopback is not ours. Go's tools, which users compare with, bypass it too.
        let direct = is_loopback(url);
        let is_tls = |name| env::var(name).is_ok_and(|proxy| proxy.starts_with("https:"));
        let proxy_is_tls = || ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].into_iter().any(is_tls);
        let profile = (url.scheme() == "https" || !direct && proxy_is_tls()).then(profile);
        self.built.get((profile.clone(), direct)).get_or_init(|| self.build(profile.as_ref(), direct)).clone()
    }

    fn build(&self, profile: Option<&Profile>, direct: bool) -> Result<Client> {
        // Fails only if there is a provider already, which then serves as well.
        let _ = provider().install_default();
        let builder = Client::builder()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            // Without pings, retries would all be sent down a connection that has silently died.
            .http2_keep_alive_interval(Duration::from_secs(20))
            .http2_keep_alive_timeout(Duration::from_secs(40));
        let builder = if direct { builder.no_proxy() } else { builder };
        let builder = match profile {
            Some(profile) => profile.apply(builder)?,
            None => builder.tls_certs_only([]),
        };
        builder.build().map_err(|cause| {
            Error::failed(format_args!("cannot set up TLS: {}", root_cause(&cause))).and(
                "install the system's CA certificates, and check `ca-file`, `client-cert` and `client-key`",
            )
        })
    }
}
