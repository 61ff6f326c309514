//! An export file, read as it is and then with its checksums made right.

#![no_main]

use xxhash_rust::xxh3::xxh3_64_with_seed;
use zoneweave_backup::{Build, FILE_FORMAT, check};
use zoneweave_engine::SaveRank;

/// The build that wrote the seeds.
const BUILD: Build =
    Build { game: "relic", rank: SaveRank { version: 2, size: 10 }, content_version: 1 };

/// The magic bytes and the format number.
const PREAMBLE_BYTES: usize = 12;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut sealed = file.to_vec();
    seal(&mut sealed);
    let whole = check(&sealed[..], BUILD).is_ok();
    if sealed != file {
        assert!(check(file, BUILD).is_err(), "a wrong checksum passed");
    }
    if whole {
        assert!(check(&sealed[..sealed.len() - 1], BUILD).is_err(), "a cut file passed");
    }
});

/// Rewrites the checksum of each frame, up to the first that is cut short.
fn seal(file: &mut [u8]) -> Option<()> {
    let (mut rest, mut checksum) = (file.get_mut(PREAMBLE_BYTES..)?, FILE_FORMAT.into());
    loop {
        let (size, frame) = rest.split_first_chunk_mut()?;
        let (payload, tail) = frame.split_at_mut_checked(u32::from_le_bytes(*size) as usize)?;
        let stated;
        (stated, rest) = tail.split_first_chunk_mut()?;
        checksum = xxh3_64_with_seed(payload, checksum);
        *stated = checksum.to_le_bytes();
    }
}
