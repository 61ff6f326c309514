//! Dials and accepts the TCP and TLS connections that carry gRPC. tonic's own TLS is not used,
//! because it cannot reload certificates.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::Stream;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tonic::transport::Uri;
use tonic::transport::server::Connected;
use tower::{BoxError, ServiceExt};

use crate::{Accepted, Caller, INTERNAL_NAME, Listener, MutualTls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// Who may connect to a listener that has TLS.
#[derive(Clone, Copy)]
pub enum Callers {
    /// Only callers with a certificate from a trusted authority.
    Certified,
    /// Anyone. The service must check a credential itself.
    Anyone,
}

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A TCP connection, with or without TLS.
pub struct Connection {
    io: Box<dyn Io>,
    /// `None` on a connection that this process dialled.
    caller: Option<Caller>,
    /// Set when a certificate authority is withdrawn. Every read and write checks it, so the
    /// connection fails on its next use and no waker is needed.
    withdrawn: Arc<AtomicBool>,
}

pub(crate) async fn dial(
    uri: Uri,
    tls: Option<MutualTls>,
) -> Result<TokioIo<Connection>, BoxError> {
    let tcp = HttpConnector::new().oneshot(uri).await?.into_inner();
    tcp.set_nodelay(true)?;
    let (io, withdrawn): (Box<dyn Io>, _) = match tls.map(|tls| tls.current()) {
        None => (Box::new(tcp), Arc::default()),
        Some(configs) => {
            let connector = TlsConnector::from(configs.client.clone());
            let stream = connector.connect(INTERNAL_NAME.try_into()?, tcp).await?;
            (Box::new(stream), configs.withdrawn.clone())
        }
    };
    Ok(TokioIo::new(Connection { io, caller: None, withdrawn }))
}

/// Yields each connection whose TLS handshake succeeds. Handshakes run concurrently, so a slow one
/// does not delay the others.
pub(crate) fn incoming(
    listener: Listener,
    tls: Option<MutualTls>,
    callers: Callers,
) -> impl Stream<Item = io::Result<Connection>> + Send + use<> {
    let state = (listener, tls, JoinSet::new());
    futures::stream::unfold(state, move |(mut listener, tls, mut handshakes)| async move {
        loop {
            tokio::select! {
                (tcp, _) = listener.accept() => drop(handshakes.spawn(accept(tcp, tls.clone(), callers))),
                Some(Ok(handshake)) = handshakes.join_next() => match handshake {
                    Ok(connection) => return Some((Ok(connection), (listener, tls, handshakes))),
                    Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
                },
            }
        }
    })
}

async fn accept(tcp: Accepted, tls: Option<MutualTls>, callers: Callers) -> io::Result<Connection> {
    let caller = Some(tcp.caller());
    let Some(configs) = tls.map(|tls| tls.current()) else {
        return Ok(Connection { io: Box::new(tcp), caller, withdrawn: Arc::default() });
    };
    let (config, withdrawn) = match callers {
        Callers::Certified => (configs.server.clone(), configs.withdrawn.clone()),
        Callers::Anyone => (configs.open_server.clone(), Arc::default()),
    };
    let handshake = TlsAcceptor::from(config).accept(tcp);
    let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await??;
    Ok(Connection { io: Box::new(stream), caller, withdrawn })
}

impl Connection {
    fn trusted_io(&mut self) -> io::Result<Pin<&mut dyn Io>> {
        if self.withdrawn.load(Relaxed) {
            return Err(io::Error::other("a certificate authority was withdrawn"));
        }
        Ok(Pin::new(&mut *self.io))
    }
}

impl Connected for Connection {
    type ConnectInfo = Option<Caller>;

    fn connect_info(&self) -> Option<Caller> {
        self.caller.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.trusted_io()?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.trusted_io()?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.trusted_io()?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.trusted_io()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
