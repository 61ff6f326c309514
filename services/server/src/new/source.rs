//! Where a new game's Zoneweave dependencies come from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use toml::Value;

/// A package of Zoneweave, and its directory in the repository.
pub type Package = (&'static str, &'static str);

pub enum Source {
    Git(Url),
    Checkout(PathBuf),
}

impl Source {
    /// `git` is a URL, or the path of a clone. Without it, the source is the checkout that this program was
    /// built from.
    pub fn find(git: Option<&str>) -> Result<Source> {
        let Some(git) = git else {
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
            let root = root.filter(|root| root.join("crates/zoneweave/Cargo.toml").is_file());
            let why = "the source that this program was built from is not here, so give --git URL";
            return Ok(Source::Checkout(root.context(why)?.to_owned()));
        };
        if let Some(url) =
            Path::new(git).canonicalize().ok().and_then(|dir| Url::from_file_path(dir).ok())
        {
            let is_clone = [".git", "HEAD"].iter().any(|name| Path::new(git).join(name).exists());
            ensure!(is_clone, "--git {git} is not the top of a git repository");
            return Ok(Source::Git(url));
        }
        let url = Url::parse(git).ok().filter(|url| !url.cannot_be_a_base());
        let url = url.context("--git must be a URL such as https://HOST/PATH or ssh://git@HOST/PATH, or a clone's path")?;
        // Cargo refuses these.
        ensure!(url.query().or(url.fragment()).is_none(), "--git must have no `?` or `#`");
        Ok(Source::Git(url))
    }

    /// A line for a manifest's dependencies.
    pub fn dependency(&self, (package, dir): Package) -> String {
        let (key, text) = match self {
            Source::Git(url) => ("git", url.to_string()),
            Source::Checkout(root) => ("path", root.join(dir).display().to_string()),
        };
        format!("{package} = {{ {key} = {} }}", Value::String(text))
    }
}
