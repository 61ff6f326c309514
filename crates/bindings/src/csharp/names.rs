//! Turns Rust's names into identifiers that C# accepts, and that differ within their scope.

use std::collections::BTreeSet;

use heck::ToUpperCamelCase;

/// The members of every type.
pub const OF_OBJECT: &str =
    "Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString";

/// The members that a generated client inherits from the package.
pub const OF_CLIENT: &str = "CallLookup Command Connect Cut Dispose Impair IsDisposed Leave Me Named \
    Others Phase Poll Predicted Press Private Public Query QueuePlace RaiseEvent ReadPredicted ReadPrivate \
    ReadPublic ReadStats ReadWorld ServerPosition SetInput SetToken Stats Subscribe UnsmoothedPosition \
    Unsubscribe World WorldRevision WriteCommand WriteInput WriteName WriteOptions";

const KEYWORDS: &str = "abstract as base bool break byte case catch char checked class const continue \
    decimal default delegate do double else enum event explicit extern false finally fixed float for foreach \
    goto if implicit in int interface internal is lock long namespace new null object operator out override \
    params private protected public readonly ref return sbyte sealed short sizeof stackalloc static string \
    struct switch this throw true try typeof uint ulong unchecked unsafe ushort using virtual void volatile \
    while";

/// The names that are taken in a namespace or a type.
#[derive(Default)]
pub struct Scope(BTreeSet<String>);

impl Scope {
    /// Each list has spaces between its names.
    pub fn with(lists: &[&str]) -> Scope {
        Scope(lists.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect())
    }

    /// Takes `name`. If that is taken, `suffix` goes after it, and if need be a number.
    pub fn take(&mut self, name: &str, suffix: &str) -> String {
        let numbered = (2..).map(|number| format!("{name}{suffix}{number}"));
        let mut choices = [name.to_owned(), format!("{name}{suffix}")].into_iter().chain(numbered);
        choices.find(|name| self.0.insert(name.clone())).expect("the numbers do not end")
    }
}

/// The name of a type or a member, which is never a keyword as those are in lower case.
pub fn pascal(name: &str) -> String {
    identifier(&name.trim_start_matches("r#").to_upper_camel_case())
}

/// A name in upper camel case, with an underscore before it if it does not start with a letter.
pub fn identifier(name: &str) -> String {
    if name.starts_with(char::is_alphabetic) { name.to_owned() } else { format!("_{name}") }
}

/// The parameter that sets a field.
pub fn parameter(field: &str) -> String {
    let mut letters = field.chars();
    let first = letters.next().map(|first| first.to_ascii_lowercase());
    let name: String = first.into_iter().chain(letters).collect();
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) {
        format!("@{name}")
    } else {
        name
    }
}
