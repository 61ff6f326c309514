//! Connects over the sockets of the JavaScript that hosts the wasm.

use std::time::Duration;

use zoneweave::Game;
use zoneweave_client::Client;
use zoneweave_client::web::{self, Host, Network};
use zoneweave_schema::values::{Options, Trust};

use crate::{Result, refused};

/// How a client reaches gateways.
pub struct Dialer {
    host: &'static dyn Host,
    network: Network,
}

impl Dialer {
    /// One that uses this host's sockets.
    pub fn new(host: &'static dyn Host) -> Dialer {
        Dialer { host, network: Network::default() }
    }

    pub(crate) fn connect<G: Game>(&self, options: &Options) -> Result<Client<G>> {
        Client::connect_with_host(self.host, &self.options(options)?, &options.token)
            .map_err(refused)
    }

    pub(crate) fn impair(&self, impairment: &str) -> Result {
        self.network.impair(impairment).map_err(refused)
    }

    pub(crate) fn cut(&self, length: Duration) -> Result {
        self.network.cut(length);
        Ok(())
    }

    fn options(&self, given: &Options) -> Result<web::Options> {
        if given.server_name.is_some() || given.content_dir.is_some() {
            return Err(refused("a browser can use neither a server name nor a directory"));
        }
        let options = web::Options::new(&given.gateways).network(&self.network);
        match &given.trust {
            Trust::PublicRoots => Ok(options),
            Trust::CertificateHash(hash) => Ok(options.certificate_hash(hash)),
            Trust::Pem(_) | Trust::InsecureDev => {
                Err(refused("a browser trusts only public roots, or a certificate's hash"))
            }
        }
    }
}
