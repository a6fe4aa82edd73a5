//! How answers are printed. Every name in them may have been chosen to look like something else, so all text
//! from the input passes through [`escape`].

pub mod escape;
pub mod findings;
mod markdown;

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

pub use self::markdown::Markdown;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For a pull request comment
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

/// What a command prints, and whether it found nothing amiss.
pub struct Answer {
    pub text: String,
    pub passes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    Plain,
    Coloured,
}

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Palette {
    pub fn of_stdout() -> Self {
        let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        if io::stdout().is_terminal() && !is_unwanted { Self::Coloured } else { Self::Plain }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        match self {
            Self::Plain => text.into(),
            Self::Coloured => format!("\x1b[{}m{text}\x1b[0m", style as u8),
        }
    }
}

pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(escape::json(&serde_json::to_string_pretty(value)?) + "\n")
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// To standard error. If that is closed, the exit status still tells.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// What starts a line that is about one of several environments.
pub fn lead(environment: Option<&str>) -> String {
    environment.map(|name| format!("[{name}] ")).unwrap_or_default()
}

/// `1 error`, `2 errors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
