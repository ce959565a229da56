//! `check`, which asks the cache and never writes.

use std::path::PathBuf;

use super::{Fatal, Global, gate::Gate, network::Network};
use crate::{
    config::Config,
    follow,
    lock::Lock,
    mirror::{self, Options},
    report::{Command, Ending, Report},
};

/// Report whether the cache has each image
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mirrorplan check deploy/
  helm template ./chart | mirrorplan check -
  mirrorplan check --allow-missing --format github     A gate for teams that sync on merge
  mirrorplan check --baseline ../main/deploy deploy/   Fail only on what this change adds
  mirrorplan check --deep --upstream                   Every blob, and tags that have moved")]
pub(super) struct CheckArgs {
    /// Ask upstream about cached images too, and about the tags that [[follow]] wants
    #[arg(long)]
    upstream: bool,
    /// Prove that every manifest and blob under each tag is there
    #[arg(long)]
    deep: bool,
    /// Pass an image that the cache lacks if a sync can copy it
    #[arg(long)]
    allow_missing: bool,
    /// Fail on an image that mirrors.lock lacks
    #[arg(long)]
    locked: bool,
    /// The base branch's manifests, or an earlier JSON report; fail only on what it lacks
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    network: Network,
}

impl CheckArgs {
    pub fn run(self, global: &Global) -> Result<Ending, Fatal> {
        self.gate.run(global, |config| self.check(global, config))
    }

    fn check(&self, global: &Global, config: &Config) -> Result<(Report, Options), Fatal> {
        if !self.upstream && !config.follows.is_empty() {
            global.terminal.say("The tags that [[follow]] wants are checked only with --upstream.");
        }
        let lock = Lock::load(&Lock::path(config))?;
        let options = Options { upstream: self.upstream, deep: self.deep, lock, ..Options::default() };
        let mut scan = self.gate.inputs.scan(config)?;
        let baseline =
            self.baseline.as_ref().map(|path| self.gate.baseline(global, path, config)).transpose()?;
        let (mut plan, verdicts) = self.network.run(global, config, async |context| {
            if self.upstream {
                follow::add_newest(context, config, None, &mut scan).await;
            }
            let plan = self.gate.plan(config, scan);
            let verdicts = mirror::check(context, &plan.jobs(), &options).await;
            (plan, verdicts)
        })?;
        if self.locked {
            plan.require_locked(&options.lock);
        }
        let mut report = Report::of_plan(Command::Check, plan, verdicts);
        if self.allow_missing {
            report.defer_mendable();
        }
        if let Some(baseline) = baseline {
            baseline.excuse(&mut report, &options.lock);
        }
        Ok((report, options))
    }
}
