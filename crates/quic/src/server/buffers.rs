//! The UDP socket's kernel buffers: their real sizes, and how many packets overflowed them.

use std::io;

use socket2::SockRef;

/// The buffer size to ask for. It is large because all clients' inputs arrive within the same few
/// milliseconds. Linux silently caps it at `net.core.rmem_max` and `wmem_max`, and macOS refuses
/// much more than this.
pub const WANTED_BUFFER_BYTES: usize = 4 << 20;

/// What the system granted, in the units of [`WANTED_BUFFER_BYTES`] and of `rmem_max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffers {
    /// For packets that have not been read.
    pub receive_bytes: usize,
    /// For packets that have not left.
    pub send_bytes: usize,
}

pub(super) fn resize(socket: SockRef<'_>, bytes: usize) -> io::Result<Buffers> {
    socket.set_recv_buffer_size(bytes)?;
    socket.set_send_buffer_size(bytes)?;
    // Linux doubles what it grants, to cover its own bookkeeping, and reports the doubled figure.
    let scale = if cfg!(target_os = "linux") { 2 } else { 1 };
    Ok(Buffers {
        receive_bytes: socket.recv_buffer_size()? / scale,
        send_bytes: socket.send_buffer_size()? / scale,
    })
}

/// How many packets the kernel has dropped for this socket. The count wraps.
///
/// `SO_RXQ_OVFL` has the same count, but reports a drop only when a later packet arrives.
#[cfg(target_os = "linux")]
pub(super) fn kernel_drops(socket: &std::net::UdpSocket) -> Option<u32> {
    use nix::{getsockopt_impl, libc, sockopt_impl};

    const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
    sockopt_impl!(MemInfo, GetOnly, libc::SOL_SOCKET, libc::SO_MEMINFO, [u32; DROPS + 1]);
    nix::sys::socket::getsockopt(socket, MemInfo).ok().map(|info| info[DROPS])
}

#[cfg(not(target_os = "linux"))]
pub(super) fn kernel_drops(_: &std::net::UdpSocket) -> Option<u32> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn the_size_that_is_reported_is_the_one_that_the_system_allows() {
        let limit = std::fs::read_to_string("/proc/sys/net/core/rmem_max").unwrap();
        let limit: usize = limit.trim().parse().unwrap();
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let granted = |bytes| resize((&socket).into(), bytes).unwrap().receive_bytes;
        assert_eq!([granted(50_000), granted(limit + 50_000)], [50_000, limit]);
    }
}
