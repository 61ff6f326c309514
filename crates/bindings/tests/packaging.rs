//! `cargo package` keeps only what is inside a crate, and a symbolic link does not survive a Windows checkout.

use std::fs;
use std::path::Path;

/// `depth` is how far `dir` is below the crate's root.
fn check(dir: &Path, depth: usize) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        assert!(!path.is_symlink(), "{} is a link", path.display());
        if path.is_dir() {
            check(&path, depth + 1);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let (source, outside) = (fs::read_to_string(&path).unwrap(), "../".repeat(depth + 1));
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let is_test = path.ends_with("tests.rs");
            assert!(is_test || !code.contains(&outside), "{} leaves the crate", path.display());
        }
    }
}

#[test]
fn every_embedded_file_is_inside_the_crate() {
    check(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), 1);
}
