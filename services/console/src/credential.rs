//! The secret that every caller shows. It is never logged, and is compared in constant time.

use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;
use tonic::{Request, Status};

const HEADER: &str = "authorization";

/// A bearer credential.
#[derive(Clone)]
pub struct Credential {
    secret: String,
    header: AsciiMetadataValue,
}

/// A file does not hold a credential.
#[derive(Debug, thiserror::Error)]
#[error("a credential is one word of 32 to 512 ASCII characters")]
pub struct BadCredential;

impl Credential {
    /// Reads the contents of a file. Blank space around the word does not count.
    pub fn parse(file: &[u8]) -> Result<Credential, BadCredential> {
        let word = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii();
        if !(32..=512).contains(&word.len()) || !word.iter().all(u8::is_ascii_graphic) {
            return Err(BadCredential);
        }
        let secret = String::from_utf8_lossy(word).into_owned();
        let mut header: AsciiMetadataValue =
            format!("Bearer {secret}").parse().map_err(|_| BadCredential)?;
        header.set_sensitive(true);
        Ok(Credential { secret, header })
    }

    /// A request that shows it.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert(HEADER, self.header.clone());
        request
    }

    pub(crate) fn is(&self, shown: &str) -> bool {
        shown.trim().as_bytes().ct_eq(self.secret.as_bytes()).into()
    }

    pub(crate) fn check(&self, request: Request<()>) -> Result<Request<()>, Status> {
        let header = request.metadata().get(HEADER).and_then(|value| value.to_str().ok());
        match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, shown)) if scheme.eq_ignore_ascii_case("bearer") => {
                let wrong = || Status::unauthenticated("the credential is wrong");
                self.is(shown).then_some(request).ok_or_else(wrong)
            }
            _ => Err(Status::unauthenticated("give the metadata `authorization: Bearer ...`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORD: &str = "0123456789abcdef0123456789abcdef";

    #[test]
    fn a_file_saved_by_an_editor_holds_the_same_credential() {
        let edited = Credential::parse(format!("\u{feff}{WORD}\r\n\r\n").as_bytes()).unwrap();
        assert!(Credential::parse(WORD.as_bytes()).unwrap().check(edited.request(())).is_ok());
    }

    #[test]
    fn an_empty_or_short_file_is_no_credential() {
        assert!(
            ["", "\n", &WORD[1..]].iter().all(|file| Credential::parse(file.as_bytes()).is_err())
        );
    }

    #[test]
    fn only_the_whole_word_passes() {
        let longer = Credential::parse(format!("{WORD}0").as_bytes()).unwrap();
        let shorter = Credential::parse(WORD.as_bytes()).unwrap();
        assert!(longer.check(shorter.request(())).is_err());
        assert!(shorter.check(longer.request(())).is_err());
        assert!(shorter.check(Request::new(())).is_err());
    }
}
