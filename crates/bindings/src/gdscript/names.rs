//! Gives each type, variant and field a name that GDScript allows and that nothing else has.

use std::collections::BTreeSet;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use zoneweave::codec::{Declaration, Field, Shape, Sort, Variant};
use zoneweave_schema::GameSchema;

/// The classes, built-in types, singletons and global enums of Godot 4.4 to 4.7, from its
/// `extension_api.json`. Not even an inner class or a constant may have one of these names.
const GODOT_NAMES: &str = include_str!("godot_names.txt");

/// GDScript's keywords, and the members that every object has.
const RESERVED_MEMBERS: &str = "and as assert await bool break breakpoint call call_deferred callv \
    can_translate_messages cancel_free class class_name connect const continue disconnect elif else \
    emit_signal enum extends false float for free func get get_class get_instance_id get_meta \
    get_property_list get_reference_count get_script has_meta has_method has_signal if in init_ref \
    int is is_class is_connected match namespace new not notification null or pass preload \
    property_list_changed reference return script script_changed self set set_meta set_script \
    signal static super to_string tr tr_n trait true unreference var void when while yield";

/// The class that holds the types which are the same in every game.
pub const FIXED: &str = "Zoneweave";

/// What a declared type is in GDScript.
pub enum Form {
    /// A struct around one integer, of this shape, is an `int`.
    Int(Shape),
    /// `Vec3` is a `Vector3i`.
    Vector,
    /// An enum with no data, and the names of its variants.
    Enum(String, Vec<String>),
    /// A struct or a tuple.
    Class(Class),
    /// An enum with data: a base class, and a subclass for each variant.
    Family(Class, Vec<Class>),
}

/// An inner class may not have the name of any global class in the studio's project, such as `Item`, but
/// a constant may. So a class has a long name, and a constant gives it the short one.
#[derive(Clone)]
pub struct Class {
    pub short: String,
    pub long: String,
}

/// The names of all of a game's types.
pub struct Names<'a> {
    pub schema: &'a GameSchema,
    /// The class that holds the game's types.
    pub game: String,
    /// One for each of the schema's types. `ClientEvent` has none, as it becomes signals.
    forms: Vec<Option<Form>>,
    /// The class of what a command or a query gives.
    pub outcome: Class,
}

impl<'a> Names<'a> {
    pub fn new(schema: &'a GameSchema) -> Self {
        let game = game_class(schema.game);
        let (fixed, own) = (0..schema.fixed_types, schema.fixed_types + 1..schema.types.len());
        let mut forms = Scope::new(FIXED).forms(schema, fixed);
        forms.push(None);
        let mut scope = Scope::new(&game);
        let outcome = scope.class("Outcome");
        forms.extend(scope.forms(schema, own));
        Names { schema, game, forms, outcome }
    }

    pub fn form(&self, index: usize) -> &Form {
        self.forms[index].as_ref().expect("no type holds a `ClientEvent`")
    }

    /// The class that holds a type.
    pub fn holder(&self, index: usize) -> &str {
        if index < self.schema.fixed_types { FIXED } else { &self.game }
    }
}

/// The GDScript class that holds the types of the game with this name.
pub fn game_class(game: &str) -> String {
    let name = game.to_upper_camel_case();
    let is_taken = ["", "Client", "Codec"].iter().any(|end| is_godot_name(&format!("{name}{end}")))
        || name.starts_with(FIXED)
        || super::ADD_ON.iter().any(|(file, _)| *file == format!("{}.gd", name.to_snake_case()));
    let is_identifier = name.starts_with(char::is_alphabetic);
    if is_taken || !is_identifier { format!("Game{name}") } else { name }
}

fn is_godot_name(name: &str) -> bool {
    GODOT_NAMES.split_whitespace().any(|taken| taken == name)
}

/// The names in use within one class that holds types.
struct Scope {
    holder: String,
    taken: BTreeSet<String>,
}

impl Scope {
    fn new(holder: &str) -> Scope {
        let own = ["", "Client", "Codec"].map(|end| format!("{holder}{end}"));
        let add_on = " Client Codec Content Dev Id Native Reader Space Spawner Writer".split(' ');
        let add_on = add_on.map(|end| format!("{FIXED}{end}"));
        let others = GODOT_NAMES.split_whitespace().chain(["PI", "TAU", "INF", "NAN"]);
        let taken = others.map(str::to_owned).chain(own).chain(add_on).collect();
        Scope { holder: holder.to_owned(), taken }
    }

    fn forms(&mut self, schema: &GameSchema, range: std::ops::Range<usize>) -> Vec<Option<Form>> {
        // Types are named before variants and long names, so that they are the last to be changed.
        let shorts: Vec<_> = range.clone().map(|index| self.claim(&schema.names[index])).collect();
        let form = |(index, short): (usize, String)| {
            let declaration = &schema.types[index];
            let is_vector = index < schema.fixed_types && declaration.name == "Vec3";
            Some(if is_vector { Form::Vector } else { self.form(declaration, short) })
        };
        range.zip(shorts).map(form).collect()
    }

    fn form(&mut self, declaration: &Declaration, short: String) -> Form {
        let variants = &declaration.variants[..];
        match (declaration.sort, variants) {
            (Sort::Enum, [_, ..]) if variants.iter().all(|variant| variant.fields.is_empty()) => {
                Form::Enum(short, constants(variants))
            }
            (Sort::Enum, _) => {
                let name = |variant: &Variant| short.clone() + &variant.name.to_upper_camel_case();
                let classes = variants.iter().map(|variant| self.class(&name(variant))).collect();
                Form::Family(self.lengthen(short), classes)
            }
            (Sort::Struct, [Variant { fields, .. }]) => match &fields[..] {
                [Field { name: "0", shape: shape @ Shape::Int { bits: ..=64, .. }, .. }] => {
                    Form::Int(shape.clone())
                }
                _ => Form::Class(self.lengthen(short)),
            },
            _ => Form::Class(self.lengthen(short)),
        }
    }

    fn class(&mut self, name: &str) -> Class {
        let short = self.claim(name);
        self.lengthen(short)
    }

    fn lengthen(&mut self, short: String) -> Class {
        Class { long: self.claim(&format!("{}{short}", self.holder)), short }
    }

    fn claim(&mut self, name: &str) -> String {
        let mut name = name.to_owned();
        while !name.starts_with(char::is_alphabetic) || !self.taken.insert(name.clone()) {
            name.insert_str(0, "Game");
        }
        name
    }
}

/// Adds underscores to a name until it is not yet in `taken`.
pub fn distinct(taken: &mut BTreeSet<String>, mut name: String) -> String {
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}

fn constants(variants: &[Variant]) -> Vec<String> {
    let mut taken = BTreeSet::from(["PI", "TAU", "INF", "NAN"].map(str::to_owned));
    let constant = |variant: &Variant| {
        let name = variant.name.to_shouty_snake_case();
        let start = if name.starts_with(char::is_alphabetic) { "" } else { "V" };
        distinct(&mut taken, format!("{start}{name}"))
    };
    variants.iter().map(constant).collect()
}

/// A variant's fields, each with its name. Those of type `()` hold nothing, and are left out.
pub fn members(variant: &Variant) -> Vec<(String, &Field)> {
    let mut taken = RESERVED_MEMBERS.split_whitespace().map(str::to_owned).collect();
    let fields = variant.fields.iter().filter(|field| field.shape != Shape::Unit);
    let named = fields.map(|field| {
        let name = match field.name.to_snake_case() {
            name if name.starts_with(char::is_alphabetic) => name,
            _ if variant.fields.len() == 1 => "value".to_owned(),
            position => format!("item{position}"),
        };
        (distinct(&mut taken, name), field)
    });
    named.collect()
}

#[cfg(test)]
mod tests {
    use super::game_class;

    #[test]
    fn a_games_class_is_neither_godots_nor_the_add_ons() {
        let games = ["my-game", "tree", "spawner", "zoneweave-id", "2048"];
        let classes = ["MyGame", "GameTree", "GameSpawner", "GameZoneweaveId", "Game2048"];
        assert_eq!(games.map(game_class), classes);
    }
}
