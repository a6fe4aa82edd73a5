//! `marline import`: today's hand-made links as VpcPeerings.

use std::fmt::Write;

use marline_peering::import::{Import, import};

use crate::{
    output::{self, Answer, Format, Markdown, escape},
    sources,
    world::{Kind, live::Scope},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    sources: sources::Args,
}

pub fn main(args: &Args) -> anyhow::Result<Answer> {
    let sources = super::readable(&args.sources, Scope::Network)?
        .only(|it| it.after.all(Kind::Vpc).next().is_some())?;
    let cluster = super::network(&sources)?;
    let import = import(&cluster, &sources.git.cloud_peers);
    let tally = format!(
        "{}; {} that they cannot express, and {} that they open",
        output::counted(import.peerings.len(), "VpcPeering"),
        output::counted(import.inexpressible.len(), "thing"),
        output::counted(import.opened.len(), "connection"),
    );
    let text = match args.output {
        Format::Json => output::json(&import)?,
        Format::Text => {
            // The manifests usually go to a file.
            output::note(&format!("{tally}\n"));
            manifests(&import)?
        }
        Format::Github => {
            let notes = import.inexpressible.iter().map(|note| escape::github(note, false));
            notes.fold(manifests(&import)?, |text, note| {
                text + "::error title=marline import::" + &note + "\n"
            })
        }
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown.paragraph(&format!("### marline import\n\n{tally}."));
            markdown.block("yaml", &manifests(&import)?);
            markdown.finish()
        }
    };
    Ok(Answer { text, passes: import.inexpressible.is_empty() })
}

fn manifests(import: &Import) -> anyhow::Result<String> {
    let mut text = String::new();
    let lists = [
        ("These cannot express:", &import.inexpressible),
        ("These open what does not work today:", &import.opened),
    ];
    for (heading, notes) in lists.into_iter().filter(|(_, notes)| !notes.is_empty()) {
        writeln!(text, "# {heading}")?;
        notes.iter().try_for_each(|note| writeln!(text, "#   {}", escape::line(note)))?;
    }
    for peering in &import.peerings {
        write!(text, "---\n{}", serde_saphyr::to_string(peering)?)?;
    }
    Ok(text)
}
