//! A `dev`, `zone`, `gateway` or `console` process, watched through its HTTP port.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::{Process, Workdir, free_port, wait_until};

/// A running service.
pub struct Service {
    /// Its process.
    pub process: Process,
    /// Where it listens.
    pub address: String,
    /// Where it serves HTTP.
    pub http: String,
}

impl Service {
    /// Runs `line` on free ports, and waits for `/readyz`.
    pub fn start(dir: &Workdir, line: &str) -> Service {
        Service::start_on("127.0.0.1", dir, line)
    }

    /// Runs `line` on free ports of another loopback address, and waits for `/readyz`.
    pub fn start_on(host: &str, dir: &Workdir, line: &str) -> Service {
        let [address, http] = [(); 2].map(|()| format!("{host}:{}", free_port()));
        let mut service = Service::spawn(dir, line, address, http);
        wait_until("a service is ready", || {
            service.process.assert_running();
            service.is_ready()
        });
        service
    }

    /// Runs `line` on these addresses, and does not wait for it.
    pub fn spawn(dir: &Workdir, line: &str, address: String, http: String) -> Service {
        let process = dir.spawn(&format!("{line} --listen {address} --http {http}"));
        Service { process, address, http }
    }

    /// Whether it passes `/readyz`.
    pub fn is_ready(&self) -> bool {
        self.get("/readyz").is_ok_and(|(status, _)| status == 200)
    }

    /// The status and the body of a page.
    pub fn get(&self, path: &str) -> io::Result<(u16, String)> {
        self.ask(&format!("GET {path}"), &[], "")
    }

    /// The status and the body of the answer to any HTTP request.
    pub fn ask(&self, what: &str, headers: &[&str], body: &str) -> io::Result<(u16, String)> {
        let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
        let request =
            format!("{what} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut reply) = (TcpStream::connect(&self.http)?, String::new());
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned()))
    }

    /// Every series of `/metrics`, by its name and labels.
    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let (status, page) = self.get("/metrics").expect("/metrics did not answer");
        assert_eq!(status, 200, "{page}");
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    /// The series `zoneweave_NAME`. One that has had no sample reads 0.
    pub fn metric(&self, name: &str) -> u64 {
        self.metrics().get(&format!("zoneweave_{name}")).map_or(0, |value| *value as u64)
    }

    /// The counter `zoneweave_NAME_total`, for one reason.
    pub fn counted(&self, name: &str, reason: &str) -> u64 {
        self.metric(&format!("{name}_total{{reason=\"{reason}\"}}"))
    }
}
