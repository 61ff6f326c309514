//! Connects over the system's sockets.

use std::time::Duration;

use zoneweave::Game;
use zoneweave_client::Client;
use zoneweave_schema::values::{Options, Trust};

use crate::{Result, refused};

/// How a client reaches gateways.
#[derive(Default)]
pub struct Dialer {}

impl Dialer {
    pub(crate) fn connect<G: Game>(&self, options: &Options) -> Result<Client<G>> {
        Client::connect(&self.options(options)?, &options.token).map_err(refused)
    }

    pub(crate) fn impair(&self, impairment: &str) -> Result {
        Err(refused(format!("a native client cannot be impaired by {impairment} while it runs")))
    }

    pub(crate) fn cut(&self, length: Duration) -> Result {
        Err(refused(format!("a native client cannot be cut for {length:?} while it runs")))
    }

    fn options(&self, given: &Options) -> Result<zoneweave_client::Options> {
        let mut options = zoneweave_client::Options::new(&given.gateways);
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
