//! A field that cannot be state gives one error, at that field, which says what to use.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The newest build of `zoneweave` beside this test. Cargo has just brought it up to date.
fn library(deps: &Path) -> PathBuf {
    let files = std::fs::read_dir(deps).unwrap().map(Result::unwrap).filter(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("libzoneweave-") && name.ends_with(".rlib")
    });
    files.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path()
}

/// Each error that the compiler prints for a library.
fn errors(source: &str) -> Vec<String> {
    let test = std::env::current_exe().unwrap();
    let deps = test.parent().unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata", "--color=never"])
        .args(["-Awarnings", "--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("-Ldependency={}", deps.display()))
        .arg(format!("--extern=zoneweave={}", library(deps).display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    rustc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let printed =
        format!("\n{}", String::from_utf8_lossy(&rustc.wait_with_output().unwrap().stderr));
    let errors = printed.split("\nerror").skip(1).filter(|error| !error.starts_with(": aborting"));
    errors.map(str::to_owned).collect()
}

#[test]
fn each_unsupported_field_gives_one_error_that_names_a_replacement() {
    let fields = [
        ("f32", "an integer in a fixed unit"),
        ("Vec<Option<f64>>", "an integer in a fixed unit"),
        ("std::collections::HashMap<u8, u8>", "use `BTreeMap`"),
        ("std::collections::HashSet<u8>", "use `BTreeSet`"),
        ("usize", "a fixed width"),
        ("&'static str", "use `String`"),
        ("std::sync::Arc<u8>", "use the value itself"),
        ("std::rc::Rc<u8>", "use the value itself"),
        ("Option<std::cell::RefCell<u8>>", "use the value itself"),
        ("std::time::Instant", "use `Tick`"),
        ("std::time::Duration", "use milliseconds"),
        ("Own", "add `#[derive(State)]`"),
        ("(u8, Own)", "add `#[derive(State)]`"),
    ];
    let mut source =
        "#![forbid(unsafe_code)] #[derive(Clone, Debug, PartialEq)] struct Own;\n".to_owned();
    for (index, (ty, _)) in fields.iter().enumerate() {
        let shape = [("struct", "{ a: u8, b:", "}"), ("enum", "{ A, B(u8, ", ") }")];
        let (kind, open, close) = shape[index % 2];
        source += &format!(
            "#[derive(zoneweave::State, Clone, Debug, PartialEq)] {kind} T{index} {open}\n{ty}\n{close} \
             #[derive(zoneweave::State, Clone, Debug, PartialEq)] struct User{index}(Vec<T{index}>);\n"
        );
    }
    let errors = errors(&source);
    assert_eq!(errors.len(), fields.len(), "{}", errors.join("\nerror"));
    for (index, (ty, advice)) in fields.iter().enumerate() {
        let place = format!("--> <anon>:{}:1\n", 3 + 3 * index);
        let error = errors.iter().find(|error| error.contains(&place));
        let is_right = |error: &String| {
            error.contains("cannot be part of a game's state") && error.contains(advice)
        };
        assert!(error.is_some_and(is_right), "{ty}: {error:?}");
    }
}
