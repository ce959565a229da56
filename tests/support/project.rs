//! A temporary project folder, and programs run in it apart from the user's own settings.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::{NamedTempFile, TempDir};

use super::Output;

/// Only a hang takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A working folder, with a home folder beside it so that scanning `.` does not find that.
pub struct Project {
    root: TempDir,
}

impl Project {
    pub const BINARY: &str = env!("CARGO_BIN_EXE_mirrorplan");

    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        for folder in ["project", "home/bin", "home/run"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        Self { root }
    }

    /// A path in the working folder, or in the home folder if it starts with `~/`.
    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("~/") {
            Some(name) => self.root.path().join("home").join(name),
            None => self.root.path().join("project").join(name),
        }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, self.read(name) + text)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("cannot read {name}: {cause}"))
    }

    /// Writes a Pod with a container for each image. The first image is on line 8, the next on line 10.
    pub fn write_pod(&self, name: &str, images: &[impl AsRef<str>]) -> &Self {
        let mut pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: app\nspec:\n  containers:\n".to_owned();
        for (number, image) in images.iter().enumerate() {
            pod += &format!("    - name: c{number}\n      image: {}\n", image.as_ref());
        }
        self.write(name, pod)
    }

    /// Puts a shell script on the `PATH` of the programs run here.
    pub fn install_script(&self, name: &str, body: &str) -> &Self {
        // A shell writes it: a file that this process holds open while another thread forks cannot be run.
        let path = self.path(&format!("~/bin/{name}"));
        let mut writer = self.program("sh").args(["-c", "cat > \"$0\""]).arg(&path);
        writer = writer.stdin(format!("#!/bin/sh\n{body}\n"));
        writer.run().success();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Runs mirrorplan with the arguments in `line`, which is split at white space.
    pub fn run(&self, line: &str) -> Output {
        self.command(line).run()
    }

    /// The same, for a run that needs more set up.
    pub fn command(&self, line: &str) -> Run {
        self.program(Self::BINARY).args(line.split_whitespace())
    }

    /// Any program, in the same folder and environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Run {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::iter::once(self.path("~/bin")).chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", self.path("~/"))
            .env("DOCKER_CONFIG", self.path("~/.docker"))
            .env("XDG_CONFIG_HOME", self.path("~/.config"))
            .env("XDG_CACHE_HOME", self.path("~/.cache"))
            .env("XDG_DATA_HOME", self.path("~/.local/share"))
            .env("XDG_RUNTIME_DIR", self.path("~/run"))
            .env("NO_COLOR", "1")
            .env("MIRRORPLAN_RETRY_DELAY", "1ms");
        Run { command, stdin: None }
    }
}

/// A program that is about to be run. Its stdin is `/dev/null` unless one is given.
#[must_use]
pub struct Run {
    command: Command,
    stdin: Option<Vec<u8>>,
}

impl Run {
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, content: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(content.into());
        self
    }

    /// For a test that wires the streams itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let appending = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let mut child = (self.command.stdout(appending(&stdout)).stderr(appending(&stderr)))
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .spawn()
            .unwrap_or_else(|cause| panic!("cannot start `{line}`: {cause}; .ci/run installs the tools"));
        if let (Some(mut pipe), Some(content)) = (child.stdin.take(), self.stdin) {
            // The program is free to leave its input unread.
            thread::spawn(move || pipe.write_all(&content).ok());
        }
        Running { line, child, stdout, stderr }
    }
}

/// A started program. It is killed when this is dropped.
pub struct Running {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Sends a signal by its name without `SIG`, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[cfg(target_os = "linux")]
    pub fn peak_memory_kib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What it has printed so far, and its exit code if it has one.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Output { line: self.line.clone(), code, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let start = Instant::now();
        while !self.has_ended() {
            assert!(start.elapsed() < PATIENCE, "it hangs\n{}", self.output());
            thread::sleep(Duration::from_millis(2));
        }
        let output = self.output();
        assert!(!output.stderr.contains("panicked at"), "it panicked\n{output}");
        output
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
