//! Holds the generator and the package together. `cargo xtask test engines csharp` compiles and runs both.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use zoneweave::codec::Shape;
use zoneweave::{Body, Game, LoadError, Login, Spawn, Tick, Vec3, WorldInfo};

use super::model::Type;
use super::names::OF_CLIENT;
use super::*;

struct Empty;

impl Game for Empty {
    const NAME: &'static str = "empty";
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Empty)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}
}

fn package() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../engines/csharp")
}

fn read(file: &str) -> String {
    fs::read_to_string(package().join(file)).unwrap().replace("\r\n", "\n")
}

#[test]
fn the_package_has_zoneweaves_own_types_as_they_are_now() {
    const FILE: &str = "Runtime/Values/Types.g.cs";
    let schema = GameSchema::of::<Empty>();
    let model = Model::new(&schema);
    let fresh = Text::file("Zoneweave", |out| {
        for declared in &model.types[..schema.fixed_types] {
            declarations::write(&model, declared, out);
        }
    });
    // With the mark, `bindings` would take the file for one of its own.
    let fresh = fresh.replacen(crate::MARK, "Written by a test in crates/bindings/src/csharp.", 1);
    if env::var_os("ZONEWEAVE_BLESS").is_some() {
        fs::write(package().join(FILE), &fresh).unwrap();
    }
    assert!(read(FILE) == fresh, "{FILE} is stale: run this test with ZONEWEAVE_BLESS=1");
}

#[test]
fn no_lookup_can_hide_a_member_of_the_packages_client() {
    let source = read("Runtime/Client.cs") + &read("Runtime/GameClient.cs");
    let members = source.lines().filter_map(|line| {
        let rest =
            line.strip_prefix("        public ").or(line.strip_prefix("        protected "))?;
        let head = rest.split(['(', '{', '=']).next()?.trim_end().trim_end_matches("<T>");
        head.rsplit_once(' ').map(|(_, name)| name)
    });
    assert_eq!(BTreeSet::from_iter(members), OF_CLIENT.split_whitespace().collect());
}

/// Unity ignores a file of a package that has no `.meta`.
#[test]
fn each_file_of_the_package_has_a_meta_file_with_its_own_guid() {
    let (mut dirs, mut guids) = (vec![package()], BTreeSet::new());
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.to_str().unwrap();
            if let Some(asset) = name.strip_suffix(".meta") {
                assert!(Path::new(asset).exists(), "{name} is for no file");
            } else if !name.ends_with('~')
                && !path.file_name().unwrap().to_str().unwrap().starts_with('.')
            {
                let meta = fs::read_to_string(format!("{name}.meta"));
                let meta = meta.unwrap_or_else(|_| panic!("{name} has no .meta"));
                let guid = meta.lines().find_map(|line| line.strip_prefix("guid: ")).unwrap();
                assert!(guid.len() == 32 && guids.insert(guid.to_owned()), "{name}: {guid}");
                dirs.extend(path.is_dir().then_some(path));
            }
        }
    }
    let version = format!("\"version\": \"{}\"", env!("CARGO_PKG_VERSION"));
    assert!(read("package.json").contains(&version));
}

#[test]
fn null_stands_for_none_only_where_it_can() {
    let schema = GameSchema::of::<Empty>();
    let name = |shape| Model::new(&schema).name(&Type::of(&shape));
    let option = |shape| Shape::Option(Box::new(shape));
    assert_eq!(name(option(Shape::Text)), "string?");
    assert_eq!(name(option(option(Shape::Text))), "global::Zoneweave.Optional<string>?");
    let map = Shape::Map(Box::new(option(Shape::Bool)), Box::new(option(Shape::Bool)));
    assert!(name(map).ends_with("Dictionary<global::Zoneweave.Optional<bool>, bool?>"));
}

#[test]
fn a_doc_comment_stays_a_comment() {
    let text = Text::file("N", |out| out.docs("`a<b`\u{2028}class X {} & `", ""));
    assert!(text.contains("/// <c>a&lt;b</c>\n    /// class X {} &amp; `\n"), "{text}");
}
