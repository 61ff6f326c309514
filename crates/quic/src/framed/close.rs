//! The ways a connection ends.

use quinn_proto::{ConnectionError, TransportErrorCode};

use crate::{CODE_MESSAGE_TOO_LARGE, CODE_STREAM_ENDED};

/// Why a connection ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloseReason {
    /// The peer closed it with this code.
    #[error("closed by the peer with code {0}")]
    Application(u32),
    /// This end closed it with this code.
    #[error("closed by this end with code {0}")]
    Local(u32),
    /// Nothing was heard for [`IDLE_TIMEOUT`](crate::IDLE_TIMEOUT).
    #[error("timed out")]
    TimedOut,
    /// One end refused the other's certificate or protocol.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The server is at its limit of connections.
    #[error("the server is full")]
    Refused,
    /// One end tried to send a message over its limit.
    #[error("a message was over the size limit")]
    MessageTooLarge,
    /// One end finished or reset the message stream.
    #[error("the message stream was ended")]
    StreamEnded,
    /// Anything else, such as a breach of QUIC or a server that has forgotten the connection.
    #[error("{0}")]
    Other(String),
}

impl CloseReason {
    /// The code to send to the peer when this end closes.
    pub(super) fn code(&self) -> u32 {
        match self {
            Self::Local(code) => *code,
            Self::MessageTooLarge => CODE_MESSAGE_TOO_LARGE,
            Self::StreamEnded => CODE_STREAM_ENDED,
            _ => 0,
        }
    }

    pub(super) fn from_quic(error: ConnectionError) -> Self {
        // Replace control characters, because the peer chooses part of this text and it is logged.
        let text = || error.to_string().replace(char::is_control, " ");
        let transport = |code: TransportErrorCode| match u64::from(code) {
            0x100..0x200 => Self::Tls(text()),
            _ if code == TransportErrorCode::CONNECTION_REFUSED => Self::Refused,
            _ => Self::Other(text()),
        };
        match &error {
            ConnectionError::ApplicationClosed(close) => {
                match u32::try_from(close.error_code.into_inner()) {
                    Ok(CODE_MESSAGE_TOO_LARGE) => Self::MessageTooLarge,
                    Ok(CODE_STREAM_ENDED) => Self::StreamEnded,
                    Ok(code) => Self::Application(code),
                    Err(_) => Self::Other(text()),
                }
            }
            ConnectionError::TimedOut => Self::TimedOut,
            ConnectionError::TransportError(error) => transport(error.code),
            ConnectionError::ConnectionClosed(close) => transport(close.error_code),
            _ => Self::Other(text()),
        }
    }
}
