//! The npm package, which is written with the bindings so that it is always of the same version as the wasm.

use crate::{File, MARK};

macro_rules! embed {
    ($($path:expr),*) => {
        [$(($path, include_str!(concat!("../../npm/", $path)))),*]
    };
}

macro_rules! modules {
    ($($name:literal),*) => {
        embed![$(concat!("src/", $name, ".js"), concat!("types/", $name, ".d.ts")),*]
    };
}

const MANIFEST: [(&str, &str); 1] = embed!["package.json"];
const MODULES: &[(&str, &str)] = &modules![
    "background",
    "client",
    "debug",
    "dev-login",
    "errors",
    "frame",
    "game",
    "host",
    "index",
    "library",
    "listeners",
    "promises",
    "reader",
    "socket",
    "timer-worker",
    "writer"
];

pub fn files() -> impl Iterator<Item = File> {
    MANIFEST.iter().chain(MODULES).map(|(path, text)| {
        let text = text.replace("\r\n", "\n");
        // JSON has no comments, and npm ignores this key.
        let text = match path.ends_with(".json") {
            true => text.replacen('{', &format!("{{ \"//\": \"{MARK}\","), 1),
            false => format!("// {MARK}\n{text}"),
        };
        File { name: format!("zoneweave/{path}"), text }
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn the_package_has_every_module_and_the_clients_own_socket_js() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let modules = root.join("npm/src");
        for entry in fs::read_dir(&modules).unwrap() {
            let path = format!("src/{}", entry.unwrap().file_name().display());
            assert!(super::MODULES.iter().any(|(known, _)| *known == path), "{path} is left out");
        }

        let [original, copy] = [root.join("../client/src/web"), modules]
            .map(|dir| fs::read_to_string(dir.join("socket.js")).unwrap());
        assert!(
            original == copy,
            "copy crates/client/src/web/socket.js to crates/bindings/npm/src"
        );
    }
}
