//! `marline check`: will this commit be Ready?

use std::path::PathBuf;

use crate::{
    output::{self, Answer, Format, Markdown, Palette, findings},
    review::Review,
    sources,
    world::live::Scope,
};

#[derive(clap::Args)]
pub struct Args {
    /// The manifests before this change; what only they have is taken as pruned
    #[arg(long, value_name = "PATH")]
    pub base: Vec<PathBuf>,

    /// Fail also for what could not be evaluated
    #[arg(long)]
    pub strict: bool,

    #[arg(long, short, value_enum, default_value_t)]
    pub output: Format,

    #[command(flatten)]
    pub sources: sources::Args,
}

pub fn main(args: &Args, palette: Palette) -> anyhow::Result<Answer> {
    let sources = args.sources.load(Scope::Everything, &args.base)?;
    let (review, rehearsal) = Review::of(&sources);
    let passes = review.passes(args.strict);
    let text = match args.output {
        Format::Text => {
            findings::text(&review.findings, palette) + &findings::coloured_summary(&review, passes, palette)
        }
        Format::Json => output::json(&review)?,
        Format::Github => {
            findings::github(&review.findings, args.strict) + &findings::summary(&review.summary) + "\n"
        }
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown.paragraph(&format!("### marline check {}", if passes { "passes" } else { "fails" }));
            markdown.paragraph(&findings::summary(&review.summary));
            findings::markdown(&review, &mut markdown);
            markdown.finish()
        }
    };
    // The process is about to end, and freeing every object would take a tenth of its time.
    std::mem::forget((sources, rehearsal));
    Ok(Answer { text, passes })
}
