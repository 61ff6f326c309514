//! Cuts the Rust out of the guide and the topic pages, so that the `guide` tests compile and run
//! what a reader pastes.
//!
//! A block that opens with `// PATH` is that file of the guide's crate, `meadow`. Any other block is
//! a program of its own, and its `main` runs as a test.

use std::path::{Path, PathBuf};
use std::{env, fs};

const GUIDE: &str = "../docs/guide.md";
const TOPICS: &str = "../docs/topics";

fn main() {
    println!("cargo::rerun-if-changed={GUIDE}");
    println!("cargo::rerun-if-changed={TOPICS}");
    let topics = fs::read_dir(TOPICS).expect("the topics' folder");
    let mut pages: Vec<PathBuf> = topics.map(|entry| entry.expect("a topic").path()).collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    pages.insert(0, GUIDE.into());

    let modules: String = pages.iter().map(|page| modules_of(page)).collect();
    let out = env::var("OUT_DIR").expect("cargo's OUT_DIR");
    fs::write(Path::new(&out).join("guide.rs"), modules).expect("a writable OUT_DIR");
}

/// One module for each Rust block of a page.
fn modules_of(page: &Path) -> String {
    let text = fs::read_to_string(page).expect("a readable page").replace("\r\n", "\n");
    let blocks: Vec<&str> = text.split("\n```rust\n").skip(1).collect();
    assert_eq!(
        blocks.len(),
        text.matches("```rust").count(),
        "{} has a Rust block that would not be tested, because it is indented or has attributes",
        page.display()
    );
    let stem = page.file_stem().expect("a file name").to_string_lossy();
    let mut modules = String::new();
    for (index, block) in blocks.into_iter().enumerate() {
        let (code, _) = block.split_once("\n```\n").expect("a block that ends");
        let path = code.lines().next().and_then(|line| line.strip_prefix("// "));
        let name = path.map_or(format!("{stem}_{index}"), str::to_owned);
        let name = name.replace(['/', '.', '-'], "_");
        let extra = match path {
            Some("src/lib.rs") => "",
            Some(path) if path.starts_with("tests/") => "use crate::src_lib_rs as meadow;",
            // The server and the example client need a network, so they are only compiled.
            Some("src/main.rs") => {
                "use crate::src_lib_rs as meadow; const _: fn() -> std::process::ExitCode = main;"
            }
            Some(_) => "use crate::src_lib_rs as meadow; const _: fn() = || drop(main());",
            None => "#[test] fn runs() { main() }",
        };
        modules += &format!("mod {name} {{\n{code}\n{extra}\n}}\n");
    }
    modules
}
