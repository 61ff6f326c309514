//! Checks every Markdown file of the repository: its relative links and their anchors must resolve,
//! and the repository paths that it puts in backticks must exist.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Folders that git, a build or a command in the docs makes. They are not the repository's content.
const GENERATED: [&str; 5] = [".git", ".zoneweave", "keys", "node_modules", "target"];

/// The endings that mark `folder/file` in backticks as one of our files, whatever its first folder.
const SOURCE_ENDINGS: [&str; 5] = [".md", ".proto", ".rs", ".sh", ".toml"];

/// What one Markdown file defines and refers to.
#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    /// The targets of its links and images.
    links: Vec<String>,
    code_spans: Vec<String>,
    /// The files that it has the reader create, with a code block that opens with `// PATH`.
    readers_files: BTreeSet<String>,
}

impl Page {
    fn parse(text: &str) -> Page {
        let mut page = Page::default();
        let mut heading: Option<String> = None;
        let mut at_block_start = false;
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            if let (Some(heading), Event::Text(text) | Event::Code(text)) = (&mut heading, &event) {
                heading.push_str(text);
            }
            match &event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading.take().unwrap()),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Code(code) => page.code_spans.push(code.to_string()),
                Event::Text(code) if at_block_start => {
                    let path = code.lines().next().and_then(|line| line.strip_prefix("// "));
                    page.readers_files.extend(path.map(str::to_owned));
                }
                _ => {}
            }
            at_block_start = matches!(event, Event::Start(Tag::CodeBlock(_)));
        }
        page
    }

    /// Names a heading as GitHub does: lower case, hyphens for spaces, no other punctuation, and a
    /// number after a repeat.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let (mut anchor, mut repeats) = (name.clone(), 0);
        while !self.anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{name}-{repeats}");
        }
    }
}

/// A tree of files. Each path is from the root, with `/` between its parts.
#[derive(Default)]
struct Repository {
    /// Files and folders.
    paths: BTreeSet<String>,
    pages: BTreeMap<String, Page>,
}

impl Repository {
    fn read(root: &Path) -> Repository {
        let mut repository = Repository::default();
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder)).unwrap() {
                let entry = entry.unwrap();
                let name = entry.file_name().into_string().unwrap();
                if GENERATED.contains(&name.as_str()) {
                    continue;
                }
                let path = resolve(&folder, &name).unwrap();
                if entry.file_type().unwrap().is_dir() {
                    folders.push(path.clone());
                } else if name.ends_with(".md") {
                    let page = Page::parse(&fs::read_to_string(entry.path()).unwrap());
                    repository.pages.insert(path.clone(), page);
                }
                repository.paths.insert(path);
            }
        }
        repository
    }

    /// One line for each link or path that leads nowhere.
    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (path, page) in &self.pages {
            for link in &page.links {
                if !self.link_resolves(path, link) {
                    faults.push(format!("{path}: broken link {link}"));
                }
            }
            for span in &page.code_spans {
                if !page.readers_files.contains(span) && self.is_missing_path(path, span) {
                    faults.push(format!("{path}: no such path {span}"));
                }
            }
        }
        faults
    }

    fn link_resolves(&self, page: &str, link: &str) -> bool {
        if link.contains("://") || link.starts_with("mailto:") {
            return true;
        }
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { Some(page.to_owned()) } else { beside(page, file) };
        let Some(target) = target else { return false };
        if anchor.is_empty() {
            target.is_empty() || self.paths.contains(&target)
        } else {
            self.pages.get(&target).is_some_and(|page| page.anchors.contains(anchor))
        }
    }

    /// Whether a code span looks like a path in the repository, and names nothing there.
    fn is_missing_path(&self, page: &str, span: &str) -> bool {
        let Some((first, _)) = span.split_once('/') else { return false };
        if !span.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
            return false;
        }
        let exists = |path: Option<String>| path.is_some_and(|path| self.paths.contains(&path));
        if exists(resolve("", span)) || exists(beside(page, span)) {
            return false;
        }
        if self.paths.contains(first) {
            return true;
        }
        // A page may name a source file from the crate that it is describing, as in `zone/tick.rs`.
        let tail = format!("/{span}");
        SOURCE_ENDINGS.iter().any(|ending| span.ends_with(ending))
            && !self.paths.iter().any(|path| path.ends_with(&tail))
    }
}

/// Follows a relative path from the folder that holds a page.
fn beside(page: &str, relative: &str) -> Option<String> {
    resolve(page.rsplit_once('/').map_or("", |(folder, _)| folder), relative)
}

/// Follows a relative path from a folder. It gives `None` for a path that leaves the repository.
fn resolve(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The faults of a small repository in which docs/page.md has this text.
fn faults_of(text: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let files = [
        ("README.md", "# Top\n## A zone's `tick`, again\n## Top\n```sh\n# Comment\n```\n"),
        ("crates/game/src/lib.rs", ""),
        ("target/built.md", "[Not ours](gone.md)"),
        ("docs/page.md", text),
    ];
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Repository::read(root.path()).faults()
}

#[test]
fn every_link_and_path_in_the_docs_resolves() {
    let repository = Repository::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    for page in ["README.md", "docs/topics/testing.md", "examples/quest/README.md"] {
        assert!(!repository.pages[page].links.is_empty(), "no link was found in {page}");
    }
    let faults = repository.faults();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn a_broken_link_is_reported() {
    let links = [
        "gone.md",
        "README.md",
        "../../README.md",
        "../readme.md",
        "#gone",
        "../README.md#gone",
        "../README.md#comment",
        "../README.md#top-2",
        "../crates/game/src/lib.rs#top",
    ];
    for link in links {
        for text in [format!("![a]({link})"), format!("| a |\n|---|\n| [b]({link}) |")] {
            assert_eq!(faults_of(&text), [format!("docs/page.md: broken link {link}")]);
        }
    }
}

#[test]
fn a_missing_path_is_reported() {
    for path in ["crates/gone", "crates/game/src/gone.rs", "src/gone.rs", "moved/src/lib.rs"] {
        assert_eq!(faults_of(&format!("`{path}`")), [format!("docs/page.md: no such path {path}")]);
    }
}

#[test]
fn sound_links_and_other_code_spans_are_accepted() {
    let text = "# Here\n\
        [a](#here) [b](../README.md#a-zones-tick-again) [c](../README.md#top-1) [d](../crates/) \
        [e](https://example.com/gone.md) `[f](gone.md)`\n\n\
        `crates/game/` `game/src/lib.rs` `crates/*` `application/json` `/readyz` `docs/yours.rs`\n\
        ```rust\n// docs/yours.rs\n```\n";
    assert_eq!(faults_of(text), [""; 0]);
}
