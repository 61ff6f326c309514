//! Commands, queries, inputs and replies for a client that speaks several versions.
//!
//! Such a value can be on its way when its link changes version, and a gateway cannot encode it again. So
//! its body is a list of *forms*, each with the versions that read it. A client that speaks one version
//! sends and gets the value alone.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use zoneweave::codec::{
    self, BitReader, BitWriter, ClientVersion, DecodeError, Decoded, MAX_DEPTH, Schema,
};
use zoneweave::{Game, State};
use zoneweave_engine::{ClientVersions, Disagreement};

use crate::{DisconnectReason, MAX_COMMAND, MAX_COMMAND_FORMS, MAX_INPUT};

/// The most that a form adds to a body, beside its bytes.
const FORM_OVERHEAD_BYTES: usize = 8;

/// A value's wire form in some consecutive versions.
struct Form {
    versions: RangeInclusive<u32>,
    bytes: Vec<u8>,
}

/// The versions that a client speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientRange {
    /// The first.
    pub oldest: u32,
    /// The last.
    pub newest: u32,
}

impl ClientRange {
    /// Those of this build of a game.
    pub fn of<G: Game>() -> ClientRange {
        ClientRange { oldest: G::OLDEST_CLIENT_VERSION, newest: G::CLIENT_VERSION }
    }

    /// Returns a version that the server has named, if the client speaks it.
    pub fn check(self, version: ClientVersion) -> Decoded<ClientVersion> {
        let is_spoken = (self.oldest..=self.newest).contains(&version.0);
        is_spoken.then_some(version).ok_or(DecodeError::Invalid("client version"))
    }

    /// Decodes a reply, which has one form.
    pub fn read_reply<T: State>(self, body: &[u8]) -> Decoded<T> {
        if self.is_single() {
            return codec::from_wire_at(body, ClientVersion(self.newest));
        }
        let form = self.unpack(body)?.pop().ok_or(DecodeError::Invalid("form"))?;
        codec::from_wire_at(&form.bytes, ClientVersion(*form.versions.end()))
    }

    fn is_single(self) -> bool {
        self.oldest == self.newest
    }

    /// `forms` are newest first.
    fn pack(self, mut forms: Vec<Form>) -> Vec<u8> {
        if self.is_single() {
            return forms.pop().map(|form| form.bytes).unwrap_or_default();
        }
        let (mut out, mut next) = (BitWriter::default(), self.newest);
        for Form { versions, bytes } in forms {
            out.flag(true);
            out.number((next - versions.end()).into(), 0);
            out.number((versions.end() - versions.start()).into(), 0);
            out.blob(&bytes);
            next = versions.start() - 1;
        }
        out.flag(false);
        out.bytes().to_vec()
    }

    fn unpack(self, body: &[u8]) -> Decoded<Vec<Form>> {
        let (input, mut forms, mut next) = (&mut BitReader::new(body), Vec::new(), self.newest);
        let below = |version: u32, count: u32| {
            let below = version.checked_sub(count).filter(|below| *below >= self.oldest.max(1));
            below.ok_or(DecodeError::Invalid("form"))
        };
        while input.flag()? {
            let last = below(next, input.number(0)?)?;
            let first = below(last, input.number(0)?)?;
            forms.push(Form { versions: first..=last, bytes: input.blob()? });
            next = first - 1;
        }
        input.finish()?;
        Ok(forms)
    }
}

/// A zone's or a partition's end of its link to a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientLink {
    version: ClientVersion,
    client: ClientRange,
}

impl ClientLink {
    /// The link to a client that has sent these [`ClientVersions`], or why there can be none.
    pub fn agree(own: &ClientVersions, sent: &[u8]) -> Result<ClientLink, DisconnectReason> {
        let other: ClientVersions =
            codec::from_wire(sent).map_err(|_| DisconnectReason::Malformed)?;
        let version = own.agree(&other).map_err(|why| match why {
            Disagreement::OtherTooNew => DisconnectReason::ServerOutdated,
            Disagreement::OtherTooOld | Disagreement::Layout => DisconnectReason::UpdateRequired,
        })?;
        let client = ClientRange { oldest: other.oldest().0, newest: other.newest().0 };
        Ok(ClientLink { version, client })
    }

    /// The link that a client would have, for one that is not attached.
    pub fn expected(own: &ClientVersions, client: ClientRange) -> Option<ClientLink> {
        let version = own.newest().min(ClientVersion(client.newest));
        (version >= own.oldest() && version.0 >= client.oldest)
            .then_some(ClientLink { version, client })
    }

    /// The version that the link speaks.
    pub fn version(self) -> ClientVersion {
        self.version
    }

    /// All that the client speaks.
    pub fn client(self) -> ClientRange {
        self.client
    }

    /// Decodes a command or a query. It gives `None` if that has no form in the link's version.
    pub fn read_command<T: State>(self, body: &[u8]) -> Decoded<Option<T>> {
        self.read(body, MAX_COMMAND)
    }

    /// Decodes an input. It gives `None` if that has no form in the link's version.
    pub fn read_input<T: State>(self, body: &[u8]) -> Decoded<Option<T>> {
        self.read(body, MAX_INPUT)
    }

    /// Encodes a reply, unless it has no form in the link's version.
    pub fn write_reply<T: State>(self, reply: T) -> Option<Vec<u8>> {
        let bytes = wire_form(reply, self.version)?;
        Some(self.client.pack(vec![Form { versions: self.version.0..=self.version.0, bytes }]))
    }

    fn read<T: State>(self, body: &[u8], max_bytes: usize) -> Decoded<Option<T>> {
        let form = self.find(body, max_bytes)?;
        form.map(|bytes| codec::from_client_at(&bytes, self.version)).transpose()
    }

    fn find(self, body: &[u8], max_bytes: usize) -> Decoded<Option<Cow<'_, [u8]>>> {
        let bytes = if self.client.is_single() {
            Some(Cow::Borrowed(body))
        } else {
            let mut forms = self.client.unpack(body)?.into_iter();
            forms.find(|form| form.versions.contains(&self.version.0)).map(|form| form.bytes.into())
        };
        match bytes {
            Some(bytes) if bytes.len() > max_bytes => Err(DecodeError::TooLarge),
            bytes => Ok(bytes),
        }
    }
}

/// Why a client cannot send a command or a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsendable {
    /// A zone would refuse its size or depth.
    TooLarge,
    /// None of the client's versions has all of it.
    NoForm,
}

/// A client's encoder for one type.
#[derive(Clone, Debug)]
pub struct FormWriter {
    client: ClientRange,
    /// The versions that share each of the type's layouts, newest first.
    layouts: Vec<RangeInclusive<u32>>,
}

impl FormWriter {
    /// For values of `T`.
    pub fn of<T: State>(client: ClientRange) -> FormWriter {
        let (mut layouts, mut later) = (Vec::<RangeInclusive<u32>>::new(), None);
        for version in (client.oldest..=client.newest).rev() {
            let mut schema = Schema::at(ClientVersion(version));
            T::describe(&mut schema);
            let is_same = later.replace(schema.fingerprint()) == Some(schema.fingerprint());
            let last = layouts.pop_if(|_| is_same).map_or(version, |layout| *layout.end());
            layouts.push(version..=last);
        }
        FormWriter { client, layouts }
    }

    /// Encodes a command or a query for each version that has all of it. The oldest forms are left out
    /// if they do not all fit.
    pub fn command<T: State>(&self, command: &T) -> Result<Vec<u8>, Unsendable> {
        if !command.nests_within(MAX_DEPTH) {
            return Err(Unsendable::TooLarge);
        }
        let (mut forms, mut room) = (Vec::<Form>::new(), MAX_COMMAND_FORMS);
        for layout in &self.layouts {
            let version = ClientVersion(*layout.end());
            if !is_whole(command, version) {
                continue;
            }
            let bytes = codec::to_wire_at(command, version);
            let fits =
                bytes.len() <= MAX_COMMAND && codec::from_client_at::<T>(&bytes, version).is_ok();
            match forms.last_mut() {
                None if !fits => return Err(Unsendable::TooLarge),
                Some(last) if last.bytes == bytes && *last.versions.start() == version.0 + 1 => {
                    last.versions = *layout.start()..=*last.versions.end();
                }
                _ if fits && bytes.len() + FORM_OVERHEAD_BYTES <= room => {
                    room -= bytes.len() + FORM_OVERHEAD_BYTES;
                    forms.push(Form { versions: layout.clone(), bytes });
                }
                _ => {}
            }
        }
        if forms.is_empty() { Err(Unsendable::NoForm) } else { Ok(self.client.pack(forms)) }
    }

    /// Encodes an input that is downgraded to the link's version, unless it is too large. It adds the
    /// layouts on either side if they fit, as the link may change to one of those on the way.
    pub fn input<T: State>(&self, input: &T, link: ClientVersion) -> Option<Vec<u8>> {
        let own = self.layouts.iter().position(|layout| layout.contains(&link.0))?;
        let bytes = codec::to_wire_at(input, link);
        let mut room = MAX_INPUT.checked_sub(bytes.len())?;
        let mut beside = |index: Option<usize>| {
            let versions = self.layouts.get(index?)?.clone();
            let bytes = wire_form(input.clone(), ClientVersion(*versions.end()))?;
            room = room.checked_sub(bytes.len() + FORM_OVERHEAD_BYTES)?;
            Some(Form { versions, bytes })
        };
        let (older, newer) = (beside(Some(own + 1)), beside(own.checked_sub(1)));
        let own = Form { versions: self.layouts[own].clone(), bytes };
        Some(self.client.pack([newer, Some(own), older].into_iter().flatten().collect()))
    }
}

/// As [`codec::downgrade`], but a value whose stand-in panics has no form.
///
/// A stand-in is the game's code, and runs where no entity could be quarantined for it, as for another
/// zone's broadcast. A restart would only meet the same value and the same client again.
pub fn downgrade<T: State>(mut value: T, version: ClientVersion) -> Option<T> {
    let has_form = catch_unwind(AssertUnwindSafe(|| value.downgrade(version)));
    has_form.unwrap_or(false).then_some(value)
}

/// Whether a version has all of a value. A field that it lacks must be at its default.
pub fn is_whole<T: State>(value: &T, version: ClientVersion) -> bool {
    downgrade(value.clone(), version).is_some_and(|downgraded| downgraded.state_eq(value))
}

/// What a version is sent for a value, if anything.
pub fn wire_form<T: State>(value: T, version: ClientVersion) -> Option<Vec<u8>> {
    Some(codec::to_wire_at(&downgrade(value, version)?, version))
}

/// What a version is sent, if anything, for a value that this build has encoded with [`codec::to_wire`].
pub fn downgrade_encoded<T: State>(whole: &[u8], version: ClientVersion) -> Option<Vec<u8>> {
    wire_form(codec::from_wire::<T>(whole).ok()?, version)
}

pub(crate) fn write_version(version: ClientVersion, out: &mut BitWriter) {
    out.number(u64::from(version.0) - 1, 0);
}

pub(crate) fn read_version(input: &mut BitReader<'_>) -> Decoded<ClientVersion> {
    Ok(ClientVersion(input.number::<u32>(0)?.saturating_add(1)))
}
