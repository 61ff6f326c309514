//! Keeps players' text from acting on an operator's terminal.

/// Writes as `\uXXXX` every character, but the newline, that a terminal would obey or that reorders a
/// line. JSON keeps its meaning, because those can be only inside its strings.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_directional = matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if is_directional || (c.is_control() && c != '\n') {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn json_keeps_its_meaning_and_loses_what_a_terminal_would_obey() {
        let value = json!({"key\u{7f}": "行会 \\\u{9b}2J \u{1b}[0m\n\u{202e}"});
        let shown = inert(&value.to_string());
        assert_eq!(shown, r#"{"key\u007f":"行会 \\\u009b2J \u001b[0m\n\u202e"}"#);
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
    }
}
