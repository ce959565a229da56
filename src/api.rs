//! The library's three verbs. They do what the commands of the same names do, without a terminal.

use std::{future::pending, path::Path, sync::Arc};

use futures_util::FutureExt;

use crate::{
    config::Config,
    lock::{Lock, LockError},
    mirror::{self, Context, Options},
    plan::Plan,
    reference::Digest,
    report::{Command, Report},
    scan::{Request, Scan, read_all},
    store::{Limits, Stores},
    transfer::{Extras, Observer},
};

/// How thorough a [`check`] is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Ask upstream about cached images too.
    pub upstream: bool,
    /// Prove that every manifest and blob is there.
    pub deep: bool,
}

/// What a [`sync`] does beyond copying what is missing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Write nothing, and report what would be copied.
    pub dry_run: bool,
    /// Replace cached images whose upstream tag has moved.
    pub update: bool,
    /// Mend cached images that have lost a part.
    pub deep: bool,
    /// Leave out signatures, attestations and SBOMs.
    pub no_referrers: bool,
}

struct Unwatched;

impl Observer for Unwatched {
    fn answered(&self, _: usize, _: usize) {}
    fn expect(&self, _: &Digest, _: u64) {}
    fn advance(&self, _: &Digest, _: u64) {}
    fn settle(&self, _: &Digest) {}
}

/// Scans files and folders, or the config's `paths` if none is given. It blocks, and uses all cores.
/// What cannot be read is among the result's diagnostics.
pub fn scan(config: &Config, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Scan {
    let given: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    read_all(
        config,
        &Request { paths: if given.is_empty() { config.paths.clone() } else { given }, ..Request::default() },
    )
}

async fn run(command: Command, config: &Config, plan: Plan, options: Options) -> Result<Report, LockError> {
    let options = Options { lock: Lock::load(&Lock::path(config))?, ..options };
    let stores = Stores::new(config.registries.clone(), Limits::default());
    let (context, jobs) = (Context::new(stores, Arc::new(Unwatched), pending().boxed()), plan.jobs());
    let verdicts = match command {
        Command::Check => mirror::check(&context, &jobs, &options).await,
        _ => mirror::sync(&context, &jobs, &options).await,
    };
    let mut report = Report::of_plan(command, plan, verdicts);
    report.require_documents();
    Ok(report)
}

/// Asks the cache about each image of the plan, and never writes. It needs a Tokio runtime.
///
/// A registry that cannot be asked is an outcome with [`Status::Error`](crate::Status::Error); only a
/// `mirrors.lock` that cannot be read stops the run.
pub async fn check(config: &Config, plan: Plan, options: &CheckOptions) -> Result<Report, LockError> {
    let CheckOptions { upstream, deep } = *options;
    run(Command::Check, config, plan, Options { upstream, deep, ..Options::default() }).await
}

/// Copies what the cache lacks, and fails as [`check`] does. Dropping the future stops it, and every
/// tag at the target still names a whole image.
pub async fn sync(config: &Config, plan: Plan, options: &SyncOptions) -> Result<Report, LockError> {
    let SyncOptions { dry_run, update, deep, no_referrers } = *options;
    let extras = Extras { referrers: !no_referrers, foreign_layers: false };
    let command = if dry_run { Command::DryRun } else { Command::Sync };
    run(command, config, plan, Options { dry_run, update, deep, extras, ..Options::default() }).await
}
