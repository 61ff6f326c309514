//! The secrets that callers of the console present. They are never logged, and are compared in
//! constant time.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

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

/// The credentials that are accepted now. Clones share one list, so a replacement applies to all.
#[derive(Clone, Default)]
pub struct Credentials(Arc<RwLock<Vec<Credential>>>);

/// A file does not hold a credential.
#[derive(Debug, thiserror::Error)]
#[error("a credential is one word of 32 to 512 ASCII characters, on a line of its own")]
pub struct BadCredential;

impl Credential {
    /// Reads the first credential of a file.
    pub fn parse(file: &[u8]) -> Result<Credential, BadCredential> {
        Credential::parse_all(file).map(|mut all| all.remove(0))
    }

    /// Reads a file of one or more credentials, one to a line. Blank lines and surrounding
    /// whitespace are ignored.
    pub fn parse_all(file: &[u8]) -> Result<Vec<Credential>, BadCredential> {
        let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let lines = file.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let all: Vec<_> =
            lines.filter(|line| !line.is_empty()).map(Credential::new).collect::<Result<_, _>>()?;
        if all.is_empty() { Err(BadCredential) } else { Ok(all) }
    }

    fn new(word: &[u8]) -> Result<Credential, BadCredential> {
        if !(32..=512).contains(&word.len()) || !word.iter().all(u8::is_ascii_graphic) {
            return Err(BadCredential);
        }
        let secret = String::from_utf8_lossy(word).into_owned();
        let mut header: AsciiMetadataValue =
            format!("Bearer {secret}").parse().map_err(|_| BadCredential)?;
        header.set_sensitive(true);
        Ok(Credential { secret, header })
    }

    /// Wraps a message in a request that presents this credential.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert(HEADER, self.header.clone());
        request
    }
}

impl Credentials {
    /// Accepts any of these.
    pub fn new(accepted: Vec<Credential>) -> Credentials {
        Credentials(Arc::new(RwLock::new(accepted)))
    }

    /// Replaces the list. It applies from the next request, on open connections too.
    pub fn replace(&self, accepted: Vec<Credential>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = accepted;
    }

    /// Whether nothing is accepted.
    pub fn is_empty(&self) -> bool {
        self.accepted().is_empty()
    }

    /// Whether any credential is in both lists.
    pub fn overlaps(&self, other: &Credentials) -> bool {
        self.accepted().iter().any(|credential| other.accept(&credential.secret))
    }

    fn accepted(&self) -> RwLockReadGuard<'_, Vec<Credential>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn accept(&self, shown: &str) -> bool {
        let shown = shown.trim().as_bytes();
        self.accepted().iter().any(|credential| shown.ct_eq(credential.secret.as_bytes()).into())
    }

    pub(crate) fn check(&self, request: Request<()>) -> Result<Request<()>, Status> {
        let header = request.metadata().get(HEADER).and_then(|value| value.to_str().ok());
        match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, shown)) if scheme.eq_ignore_ascii_case("bearer") => {
                let wrong = || Status::unauthenticated("the credential is wrong");
                self.accept(shown).then_some(request).ok_or_else(wrong)
            }
            _ => Err(Status::unauthenticated("give the metadata `authorization: Bearer ...`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORD: &str = "0123456789abcdef0123456789abcdef";

    fn accepting(file: &str) -> Credentials {
        Credentials::new(Credential::parse_all(file.as_bytes()).unwrap())
    }

    #[test]
    fn a_file_saved_by_an_editor_holds_the_same_credential() {
        let edited = Credential::parse(format!("\u{feff}{WORD}\r\n\r\n").as_bytes()).unwrap();
        assert!(accepting(WORD).check(edited.request(())).is_ok());
    }

    #[test]
    fn an_empty_or_short_file_is_no_credential() {
        assert!(
            ["", "\n", &WORD[1..]].iter().all(|file| Credential::parse(file.as_bytes()).is_err())
        );
    }

    #[test]
    fn only_the_whole_word_passes() {
        let longer = format!("{WORD}0");
        assert!(!accepting(&longer).accept(WORD) && !accepting(WORD).accept(&longer));
        assert!(accepting(WORD).check(Request::new(())).is_err());
    }

    #[test]
    fn each_line_of_a_file_is_accepted_and_a_blank_one_is_not() {
        let both = accepting(&format!("{WORD}0\r\n\r\n{WORD}\r\n"));
        assert_eq!(
            [&format!("{WORD}0"), WORD, ""].map(|word| both.accept(word)),
            [true, true, false]
        );
    }
}
