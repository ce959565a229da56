//! What all the registries of one run share: limits, connections, credentials and throttles.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use super::{
    Origin, Registry,
    credentials::Keychain,
    secret::Secrets,
    session::Session,
    throttle::Throttle,
    tls::{Clients, Trust},
};
use crate::{config, memo::Slots};

/// Wide enough to hide a distant registry's latency. One that minds says so, and gets less.
const CONCURRENCY: usize = 48;

/// How long to wait for a registry, and how hard to press it.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub connect_timeout: Duration,
    /// The longest that a request may go without a byte in either direction.
    pub idle_timeout: Duration,
    pub retries: u32,
    /// The first back-off; each later one is twice the one before.
    pub retry_delay: Duration,
    /// The most requests at a time for each host.
    pub concurrency: Option<NonZeroUsize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(15),
            idle_timeout: Duration::from_secs(60),
            retries: 5,
            retry_delay: Duration::from_millis(500),
            concurrency: None,
        }
    }
}

pub(super) struct Shared {
    pub limits: Limits,
    pub clients: Clients,
    pub keychain: Keychain,
    pub secrets: Secrets,
}

pub(in crate::store) struct Network {
    shared: Arc<Shared>,
    registries: Slots<(Origin, Trust), Registry>,
    throttles: Slots<String, Throttle>,
}

impl Network {
    pub fn new(limits: Limits) -> Self {
        let clients = Clients::new(limits.connect_timeout);
        let shared = Shared { limits, clients, keychain: Keychain::default(), secrets: Secrets::default() };
        Self { shared: Arc::new(shared), registries: Slots::default(), throttles: Slots::default() }
    }

    pub fn limits(&self) -> &Limits {
        &self.shared.limits
    }

    /// `settings` are those of the name and then those of the host that it is reached at.
    pub fn registry(&self, origin: &Origin, settings: [Option<&config::Registry>; 2]) -> Arc<Registry> {
        let settings = || settings.into_iter().flatten();
        let trust = Trust {
            ca_file: settings().find_map(|settings| settings.ca_file.clone()),
            identity: settings().find_map(|settings| settings.client_certificate.clone()),
            skip_verify: settings().any(|settings| settings.insecure_skip_verify),
        };
        let asked = settings().filter_map(|settings| settings.concurrency).chain(self.limits().concurrency);
        let asked = asked.min().map(NonZeroUsize::get);
        let throttle =
            self.throttles.get_or(origin.host().to_owned(), || Throttle::new(asked.unwrap_or(CONCURRENCY)));
        // Several names may lead to one host, and the most careful of them decides.
        asked.into_iter().for_each(|most| throttle.cap(most));
        self.registries.get_or((origin.clone(), trust.clone()), || {
            Registry::new(Session::new(origin.clone(), trust, throttle, Arc::clone(&self.shared)))
        })
    }
}
