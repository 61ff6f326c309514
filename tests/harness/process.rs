//! Runs the `zoneweave` program that `ZONEWEAVE_BIN` names. No process outlives its handle, and a
//! test that fails shows the end of each one's log.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempDir};

use crate::wait_until;

const LOG_LINES_SHOWN: usize = 60;

/// Keeps other tests of this program from running servers while the guard is held.
pub fn alone() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An empty directory to run commands in. They get no environment but what is set here.
pub struct Workdir {
    dir: TempDir,
    program: Option<PathBuf>,
    variables: Vec<(String, String)>,
}

impl Default for Workdir {
    fn default() -> Workdir {
        Workdir {
            dir: TempDir::new().unwrap(),
            program: std::env::var_os("ZONEWEAVE_BIN").map(PathBuf::from),
            variables: Vec::new(),
        }
    }
}

impl Workdir {
    /// A directory whose commands run another build of `zoneweave`.
    pub fn with_program(program: PathBuf) -> Workdir {
        Workdir { program: Some(program), ..Workdir::default() }
    }

    /// Has the commands that are started from now on run another build.
    pub fn set_program(&mut self, program: PathBuf) {
        self.program = Some(program);
    }

    /// The directory's path.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Sets a variable for the commands that are started from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Starts `zoneweave` with the words of `line`.
    pub fn spawn(&self, line: &str) -> Process {
        let program = self
            .program
            .as_ref()
            .expect("ZONEWEAVE_BIN must name the `zoneweave` program; `cargo xtask test` sets it");
        let mut command = Command::new(path::absolute(program).unwrap());
        command.args(line.split_whitespace()).current_dir(self.path()).env_clear();
        command.envs(self.variables.iter().cloned());
        Process::start(&mut command, line)
    }

    /// Runs a command to its end.
    pub fn run(&self, line: &str) -> Finished {
        self.spawn(line).wait()
    }
}

/// A running command.
pub struct Process {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts any command. Messages call it `line`.
    pub fn start(command: &mut Command, line: &str) -> Process {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Process { line: line.to_owned(), child, stdout, stderr }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap_or_default()).into_owned()
    }

    /// Panics if it has ended.
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "`{}` has ended", self.line);
    }

    /// Sends it a signal. It must still be running.
    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    /// Waits for it to end.
    pub fn wait(mut self) -> Finished {
        let what = format!("`{}` ends", self.line);
        wait_until(&what, || self.child.try_wait().unwrap().is_some());
        let (code, stdout) = (self.child.wait().unwrap().code(), fs::read_to_string(&self.stdout));
        Finished { code, stdout: stdout.unwrap(), stderr: self.log() }
    }

    /// Sends SIGTERM, and requires that it exits 0.
    pub fn terminate(mut self) -> Finished {
        self.signal(Signal::SIGTERM);
        self.wait().succeeded()
    }

    /// Ends it as `kill -9` does.
    pub fn kill(mut self) {
        self.signal(Signal::SIGKILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only for a process that has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let end = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("---- zoneweave {}\n{}", self.line, end.join("\n"));
        }
    }
}

/// What a command left behind.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error, where it logs.
    pub stderr: String,
}

impl Finished {
    /// Requires that it exited 0.
    #[track_caller]
    pub fn succeeded(self) -> Finished {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Its standard output, which must be one JSON value.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
