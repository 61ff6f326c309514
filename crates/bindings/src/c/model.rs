//! The C types of a game. Each list, map, array and option gets a struct of its own, and `()` gets nothing.
//!
//! A declared type's name starts with a capital, and any other's does not, so the two never collide.

use std::collections::BTreeSet;

use heck::ToSnakeCase;
use zoneweave::codec::{Declaration, Field, Shape, Sort};
use zoneweave_schema::GameSchema;

/// The keywords of C and C++, and the macros in lower case of common headers and compilers.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch cdecl char \
    class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit \
    continue decltype default delete do double dynamic_cast else emit enum errno explicit export extern false \
    far float for friend goto i386 if imaginary inline int interface linux long mips mutable namespace near \
    new noexcept noreturn not not_eq nullptr operator or or_eq pascal private protected public register \
    reinterpret_cast requires restrict return short signals signed sizeof slots small static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef typeid \
    typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// `name` is the suffix of its functions in zoneweave_flat.h.
    Primitive { name: String, c: String },
    /// By its index in [`Model::nodes`].
    Node(usize),
}

pub struct Member {
    pub name: String,
    pub docs: &'static str,
    pub of: Type,
    /// Whether it is behind a pointer, because it contains the type that it is a member of.
    pub is_pointer: bool,
}

pub struct Case {
    /// The suffix of its constant.
    pub name: &'static str,
    pub docs: &'static str,
    /// Its name in the union.
    pub member: String,
    /// Whether it has one unnamed field, which is then the union's member.
    pub is_bare: bool,
    pub members: Vec<Member>,
}

/// A list, an array or an option of `()` has no member.
pub enum Form {
    /// A struct with one unnamed integer.
    Alias(Type),
    Struct(Vec<Member>),
    /// An enum in which no variant has a field.
    Number(Vec<Case>),
    Union(Vec<Case>),
    List(Option<Type>),
    Array(Option<Member>, usize),
    Option(Option<Member>),
}

pub struct Node {
    /// Without the game's prefix.
    pub name: String,
    pub docs: &'static str,
    pub form: Form,
}

impl Node {
    /// What it holds in place, unless that is made a pointer.
    pub fn members(&self) -> Vec<&Member> {
        match &self.form {
            Form::Alias(_) | Form::Number(_) | Form::List(_) => Vec::new(),
            Form::Struct(members) => members.iter().collect(),
            Form::Union(cases) => cases.iter().flat_map(|case| &case.members).collect(),
            Form::Array(member, _) | Form::Option(member) => member.iter().collect(),
        }
    }

    fn members_mut(&mut self) -> Vec<&mut Member> {
        match &mut self.form {
            Form::Alias(_) | Form::Number(_) | Form::List(_) => Vec::new(),
            Form::Struct(members) => members.iter_mut().collect(),
            Form::Union(cases) => cases.iter_mut().flat_map(|case| &mut case.members).collect(),
            Form::Array(member, _) | Form::Option(member) => member.iter_mut().collect(),
        }
    }
}

pub struct Model {
    /// Starts every public name.
    pub prefix: String,
    /// The schema's types at their own indices, and then the others.
    pub nodes: Vec<Node>,
    declared: usize,
}

impl Model {
    pub fn new(schema: &GameSchema) -> Model {
        let named = schema.types.iter().zip(&schema.names).map(|(declaration, name)| Node {
            name: name.clone(),
            docs: declaration.docs,
            form: Form::Struct(Vec::new()),
        });
        let mut model = Model {
            prefix: prefix(schema.game),
            nodes: named.collect(),
            declared: schema.types.len(),
        };
        for (index, declaration) in schema.types.iter().enumerate() {
            model.nodes[index].form = model.form(declaration);
        }
        model
    }

    pub fn c_name(&self, of: &Type) -> String {
        match of {
            Type::Primitive { c, .. } => c.clone(),
            Type::Node(index) => format!("{}_{}", self.prefix, self.nodes[*index].name),
        }
    }

    /// The function that does `verb`, which is `read` or `write`.
    pub fn codec(&self, verb: &str, of: &Type) -> String {
        format!("zw_{verb}_{}", self.name(Some(of)))
    }

    fn name<'a>(&'a self, of: Option<&'a Type>) -> &'a str {
        match of {
            None => "unit",
            Some(Type::Primitive { name, .. }) => name,
            Some(Type::Node(index)) => &self.nodes[*index].name,
        }
    }

    /// The type of a shape, which is added if it is new. `()` has none.
    pub fn type_of(&mut self, shape: &Shape) -> Option<Type> {
        let primitive = |name: &str, c: &str| Type::Primitive { name: name.into(), c: c.into() };
        Some(match shape {
            Shape::Unit => return None,
            Shape::Bool => primitive("bool", "bool"),
            Shape::Char => primitive("u32", "uint32_t"),
            Shape::Int { bits: 128, is_signed: true } => primitive("i128", "zw_i128"),
            Shape::Int { bits: 128, is_signed: false } => primitive("u128", "zw_u128"),
            Shape::Int { bits, is_signed: true } => {
                primitive(&format!("i{bits}"), &format!("int{bits}_t"))
            }
            Shape::Int { bits, .. } => primitive(&format!("u{bits}"), &format!("uint{bits}_t")),
            Shape::Text => primitive("string", "zw_string"),
            Shape::EntityId => primitive("id", "zw_id"),
            Shape::Declared(index) => Type::Node(*index),
            Shape::List(item) | Shape::Set(item) => {
                let item = self.type_of(item);
                self.add(format!("list_{}", self.name(item.as_ref())), Form::List(item))
            }
            Shape::Array(item, len) => {
                let item = self.type_of(item);
                let name = format!("array{len}_{}", self.name(item.as_ref()));
                self.add(name, Form::Array(member("items", item.filter(|_| *len > 0)), *len))
            }
            Shape::Map(key, value) => {
                let (key, value) = (self.type_of(key), self.type_of(value));
                let name = format!("{}_{}", self.name(key.as_ref()), self.name(value.as_ref()));
                let members = member("key", key).into_iter().chain(member("value", value));
                let entry = self.add(format!("entry_{name}"), Form::Struct(members.collect()));
                self.add(format!("map_{name}"), Form::List(Some(entry)))
            }
            Shape::Option(value) => {
                let value = self.type_of(value);
                let name = format!("option_{}", self.name(value.as_ref()));
                self.add(name, Form::Option(member("value", value)))
            }
        })
    }

    fn add(&mut self, name: String, form: Form) -> Type {
        Type::Node(self.nodes.iter().position(|node| node.name == name).unwrap_or_else(|| {
            self.nodes.push(Node { name, docs: "", form });
            self.nodes.len() - 1
        }))
    }

    fn form(&mut self, Declaration { sort, variants, .. }: &Declaration) -> Form {
        if *sort != Sort::Enum {
            return match (sort, &variants[0].fields[..]) {
                (Sort::Struct, [Field { name: "0", shape: shape @ Shape::Int { .. }, .. }]) => {
                    Form::Alias(self.type_of(shape).expect("an integer has a type"))
                }
                (_, fields) => Form::Struct(self.members(fields)),
            };
        }
        let names =
            self.escape(variants.iter().map(|variant| variant.name.to_snake_case()).collect());
        let cases = variants.iter().zip(names).map(|(variant, member)| Case {
            name: variant.name,
            docs: variant.docs,
            member,
            is_bare: matches!(variant.fields[..], [Field { name: "0", .. }]),
            members: self.members(&variant.fields),
        });
        let cases: Vec<_> = cases.collect();
        if cases.iter().all(|case| case.members.is_empty()) {
            Form::Number(cases)
        } else {
            Form::Union(cases)
        }
    }

    fn members(&mut self, fields: &[Field]) -> Vec<Member> {
        let names = self.escape(fields.iter().map(|field| field.name.into()).collect());
        let member = |(field, name): (&Field, String)| {
            Some(Member {
                name,
                docs: field.docs,
                of: self.type_of(&field.shape)?,
                is_pointer: false,
            })
        };
        fields.iter().zip(names).filter_map(member).collect()
    }

    /// Makes the names of one struct's members legal and distinct.
    fn escape(&self, names: Vec<String>) -> Vec<String> {
        let mut taken = BTreeSet::new();
        let escape = |name: &String| {
            if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
                return format!("_{name}");
            }
            // In C++, a member may not have the name of a type that its struct uses.
            let may_be_type = name.ends_with("_t")
                || name.starts_with("zw_")
                || name.starts_with(&format!("{}_", self.prefix));
            let may_be_macro = !name.contains(char::is_lowercase);
            let is_reserved = RESERVED.split(' ').any(|word| word == name);
            if may_be_type || may_be_macro || is_reserved {
                format!("{name}_")
            } else {
                name.clone()
            }
        };
        let distinct = |name: &String| {
            let mut escaped = escape(name);
            while (escaped != *name && names.contains(&escaped)) || !taken.insert(escaped.clone()) {
                escaped.push('_');
            }
            escaped
        };
        names.iter().map(distinct).collect()
    }

    /// Puts each declared type that would contain itself behind a pointer. Call it once all types are added.
    pub fn break_cycles(&mut self) {
        let held = |node: &Node| node.members().iter().map(|member| member.of.clone()).collect();
        let contents: Vec<_> =
            (0..self.declared).map(|index| self.reach([Type::Node(index)], held)).collect();
        for (index, node) in self.nodes.iter_mut().enumerate() {
            for member in node.members_mut() {
                let Type::Node(inner) = member.of else { continue };
                member.is_pointer = contents.get(inner).is_some_and(|all| all.contains(&index));
            }
        }
    }

    /// The nodes among `from`, and all that `next` leads to from them.
    pub fn reach(
        &self,
        from: impl IntoIterator<Item = Type>,
        next: impl Fn(&Node) -> Vec<Type>,
    ) -> BTreeSet<usize> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(of) = pending.pop() {
            if let Type::Node(index) = of
                && found.insert(index)
            {
                pending.extend(next(&self.nodes[index]));
            }
        }
        found
    }
}

fn member(name: &str, of: Option<Type>) -> Option<Member> {
    Some(Member { name: name.into(), docs: "", of: of?, is_pointer: false })
}

/// The game's name as an identifier, apart from Zoneweave's own names and files.
fn prefix(game: &str) -> String {
    let name = game.replace(|letter: char| !letter.is_ascii(), " ").to_snake_case();
    let is_ours = matches!(name.split('_').next(), Some("zw" | "zoneweave"));
    match name.starts_with(|first: char| first.is_ascii_lowercase()) && !is_ours {
        true => name,
        false => format!("game_{name}").trim_end_matches('_').into(),
    }
}
