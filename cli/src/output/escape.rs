//! Keeps text from the input from being taken for anything else.

use std::borrow::Cow;

/// What moves a terminal's cursor, breaks a line, or reverses or hides the text around it.
fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{61c}' | '\u{feff}')
}

fn replacing(text: &str, is_special: impl Fn(char) -> bool, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&is_special) {
        return text.into();
    }
    text.chars().map(|c| if is_special(c) { spell(c) } else { c.into() }).collect()
}

/// One line for a terminal or a log. `##[` starts a command in a CI log, anywhere on a line.
pub fn line(text: &str) -> Cow<'_, str> {
    let text =
        replacing(text, is_control, |c| if c == '\t' { " ".into() } else { c.escape_default().collect() });
    if text.contains("##[") { text.replace("##[", "##\\[").into() } else { text }
}

/// Printed JSON, in which only the ASCII controls have been escaped.
pub fn json(text: &str) -> String {
    replacing(text, |c| c != '\n' && is_control(c), |c| format!("\\u{:04x}", u32::from(c))).into_owned()
}

/// The message or, with more to escape, a property of a GitHub Actions command.
pub fn github(text: &str, is_property: bool) -> String {
    let is_special = |c| c == '%' || (is_property && (c == ':' || c == ','));
    replacing(&line(text), is_special, |c| format!("%{:02X}", u32::from(c))).into_owned()
}

/// Inside the quotes of a Mermaid label.
pub fn mermaid(text: &str) -> String {
    let is_special = |c: char| !(c.is_alphanumeric() || " -./,".contains(c));
    replacing(&line(text), is_special, |c| format!("#{};", u32::from(c))).into_owned()
}

/// Inside the quotes of a DOT label.
pub fn dot(text: &str) -> String {
    let spell = |c| if c == '&' { "&amp;".into() } else { format!("\\{c}") };
    replacing(&line(text), |c| matches!(c, '"' | '\\' | '&'), spell).into_owned()
}
