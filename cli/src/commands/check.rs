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
    /// The manifests before this change; what was Ready there must stay so, and what only they have is pruned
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
    let input = args.sources.load(Scope::Everything, &args.base)?;
    let mut rehearsal = None;
    let reviews = input.environments.iter().map(|sources| {
        let (review, last) = Review::of(sources);
        rehearsal = Some(last);
        review
    });
    let review = Review::of_all(&input, reviews.collect());
    let passes = review.passes(args.strict);
    let text = match args.output {
        Format::Text => {
            findings::text(&review.findings, palette) + &findings::ending(&review, passes, palette)
        }
        Format::Json => output::json(&review)?,
        Format::Github => {
            findings::github(&review.findings, args.strict)
                + &findings::ending(&review, passes, Palette::Plain)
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
    std::mem::forget((input, rehearsal));
    Ok(Answer { text, passes })
}
