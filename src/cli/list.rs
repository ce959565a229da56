//! `scan` and `plan`, which list and use no network.

use super::{Fatal, Global, inputs::Inputs, output::Output};
use crate::{
    plan::Plan,
    report::{Command, Ending, Format, Report},
};

/// Print each image that the manifests make a cluster pull
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mirrorplan scan deploy/
  mirrorplan scan -v deploy/      Where each image is, and how it was found
  helm template ./chart | mirrorplan scan
  mirrorplan scan cluster.yaml --var KUBERNETES_VERSION=v1.33.4")]
pub(super) struct ScanArgs {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    output: Output,
}

impl ScanArgs {
    pub fn run(mut self, global: &Global) -> Result<Ending, Fatal> {
        let config = self.inputs.configure(global.config()?);
        let mut report = Report::of_scan(&config, self.inputs.scan(&config)?);
        report.left_pipe_unread = self.inputs.leaves_pipe_unread(&config);
        if global.terminal.verbose > 0 && self.output.format == Format::Text {
            self.output.format = Format::Table;
        }
        Ok(self.output.emit(global, &mut report))
    }
}

/// Print each image's source and target, and the rule that chose them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mirrorplan plan deploy/
  mirrorplan plan --kubernetes-version 1.34.1      What an upgrade would need
  mirrorplan plan --strict --format json           Fail if an image has no rule")]
pub(super) struct PlanArgs {
    /// Report images that name the upstream as `bypass`
    #[arg(long)]
    require_rewritten: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    output: Output,
}

impl PlanArgs {
    pub fn run(self, global: &Global) -> Result<Ending, Fatal> {
        let mut config = self.inputs.configure(global.config()?);
        config.require_rewritten = self.require_rewritten.then_some(true).or(config.require_rewritten);
        let plan = Plan::new(&config, self.inputs.scan(&config)?);
        let mut report = Report::of_plan(Command::Plan, plan, Vec::new());
        report.left_pipe_unread = self.inputs.leaves_pipe_unread(&config);
        Ok(self.output.emit(global, &mut report))
    }
}
