//! An accepted connection, which its listener can close.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use super::Caller;

/// A connection from a [`Listener`](super::Listener). When the listener closes it, every read and
/// write fails, which makes the server drop it.
pub struct Accepted {
    tcp: TcpStream,
    /// Completes when the listener closes the connection, and is `None` from then on.
    must_close: Option<oneshot::Receiver<()>>,
    caller: Caller,
}

impl Accepted {
    pub(super) fn new(tcp: TcpStream, must_close: oneshot::Receiver<()>, caller: Caller) -> Self {
        // This fails only on a connection that is already broken, which the first read reports.
        let _ = tcp.set_nodelay(true);
        Accepted { tcp, must_close: Some(must_close), caller }
    }

    /// The handle through which the server reports this connection's activity to the listener.
    pub fn caller(&self) -> Caller {
        self.caller.clone()
    }

    /// The socket, or an error if the listener has closed the connection. It also registers the
    /// task to be woken by that close.
    fn open_tcp(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        self.must_close.take_if(|must_close| must_close.poll_unpin(context).is_ready());
        match self.must_close {
            Some(_) => Ok(Pin::new(&mut self.tcp)),
            None => Err(io::Error::new(io::ErrorKind::TimedOut, "the connection was idle")),
        }
    }
}

impl Drop for Accepted {
    fn drop(&mut self) {
        self.caller.handle_closed();
    }
}

impl AsyncRead for Accepted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.open_tcp(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Accepted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.open_tcp(context)?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.open_tcp(context)?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
