//! A world of real processes on loopback: Redis, a node, a gateway and a console.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::Value;
use tempfile::TempDir;

const SERVER: &str = env!("CARGO_BIN_EXE_quest-server");

pub struct World {
    dir: TempDir,
    running: Vec<Child>,
    gateway: String,
    console: String,
}

impl World {
    pub fn start() -> World {
        let (running, gateway, console) = Default::default();
        let mut world = World { dir: TempDir::new().unwrap(), running, gateway, console };
        world.start_all();
        world
    }

    /// Ends every process as `kill -9` does, and starts them again on what Redis had written.
    pub fn crash(&mut self) {
        for child in &mut self.running {
            assert_eq!(child.try_wait().unwrap(), None, "a process has ended by itself");
        }
        self.kill_all();
        self.start_all();
    }

    pub fn gateway(&self) -> &str {
        &self.gateway
    }

    pub fn token(&self, player: u64) -> String {
        self.run(&["token", "--player", &player.to_string()]).unwrap()
    }

    pub fn admin(&self, verb: &[&str]) -> Result<Value, String> {
        let output =
            self.run(&[&["admin", "--console", &self.console], verb, &["--json"]].concat());
        Ok(serde_json::from_str(&output?).unwrap())
    }

    /// Runs a command to its end, and gives its output or its error.
    fn run(&self, args: &[&str]) -> Result<String, String> {
        let output = server(args).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn start_all(&mut self) {
        let sockets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [redis, console] = sockets.map(|socket| socket.local_addr().unwrap());
        self.console = console.to_string();
        self.gateway = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();

        let mut store = Command::new(env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
        store.args(["--bind", "127.0.0.1", "--port", &redis.port().to_string()]);
        store.args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""]);
        self.spawn(store);
        wait_until("Redis answers", || ping(&redis.to_string()).is_ok_and(|it| it == *b"+PONG"));

        let (url, shape) = (format!("redis://{redis}"), ["--zones", "2x1", "--linger", "1"]);
        self.spawn(server(&[&["zone", "--redis", &url][..], &shape].concat()));
        let gateway = ["gateway", "--redis", &url, "--listen", &self.gateway];
        self.spawn(server(&[&gateway[..], &shape].concat()));
        self.spawn(server(&["console", "--redis", &url, "--listen", &self.console]));
        wait_until("the console answers", || self.admin(&["nodes"]).is_ok());
    }

    fn spawn(&mut self, mut command: Command) {
        let log = File::options().create(true).append(true).open(self.dir.path().join("log"));
        let log = log.unwrap();
        command.current_dir(&self.dir).stdout(log.try_clone().unwrap()).stderr(log);
        let program = command.get_program().to_owned();
        self.running.push(command.spawn().unwrap_or_else(|why| panic!("{program:?}: {why}")));
    }

    fn kill_all(&mut self) {
        for mut child in self.running.drain(..) {
            // Both fail only for a process that has already gone.
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.kill_all();
        if thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.dir.path().join("log")).unwrap_or_default());
        }
    }
}

fn server(args: &[&str]) -> Command {
    let mut command = Command::new(SERVER);
    command.env_clear().args(args).arg("--insecure-dev");
    command
}

fn ping(redis: &str) -> io::Result<[u8; 5]> {
    let (mut stream, mut reply) = (TcpStream::connect(redis)?, [0; 5]);
    stream.write_all(b"PING\r\n")?;
    stream.read_exact(&mut reply)?;
    Ok(reply)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(15));
    }
}
