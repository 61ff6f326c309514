//! A `dev` world of the test game, on loopback, and the programs that play in it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use crate::{Result, show};

const PLAYERS: [(&str, u64, &str); 2] =
    [("PROBE_TOKEN_A", (1 << 53) + 1, "Ada"), ("PROBE_TOKEN_B", u64::MAX, "Bo")];
const START_LIMIT: Duration = Duration::from_secs(60);
const RUN_LIMIT: Duration = Duration::from_secs(180);

/// Dropping it ends the server, and removes what that stored.
pub struct World {
    server: Process,
    dir: PathBuf,
    http: String,
}

/// A process that does not outlive its handle.
pub struct Process(Child);

impl World {
    pub fn start(mut server: Command, seed: u64) -> Result<World> {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let http = free.map_err(|why| format!("cannot find a free port: {why}"))?;
        let dir = env::temp_dir().join(format!("probe-{}-{}", process::id(), http.port()));
        let log = fs::create_dir(&dir).and_then(|()| File::create(dir.join("server.log")));
        let log = log.map_err(|why| format!("cannot write to {}: {why}", dir.display()))?;
        let line = format!(
            "dev --zones 2x1 --seed {seed} --listen 127.0.0.1:0 --console-listen 127.0.0.1:0 --http {http}"
        );
        server.args(line.split(' ')).current_dir(&dir).stdout(Stdio::null()).stderr(log);
        let mut world = World { server: Process::start(&mut server)?, dir, http: http.to_string() };
        let start = Instant::now();
        while world.ask("GET /readyz", "").is_err() {
            if start.elapsed() > START_LIMIT || !matches!(world.server.0.try_wait(), Ok(None)) {
                return Err(format!("the world did not start:\n{}", world.read("server.log")));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(world)
    }

    /// Runs a program with the world's variables, and returns its standard output.
    pub fn run(&self, program: &mut Command) -> Result<String> {
        program.env("PROBE_HTTP", format!("http://{}", self.http));
        for (variable, player, name) in PLAYERS {
            let login =
                self.ask("POST /login", &format!(r#"{{"player":{player},"name":"{name}"}}"#));
            let login = login.map_err(|why| format!("cannot log in: {why}"))?;
            program.env(variable, field(&login, "token")?);
            program.env("PROBE_GATEWAY", field(&login, "gateway")?);
            program.env("PROBE_CERTIFICATE_HASH", field(&login, "certificate_hash")?);
        }
        let stdout = File::create(self.dir.join("output")).map_err(|why| why.to_string())?;
        let outcome = Process::start(program.stdout(stdout))?.wait();
        let output = self.read("output");
        match outcome {
            Ok(()) => Ok(output),
            Err(why) => {
                let (line, log) = (show(program), self.read("server.log"));
                Err(format!(
                    "`{line}` {why}\n---- its output\n{output}---- the server's log\n{log}"
                ))
            }
        }
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join(name)).unwrap_or_default()).into()
    }

    /// The body of a successful HTTP request.
    fn ask(&self, what: &str, body: &str) -> io::Result<String> {
        let (mut stream, mut reply) = (TcpStream::connect(&self.http)?, String::new());
        stream.set_read_timeout(Some(START_LIMIT))?;
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        stream.write_all(format!("{what} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut reply)?;
        match reply.split_once("\r\n\r\n") {
            Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.into()),
            _ => Err(io::Error::other(reply)),
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.server.end();
        _ = fs::remove_dir_all(&self.dir);
    }
}

/// A string of the login's JSON. None of them has an escape.
fn field<'a>(json: &'a str, name: &str) -> Result<&'a str> {
    let rest = json.split_once(&format!(r#""{name}":""#));
    Ok(rest.and_then(|(_, rest)| rest.split_once('"')).ok_or(format!("no {name} in {json}"))?.0)
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Process> {
        let child = command.stdin(Stdio::null()).spawn();
        child.map(Process).map_err(|why| format!("cannot run `{}`: {why}", show(command)))
    }

    fn wait(mut self) -> Result {
        let start = Instant::now();
        while start.elapsed() < RUN_LIMIT {
            match self.0.try_wait().map_err(|why| why.to_string())? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(format!("failed ({status})")),
                None => thread::sleep(Duration::from_millis(50)),
            }
        }
        Err(format!("did not end within {RUN_LIMIT:?}"))
    }

    fn end(&mut self) {
        // Both fail only for a process that has already gone.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
