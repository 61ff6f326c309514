//! Connects over the system's sockets.

use std::time::Duration;

use zoneweave::Game;
use zoneweave_client::{Client, Network};
use zoneweave_schema::values::{Options, Trust};

use crate::{Result, refused};

/// How a client reaches gateways.
#[derive(Default)]
pub struct Dialer {
    network: Network,
}

impl Dialer {
    pub(crate) fn connect<G: Game>(&self, options: &Options) -> Result<Client<G>> {
        Client::connect(&self.options(options)?, &options.token).map_err(refused)
    }

    pub(crate) fn impair(&self, impairment: &str) -> Result {
        self.network.impair(impairment).map_err(refused)
    }

    pub(crate) fn cut(&self, length: Duration) -> Result {
        self.network.cut(length);
        Ok(())
    }

    fn options(&self, given: &Options) -> Result<zoneweave_client::Options> {
        let mut options = zoneweave_client::Options::new(&given.gateways).network(&self.network);
        if let Some(name) = &given.server_name {
            options = options.server_name(name);
        }
        match &given.trust {
            Trust::PublicRoots => Ok(options),
            Trust::Pem(pem) => Ok(options.trust_pem(pem.as_str())),
            Trust::InsecureDev => Ok(options.insecure_dev()),
            Trust::CertificateHash(_) => {
                Err(refused("only a browser can trust a certificate's hash"))
            }
        }
    }
}
