//! What each status means for one image, and the command that mends it.

use super::{Command, Outcome, Report};
use crate::mirror::Status;

/// What is wrong, to follow the image's name.
pub(super) fn meaning(status: Status) -> &'static str {
    match status {
        Status::Cached => "is in the cache",
        Status::Copied => "was copied",
        Status::Drifted => "is cached, but its upstream tag has moved",
        Status::Ignored => "is ignored",
        Status::Missing => "is not in the cache",
        Status::NotUpstream => "is neither in the cache nor upstream",
        Status::Incomplete => "is not whole in the cache",
        Status::Unmapped => "has no rule",
        Status::Conflict => "is not the only image that claims its tag",
        Status::Bypass => "names the upstream, so pods would skip the cache",
        Status::Error => "could not be checked or copied",
    }
}

pub(super) fn help(report: &Report, outcome: &Outcome) -> Option<String> {
    let verdict = outcome.verdict.as_ref()?;
    if verdict.help.is_some() {
        return verdict.help.clone();
    }
    let sync = report
        .sync_command
        .as_ref()
        .map_or("`mirrorplan sync` on the same input".to_owned(), |command| format!("`{command}`"));
    let (image, config) = (&outcome.entry.image, &report.config_flag);
    Some(match (verdict.status, outcome.source(), outcome.entry.target()) {
        (Status::Missing | Status::Incomplete, ..)
            if report.command == Command::DryRun && outcome.is_deferred =>
        {
            return None;
        }
        (Status::Missing, Some(source), Some(target)) => {
            format!("run {sync}, or `mirrorplan copy{config} {source} {target}`")
        }
        (Status::Missing | Status::NotUpstream | Status::Incomplete, None, _) => {
            "push it there; no rule gives it a source".to_owned()
        }
        (Status::NotUpstream, ..) => {
            "check the name and the tag; if it is right not to exist yet, list it in `ignore`".to_owned()
        }
        (Status::Incomplete, ..) if report.command == Command::Check => {
            format!("run {sync}, which mends it if upstream has what is lacking")
        }
        (Status::Incomplete, ..) => "use a tag that has what is lacking, or stop requiring it".to_owned(),
        (Status::Drifted, ..) => "`mirrorplan sync --update` follows the upstream tag".to_owned(),
        (Status::Unmapped, ..) => {
            format!(
                "add a [[mirror]] with source = \"{}\" to mirrors.toml, or list it in `ignore`",
                image.repository().registry()
            )
        }
        (Status::Conflict, ..) => {
            format!("give each source its own target; if the lock is right, run {sync}")
        }
        (Status::Bypass, _, Some(target)) => {
            format!("name {target} instead; `mirrorplan rewrite{config} --in-place` can do it")
        }
        _ => return None,
    })
}
