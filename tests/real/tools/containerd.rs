//! A private containerd, which shares no folder or socket with the machine's own.

use super::Daemon;
use crate::support::{Image, Output, Project};

const CONFIG: &str = r#"
version = 2
root = "FOLDER/root"
state = "FOLDER/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
grpc.address = "FOLDER/socket"
ttrpc.address = "FOLDER/socket.ttrpc"
"#;

pub struct Containerd(Daemon);

impl Containerd {
    pub fn start() -> Self {
        let folder = Project::new();
        folder.write("config.toml", CONFIG.replace("FOLDER/", folder.path("").to_str().unwrap()));
        Self(Daemon::start(folder, "containerd", &["--config", "config.toml"], "successfully booted"))
    }

    /// Runs `ctr` against it. Paths in `line` must be absolute.
    #[track_caller]
    pub fn ctr(&self, line: &str) -> Output {
        self.0.folder.tool(&format!("ctr --address {} {line}", self.0.folder.path("socket").display()))
    }

    /// It knows `name` by the image's digest, and holds every part of that.
    #[track_caller]
    pub fn assert_has(&self, name: &str, image: &Image) {
        self.ctr(&format!("images list name=={name}")).success().stdout_has(&image.digest);
        let content = self.ctr("content list --quiet").success();
        image.parts().into_keys().fold(content, Output::stdout_has);
    }
}
