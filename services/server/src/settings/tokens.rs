//! The `aud` and `iss` settings, shared by the commands that sign login tokens and those that check
//! them.

use clap::Args;
use zoneweave_gateway::Parties;

/// The list entry that accepts a token which lacks the claim.
const ABSENT: &str = "none";

#[derive(Debug, Args)]
pub struct TokenParties {
    /// The accepted values of a login token's `aud`. `none` accepts a token without one. New tokens
    /// get the first value
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',', help_heading = "Keys")]
    #[arg(default_value = ABSENT, value_parser = name)]
    token_audience: Vec<String>,
    /// The accepted values of a login token's `iss`, in the same form as --token-audience
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',', help_heading = "Keys")]
    #[arg(default_value = ABSENT, value_parser = name)]
    token_issuer: Vec<String>,
}

impl TokenParties {
    pub fn parties(&self) -> Parties {
        let claims = |names: &[String]| {
            names.iter().map(|name| (name != ABSENT).then(|| name.clone())).collect()
        };
        Parties { audiences: claims(&self.token_audience), issuers: claims(&self.token_issuer) }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected a name, or `none`"),
        name => Ok(name.into()),
    }
}
