//! The text forms of settings that are not plain numbers.

use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use zoneweave_proto::{Cell, Position};
use zoneweave_quic::{Impairment, ImpairmentError};

/// Columns by rows, as in `4x4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid(pub u32, pub u32);

impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Grid, String> {
        let sides = text.split_once(['x', 'X', '×']);
        let grid =
            sides.and_then(|(c, r)| Some(Grid(c.trim().parse().ok()?, r.trim().parse().ok()?)));
        let grid = grid.ok_or("expected columns x rows, like 4x4")?;
        zoneweave::Layout::new(grid.0, grid.1, 32).map_err(|error| error.to_string())?;
        Ok(grid)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.0, self.1)
    }
}

pub fn game_setting(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err("expected KEY=VALUE, like difficulty=hard".into()),
    }
}

/// A host's name or address, and perhaps a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: Option<u16>,
}

impl Endpoint {
    /// Looks the host up. IPv4 is preferred, because that is what services listen on by default.
    pub fn resolve(&self, default_port: u16) -> Result<SocketAddr, String> {
        let found = (self.host.as_str(), self.port.unwrap_or(default_port)).to_socket_addrs();
        let found = found.map_err(|error| format!("cannot find {}: {error}", self.host))?;
        found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| format!("{} has no address", self.host))
    }

    /// Whether the host is `localhost` or a loopback address. It does no DNS lookup.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// As `host:port`.
    pub fn with_port(&self, default_port: u16) -> String {
        let port = self.port.unwrap_or(default_port);
        match self.host.parse() {
            Ok(ip) => SocketAddr::new(ip, port).to_string(),
            Err(_) => format!("{}:{port}", self.host),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Endpoint {
        Endpoint { host: address.ip().to_string(), port: Some(address.port()) }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Endpoint, String> {
        if let Ok(host) = host(text) {
            return Ok(Endpoint { host, port: None });
        }
        let parts = text.trim().rsplit_once(':');
        parts
            .and_then(|(name, port)| {
                Some(Endpoint { host: host(name).ok()?, port: Some(port.parse().ok()?) })
            })
            .ok_or_else(|| "expected HOST:PORT, like 127.0.0.1:4433".to_owned())
    }
}

pub fn host(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if let Ok(ip) = text.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
        return Ok(ip.to_string());
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-._*".contains(c);
    if text.chars().all(in_name) && text.contains(|c: char| c.is_ascii_alphabetic()) {
        return Ok(text.to_ascii_lowercase());
    }
    Err("expected a host name or an IP address, with no port")
}

pub fn listen(text: &str) -> Result<SocketAddr, String> {
    let endpoint: Endpoint = text.parse()?;
    endpoint.resolve(endpoint.port.ok_or("expected a port too, like 127.0.0.1:4433")?)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, like 30 or 0.5")
}

/// A zone, as `COLUMN,ROW`, an instance, as `iNUMBER`, or a partition, as `nNUMBER`.
pub fn cell(text: &str) -> Result<Cell, &'static str> {
    if let Some(Ok(instance @ 1..)) = text.trim().strip_prefix(['i', 'I']).map(str::parse) {
        return Ok(Cell { instance, ..Cell::default() });
    }
    if let Some(Ok(number)) = text.trim().strip_prefix(['n', 'N']).map(str::parse) {
        return Ok(Cell { partition: Some(number), ..Cell::default() });
    }
    let cell = text.split_once(',').and_then(|(column, row)| {
        Some(Cell {
            column: column.trim().parse().ok()?,
            row: row.trim().parse().ok()?,
            ..Cell::default()
        })
    });
    cell.ok_or(
        "expected a column and a row, like 1,0, or an instance, like i7, or a partition, like n3",
    )
}

/// A place, as `X,Y` or `X,Y,Z` in metres.
pub fn position(text: &str) -> Result<Position, &'static str> {
    let millimetres = |metres: &str| {
        let mm = (metres.trim().parse::<f64>().ok()? * 1000.0).round();
        (mm.abs() <= f64::from(i32::MAX)).then_some(mm as i32)
    };
    match text.split(',').map(millimetres).collect::<Vec<_>>()[..] {
        [Some(x_mm), Some(y_mm)] => Ok(Position { x_mm, y_mm, z_mm: 0 }),
        [Some(x_mm), Some(y_mm), Some(z_mm)] => Ok(Position { x_mm, y_mm, z_mm }),
        _ => Err("expected X,Y or X,Y,Z in metres, like 120,64.5"),
    }
}

/// Checks a `--link` value, and returns it as text, which is the form that the client takes.
pub fn impairment(text: &str) -> Result<String, ImpairmentError> {
    text.parse::<Impairment>().map(|_| text.to_owned())
}

/// Parses `--log`. A bare word must be a level. tracing would take a mistyped level for a module's
/// name, and silence every log.
pub fn log_filter(text: &str) -> Result<Targets, String> {
    for word in text.split(',').filter(|part| !part.contains('=')) {
        word.parse::<LevelFilter>()
            .map_err(|_| "expected off, error, warn, info, debug or trace")?;
    }
    text.parse().map_err(|error| format!("{error}"))
}
