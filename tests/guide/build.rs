//! Cuts the Rust out of the guide, so that the `guide` tests compile and run what a reader pastes.
//!
//! A block that opens with `// PATH` is written under that name. Any other is a program of its own.

use std::path::Path;
use std::{env, fs};

const GUIDE: &str = "../docs/guide.md";

fn main() {
    println!("cargo::rerun-if-changed={GUIDE}");
    let guide = fs::read_to_string(GUIDE).expect("the guide").replace("\r\n", "\n");
    let (out, mut modules) = (env::var("OUT_DIR").expect("cargo's OUT_DIR"), String::new());
    for (index, block) in guide.split("\n```rust\n").skip(1).enumerate() {
        let (code, _) = block.split_once("\n```\n").expect("a block that ends");
        let path = code.lines().next().and_then(|line| line.strip_prefix("// "));
        let name = path.map_or(format!("block_{index}"), |path| path.replace(['/', '.'], "_"));
        let extra = match path {
            Some("src/lib.rs") => "",
            Some(path) if path.starts_with("tests/") => "use crate::src_lib_rs as meadow;",
            // These two need a network, so they are only compiled.
            Some("src/main.rs") => {
                "use crate::src_lib_rs as meadow; const _: fn() -> std::process::ExitCode = main;"
            }
            Some(_) => "use crate::src_lib_rs as meadow; const _: fn() = || drop(main());",
            None => "#[test] fn runs() { main() }",
        };
        modules += &format!("mod {name} {{\n{code}\n{extra}\n}}\n");
    }
    fs::write(Path::new(&out).join("guide.rs"), modules).expect("a writable OUT_DIR");
}
