//! A source and a target registry, and each tool's best way to work between them.

use std::{fs, net::SocketAddr, process::Command};

use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    Result,
    images::Image,
    measure::{MIRRORPLAN, Sample, together},
    proxy::Proxy,
    registry::Registry,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Mirrorplan,
    /// The peers do not look for referrers, so this has a line of its own.
    WithReferrers,
    Crane,
    Skopeo,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mirrorplan => "mirrorplan",
            Self::WithReferrers => "mirrorplan, with referrers",
            Self::Crane => "crane",
            Self::Skopeo => "skopeo",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Sync,
    Check,
}

/// A registry, and the proxy in front of it if it is to be far away.
pub struct Host {
    pub registry: Registry,
    proxy: Option<Proxy>,
}

impl Host {
    pub fn start(runtime: &Runtime, is_far: bool, images: &[Image]) -> Result<Self> {
        let registry = Registry::start()?;
        runtime.block_on(registry.fill(images))?;
        let proxy = is_far.then(|| runtime.block_on(Proxy::start(registry.address))).transpose()?;
        Ok(Self { registry, proxy })
    }

    fn address(&self) -> SocketAddr {
        self.proxy.as_ref().map_or(self.registry.address, |proxy| proxy.address)
    }
}

pub struct Site<'a> {
    pub source: &'a Host,
    pub target: &'a Host,
}

impl Site<'_> {
    pub fn measure(&self, tool: Tool, work: Work, images: &[Image]) -> Result<Sample> {
        let home = TempDir::new()?;
        let mut commands = match tool {
            Tool::Mirrorplan | Tool::WithReferrers => vec![self.mirrorplan(tool, work, images, &home)?],
            Tool::Crane | Tool::Skopeo => images.iter().map(|image| self.peer(tool, work, image)).collect(),
        };
        for command in &mut commands {
            command.current_dir(&home).env("HOME", home.path()).env("XDG_DATA_HOME", home.path());
        }
        let registry_cpu = || Some(self.source.registry.cpu()? + self.target.registry.cpu()?);
        let before = registry_cpu();
        let mut sample = together(commands)?;
        sample.registry_cpu = registry_cpu().zip(before).map(|(after, before)| after - before);
        let proxies = self.source.proxy.as_ref().zip(self.target.proxy.as_ref());
        Ok(Sample {
            traffic: proxies.map(|(source, target)| [source.take_traffic(), target.take_traffic()]),
            ..sample
        })
    }

    fn mirrorplan(&self, tool: Tool, work: Work, images: &[Image], home: &TempDir) -> Result<Command> {
        let (source, target) = (self.source.address(), self.target.address());
        let config = format!(
            "mirror = [{{ source = 'upstream.test', target = 'cache.test' }}]\n\
             registry.'upstream.test'.endpoint = 'http://{source}'\n\
             registry.'cache.test'.endpoint = 'http://{target}'\n"
        );
        let pod = |image: &Image| {
            let name = image.name();
            format!(
                "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: app}}\nspec:\n  containers:\n  - image: upstream.test/{name}\n"
            )
        };
        fs::write(home.path().join("mirrors.toml"), config)?;
        fs::write(home.path().join("pods.yaml"), images.iter().map(pod).collect::<String>())?;
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit -n 1024 && exec "$@""#, "sh", MIRRORPLAN]);
        command.args(match (work, tool) {
            (Work::Check, _) => ["check"].as_slice(),
            (Work::Sync, Tool::WithReferrers) => &["sync"],
            (Work::Sync, _) => &["sync", "--no-referrers"],
        });
        command.arg("pods.yaml");
        Ok(command)
    }

    fn peer(&self, tool: Tool, work: Work, image: &Image) -> Command {
        let scheme = if tool == Tool::Skopeo { "docker://" } else { "" };
        let [source, target] =
            [self.source, self.target].map(|host| format!("{scheme}{}/{}", host.address(), image.name()));
        let mut command = Command::new(tool.name());
        match (tool, work) {
            (Tool::Skopeo, Work::Sync) => command
                .args(["--insecure-policy", "copy", "--quiet", "--all", "--preserve-digests"])
                .args(["--src-tls-verify=false", "--dest-tls-verify=false", &source, &target]),
            (Tool::Skopeo, Work::Check) => command.args(["inspect", "--raw", "--tls-verify=false", &target]),
            (_, Work::Sync) => command.args(["copy", "--insecure", &source, &target]),
            (_, Work::Check) => command.args(["digest", "--insecure", &target]),
        };
        command
    }
}
