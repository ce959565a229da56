//! The usual scene: a project whose config mirrors `upstream.test/NAME` to `cache.test/NAME`.

use std::{cell::RefCell, ops::Deref};

use serde_json::json;

use super::{Blob, Image, Output, Project, Registry, Run, Server, account};

/// The image of [`Mirror::with_app`], as the manifest names it.
pub const APP: &str = "upstream.test/app:1";

/// A table of the scene's `mirrors.toml`.
#[derive(Clone, Copy)]
pub enum Table {
    Top,
    Rule,
    Upstream,
    Cache,
}

/// Its files and commands are those of [`Project`]. The manifest is `pod.yaml`.
pub struct Mirror {
    project: Project,
    pub upstream: Registry,
    pub cache: Registry,
    needed: RefCell<Vec<String>>,
}

impl Mirror {
    pub fn new() -> Self {
        Self::between(Registry::new(), Registry::new())
    }

    pub fn between(upstream: Registry, cache: Registry) -> Self {
        let project = Project::new();
        project.write(
            "mirrors.toml",
            "# top\npaths = [\"pod.yaml\"]\n\n[[mirror]]\nsource = \"upstream.test\"\ntarget = \"cache.test\"\n",
        );
        project.route("upstream.test", &upstream.url()).route("cache.test", &cache.url());
        Self { project, upstream, cache, needed: RefCell::default() }
    }

    /// The scene with one image that only upstream has: `app:1`, of two platforms.
    pub fn with_app() -> (Self, Image) {
        let mirror = Self::new();
        let image = mirror.publish("app:1", Image::multi_platform("app"));
        (mirror, image)
    }

    /// The same, already in the cache too.
    pub fn with_cached_app() -> (Self, Image) {
        let (mirror, image) = Self::with_app();
        mirror.cache.put("app:1", &image);
        (mirror, image)
    }

    /// The scene with `app:1` as one platform with a single layer of this size.
    pub fn with_layer(size: usize) -> (Self, Image) {
        let mirror = Self::new();
        let image = mirror.publish("app:1", Image::of_layers("linux/amd64", [Blob::layer("large", size)]));
        (mirror, image)
    }

    /// A sync copies `app:1`, and the cache then holds all of it.
    #[track_caller]
    pub fn assert_syncs(&self, image: &Image) -> Output {
        let output = self.report("sync").success().status(APP, "copied");
        self.cache.assert_has("app:1", image);
        output
    }

    /// A sync reports `app:1` as an error, and leaves its tag unwritten.
    #[track_caller]
    pub fn assert_sync_fails(&self) -> Output {
        let output = self.report("sync").exits(2).status(APP, "error");
        self.cache.assert_lacks("app:1");
        output
    }

    /// Puts an image upstream as `REPOSITORY:TAG`, and in the manifest.
    pub fn publish(&self, name: &str, image: Image) -> Image {
        self.upstream.put(name, &image);
        self.need(&format!("upstream.test/{name}"));
        image
    }

    /// Adds a reference to the manifest.
    pub fn need(&self, reference: &str) -> &Self {
        self.needed.borrow_mut().push(reference.to_owned());
        self.write_pod("pod.yaml", &self.needed.borrow());
        self
    }

    /// Sets one key of the config from a line of TOML, in place of what it was.
    pub fn set(&self, table: Table, line: &str) -> &Self {
        let header = match table {
            Table::Top => "# top\n",
            Table::Rule => "[[mirror]]\n",
            Table::Upstream => "[registry.\"upstream.test\"]\n",
            Table::Cache => "[registry.\"cache.test\"]\n",
        };
        let config = self.read("mirrors.toml");
        let (before, rest) = config.split_once(header).unwrap();
        let (keys, after) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let key = line.split_inclusive('=').next().unwrap();
        let kept: String = keys.lines().filter(|it| !it.starts_with(key)).flat_map(|it| [it, "\n"]).collect();
        self.write("mirrors.toml", format!("{before}{header}{line}\n{kept}\n{after}"));
        self
    }

    pub fn clear_logs(&self) {
        self.upstream.clear_log();
        self.cache.clear_log();
    }
}

impl Deref for Mirror {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Project {
    /// Adds a rule to `mirrors.toml`.
    pub fn rule(&self, source: &str, target: &str) -> &Self {
        self.append("mirrors.toml", &format!("\n[[mirror]]\nsource = \"{source}\"\ntarget = \"{target}\"\n"))
    }

    /// Says in `mirrors.toml` where a registry's name is reached.
    pub fn route(&self, name: &str, endpoint: &str) -> &Self {
        self.append("mirrors.toml", &format!("\n[registry.\"{name}\"]\nendpoint = \"{endpoint}\"\n"))
    }

    /// Stores the test account for these servers, as `docker login` does.
    pub fn login(&self, servers: &[&Server]) -> &Self {
        let auth = json!({"auth": account::encoded(account::PASSWORD)});
        let auths: serde_json::Value = servers.iter().map(|server| (server.host(), auth.clone())).collect();
        self.write("~/.docker/config.json", json!({"auths": auths}).to_string())
    }

    /// Runs mirrorplan with `--format json`.
    pub fn report(&self, line: &str) -> Output {
        self.reporting(line).run()
    }

    pub fn reporting(&self, line: &str) -> Run {
        self.command(line).args(["--format", "json"])
    }
}
