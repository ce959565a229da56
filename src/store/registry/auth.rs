//! Who we are to one registry: its credential, tried once before it is used widely, and the
//! tokens got with it, each fetched once however many tasks wait for it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use reqwest::{Method, StatusCode};
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{
    credentials::{Credential, Proof},
    http::{Authorization, Http, Request},
    origin::HUB,
    throttle::Permit,
    token::Challenge,
};
use crate::{
    memo::Slots,
    store::{Error, Kind, Result},
};

const HELPER_TIMEOUT: Duration = Duration::from_secs(30);
const RENEW_EARLY: Duration = Duration::from_secs(10);

/// An `Authorization` header, and what is known of it.
pub(super) struct Pass {
    pub authorization: Option<Authorization>,
    /// Where its credential came from; absent if it is anonymous.
    source: Option<String>,
    expires: Option<Instant>,
    accepted: AtomicBool,
    spent: AtomicBool,
}

impl Pass {
    pub fn accept(&self) {
        self.accepted.store(true, Relaxed);
    }

    /// One that worked and now does not has expired, whatever it claimed.
    pub fn was_accepted(&self) -> bool {
        self.accepted.load(Relaxed)
    }

    pub fn spend(&self) {
        self.spent.store(true, Relaxed);
    }

    fn is_good(&self) -> bool {
        !self.spent.load(Relaxed) && self.expires.is_none_or(|expires| Instant::now() < expires)
    }

    pub fn explain(&self, denial: Error, host: &str) -> Error {
        explain(denial, host, self.source.as_deref())
    }
}

fn explain(denial: Error, host: &str, source: Option<&str>) -> Error {
    match source {
        Some(source) => denial.and(format_args!("the credential for {host} came from {source}")),
        None => {
            let login = if host == HUB { "docker.io" } else { host };
            denial.and(format_args!("no credential for {host} was found (`docker login {login}` adds one)"))
        }
    }
}

/// What is needed to ask for a pass.
pub(super) struct Asking<'a> {
    pub http: &'a Http,
    pub base: &'a Url,
    pub challenge: &'a Challenge,
    pub scopes: &'a [String],
    pub permit: &'a Permit,
}

#[derive(Default)]
enum Standing {
    #[default]
    Unread,
    /// Not yet seen to work. Those who need it take turns, so that a wrong password is not sent
    /// often enough to lock its account.
    Untried(Credential),
    Working(Option<Credential>),
    Refused(Error),
}

/// The outcome of the last fetch of a pass, and when it ended.
type Fetched = (Result<Arc<Pass>>, Instant);

#[derive(Default)]
pub(super) struct Auth {
    /// By namespace, since Podman's keys may have a path.
    logins: Slots<String, Mutex<Standing>>,
    /// By list of scopes.
    passes: Slots<Vec<String>, Mutex<Option<Fetched>>>,
}

impl Auth {
    pub async fn pass(&self, repo: &str, asking: &Asking<'_>) -> Result<Arc<Pass>> {
        let namespace = asking.http.shared.keychain.namespace(&asking.http.host, repo);
        let key = match asking.challenge {
            Challenge::Basic => vec![namespace.to_owned()],
            Challenge::Bearer(_) => asking.scopes.to_vec(),
        };
        let (slot, began) = (self.passes.get(key), Instant::now());
        let mut slot = slot.lock().await;
        match &*slot {
            Some((Ok(pass), fetched)) if pass.is_good() || *fetched > began && !pass.spent.load(Relaxed) => {
                return Ok(Arc::clone(pass));
            }
            Some((Err(error), fetched)) if *fetched > began || !error.is_transient() => {
                return Err(error.clone());
            }
            _ => {}
        }
        let outcome = Box::pin(self.fetch(namespace, asking)).await.map(Arc::new);
        *slot = Some((outcome.clone(), Instant::now()));
        outcome
    }

    async fn fetch(&self, namespace: &str, asking: &Asking<'_>) -> Result<Pass> {
        let login = self.logins.get(namespace.to_owned());
        let mut standing = login.lock().await;
        if let Standing::Working(credential) = &*standing {
            let credential = credential.clone();
            drop(standing);
            let outcome = asking.pass(credential.as_ref(), asking.scopes).await;
            if credential.is_none() || !is_unauthorized(&outcome) {
                return outcome;
            }
            // Helpers hand out passwords that expire, so this one is looked up anew.
            standing = login.lock().await;
            if matches!(&*standing, Standing::Working(current) if *current == credential) {
                *standing = Standing::Unread;
            }
        }
        if let Standing::Unread = &*standing {
            *standing = asking.look_up(namespace).await;
        }
        let credential = match &*standing {
            Standing::Refused(error) => return Err(error.clone()),
            Standing::Untried(credential) => credential.clone(),
            Standing::Working(Some(credential)) => return asking.pass(Some(credential), asking.scopes).await,
            Standing::Working(None) | Standing::Unread => {
                drop(standing);
                return asking.pass(None, asking.scopes).await;
            }
        };
        let outcome = asking.pass(Some(&credential), asking.scopes).await;
        // GHCR also answers 401 for one repository, so the credential is tried by itself, as `docker login` does.
        let is_wrong = is_unauthorized(&outcome)
            && (*asking.challenge == Challenge::Basic
                || is_unauthorized(&asking.pass(Some(&credential), &[]).await));
        match outcome {
            Err(error) if is_wrong => {
                let error = error.and("it was refused, so sign in again").of_kind(Kind::BadCredential);
                *standing = Standing::Refused(error.clone());
                Err(error)
            }
            Err(error) if error.is_transient() => Err(error),
            outcome => {
                *standing = Standing::Working(Some(credential));
                outcome
            }
        }
    }
}

fn is_unauthorized(outcome: &Result<Pass>) -> bool {
    outcome.as_ref().is_err_and(|error| error.status == Some(401))
}

impl Asking<'_> {
    async fn look_up(&self, namespace: &str) -> Standing {
        let Http { shared, host, .. } = self.http;
        match shared.keychain.find(host, namespace, HELPER_TIMEOUT.min(shared.limits.idle_timeout)).await {
            Ok(Some(credential)) => {
                tracing::debug!("the credential for {host} comes from {}", credential.source);
                credential.proof.secrets().into_iter().for_each(|secret| shared.secrets.remember(secret));
                Standing::Untried(credential)
            }
            Ok(None) => Standing::Working(None),
            // Going on anonymously could make a private image look absent.
            Err(error) => Standing::Refused(error),
        }
    }

    async fn pass(&self, credential: Option<&Credential>, scopes: &[String]) -> Result<Pass> {
        let (proof, source) =
            credential.map(|credential| (&credential.proof, credential.source.clone())).unzip();
        let outcome = match self.challenge {
            Challenge::Basic => self.basic(proof).await.map(|authorization| (authorization, None)),
            Challenge::Bearer(service) => {
                let began = Instant::now();
                let token = service.token(self.http, proof, scopes, self.permit).await;
                token.map(|(token, life)| {
                    (Some(Authorization::Bearer(token)), Some(began + life - RENEW_EARLY.min(life / 4)))
                })
            }
        };
        match outcome {
            Ok((authorization, expires)) => {
                Ok(Pass { authorization, source, expires, accepted: false.into(), spent: false.into() })
            }
            Err(error) if error.kind == Kind::Denied => {
                Err(explain(error, &self.http.host, source.as_deref()))
            }
            Err(error) => Err(error),
        }
    }

    async fn basic(&self, proof: Option<&Proof>) -> Result<Option<Authorization>> {
        let authorization = match proof {
            Some(Proof::Password { basic, .. }) => Authorization::Basic(basic.clone()),
            Some(Proof::RegistryToken(token)) => Authorization::Bearer(token.clone()),
            Some(Proof::IdentityToken(_)) | None => return Ok(None),
        };
        let probe = Request::new(Method::GET, self.base.clone());
        let reply = self.http.send(&probe, self.base, Some(&authorization)).await?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            return Err(reply.error().await);
        }
        reply.discard().await;
        Ok(Some(authorization))
    }
}
