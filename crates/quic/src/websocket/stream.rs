//! A non-blocking TCP socket with TLS on it. It holds at most one write that TCP has not taken.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::Shutdown;

use mio::net::TcpStream;

/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

pub(crate) struct Stream {
    socket: Socket,
    /// `None` once the client has turned out to speak in the clear.
    tls: Option<Box<rustls::Connection>>,
    may_be_plain: bool,
}

struct Socket {
    tcp: TcpStream,
    /// How much more may be read. At zero, reads block, so that one peer cannot hold the thread.
    allowance_bytes: usize,
    read_bytes: u64,
    written_bytes: u64,
}

impl Stream {
    /// If `may_be_plain`, the peer's first byte decides whether TLS is used.
    pub fn new(tcp: TcpStream, tls: rustls::Connection, may_be_plain: bool) -> Stream {
        // These only shorten delays, so a system that refuses them still works.
        _ = tcp.set_nodelay(true);
        // What the kernel holds unsent cannot be replaced by newer datagrams, so it gets little.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let _ = socket2::SockRef::from(&tcp).set_tcp_notsent_lowat(4 << 10);
        // This first allowance is for the whole handshake.
        let socket = Socket { tcp, allowance_bytes: 64 << 10, read_bytes: 0, written_bytes: 0 };
        Stream { socket, tls: Some(Box::new(tls)), may_be_plain }
    }

    pub fn set_allowance(&mut self, bytes: usize) {
        self.socket.allowance_bytes = bytes;
    }

    /// Whether reading stopped at the allowance, so that more may be waiting.
    #[cfg(feature = "server")]
    pub fn is_throttled(&self) -> bool {
        self.socket.allowance_bytes == 0
    }

    /// Whether the peer has left without a word, as a load balancer's health check does.
    #[cfg(feature = "server")]
    pub fn is_abandoned(&self) -> bool {
        self.socket.read_bytes == 0
            && match self.socket.tcp.peek(&mut [0]) {
                Ok(size_bytes) => size_bytes == 0,
                Err(error) => !would_block(&error),
            }
    }

    /// The TCP payload read and written since the last call.
    pub fn take_bytes(&mut self) -> (u64, u64) {
        let Socket { read_bytes, written_bytes, .. } = &mut self.socket;
        (std::mem::take(read_bytes), std::mem::take(written_bytes))
    }

    /// Ends the sending side. Returns `false` if that must be tried again later.
    pub fn shut_down(&mut self) -> bool {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        let is_done = !self.flush().is_err_and(|error| would_block(&error));
        if is_done {
            _ = self.socket.tcp.shutdown(Shutdown::Write);
        }
        is_done
    }

    /// Throws away what has arrived, and says whether the peer has ended its side.
    pub fn discard_input(&mut self) -> bool {
        !io::copy(&mut self.socket, &mut io::sink()).is_err_and(|error| would_block(&error))
    }
}

pub(super) fn would_block(error: &io::Error) -> bool {
    error.kind() == ErrorKind::WouldBlock
}

fn write_tls(tls: &mut rustls::Connection, socket: &mut Socket) -> io::Result<()> {
    while tls.wants_write() {
        if tls.write_tls(socket)? == 0 {
            return Err(ErrorKind::WriteZero.into());
        }
    }
    Ok(())
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.may_be_plain {
            let mut first = [0];
            self.socket.tcp.peek(&mut first)?;
            self.tls.take_if(|_| first != [TLS_HANDSHAKE]);
            self.may_be_plain = false;
        }
        let Some(tls) = &mut self.tls else { return self.socket.read(buffer) };
        loop {
            // TLS answers what it reads. A failure to write shows again in `flush`, and must not
            // hide the peer's last words.
            _ = write_tls(tls, &mut self.socket);
            match tls.reader().read(buffer) {
                Err(error) if would_block(&error) => {}
                read => return read,
            }
            if tls.read_tls(&mut self.socket)? == 0 {
                return Ok(0);
            }
            if let Err(error) = tls.process_new_packets() {
                _ = write_tls(tls, &mut self.socket);
                return Err(io::Error::new(ErrorKind::InvalidData, error));
            }
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.socket.write(bytes) };
        write_tls(tls, &mut self.socket)?;
        tls.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tls.as_mut().map_or(Ok(()), |tls| write_tls(tls, &mut self.socket))
    }
}

impl Socket {
    /// While a socket is connecting, Linux says that it would block, and others that it is not connected.
    fn unless_connecting(&self, error: io::Error) -> io::Error {
        if error.kind() != ErrorKind::NotConnected {
            return error;
        }
        self.tcp.take_error().unwrap_or_else(Some).unwrap_or(ErrorKind::WouldBlock.into())
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance_bytes == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let size_bytes = self.tcp.read(buffer).map_err(|error| self.unless_connecting(error))?;
        self.allowance_bytes = self.allowance_bytes.saturating_sub(size_bytes);
        self.read_bytes += size_bytes as u64;
        Ok(size_bytes)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size_bytes = self.tcp.write(bytes).map_err(|error| self.unless_connecting(error))?;
        self.written_bytes += size_bytes as u64;
        Ok(size_bytes)
    }

    /// Joins the slices itself, because `writev` raises SIGPIPE, which kills a host written in C.
    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match slices {
            [only] => self.write(only),
            _ => self.write(&Vec::from_iter(slices.iter().map(|slice| &slice[..])).concat()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
