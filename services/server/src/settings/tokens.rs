//! The settings for claims, shared by the commands that sign login tokens and those that check them.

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
    /// The claim of a login token that holds the player's number
    #[arg(long, value_name = "NAME", help_heading = "Keys")]
    #[arg(default_value = "sub", value_parser = player_claim)]
    token_player_claim: String,
}

impl TokenParties {
    pub fn parties(&self) -> Parties {
        let claims = |names: &[String]| {
            names.iter().map(|name| (name != ABSENT).then(|| name.clone())).collect()
        };
        Parties {
            audiences: claims(&self.token_audience),
            issuers: claims(&self.token_issuer),
            player_claim: self.token_player_claim.clone(),
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected a name, or `none`"),
        name => Ok(name.into()),
    }
}

fn player_claim(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected the name of a claim"),
        "aud" | "data" | "exp" | "iat" | "iss" | "name" | "nbf" => {
            Err("that claim has another use")
        }
        name => Ok(name.into()),
    }
}
