//! `marline reach`: who can open what?

use std::{collections::BTreeSet, fmt::Write};

use marline_kit::Key;
use marline_peering::{
    Cluster,
    trace::{Author, Connection, Network, Query, Services, Span, Unjudged, Way},
};
use serde::Serialize;

use crate::{
    output::{self, Answer, Format, Markdown, Palette, Style, escape},
    sources::{self, Sources},
    world::{Id, Kind, live::Scope},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only connections that start in these subnets
    #[arg(long, value_name = "NS[/VPC[/SUBNET]]")]
    from: Option<String>,

    /// Leave out connections that start in these subnets; it may be given several times
    #[arg(long, value_name = "NS[/VPC[/SUBNET]]")]
    except_from: Vec<String>,

    /// Only connections that end in these subnets
    #[arg(long, value_name = "NS[/VPC[/SUBNET]]")]
    to: Option<String>,

    /// Only this protocol and these ports, such as TCP/5432, UDP/5000-5999, SCTP or ICMP
    #[arg(long, value_name = "PROTOCOL[/PORTS]")]
    port: Option<Services>,

    /// Exit with 1 unless this is the answer
    #[arg(long, value_enum)]
    expect: Option<Expectation>,

    #[arg(long, short, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    sources: sources::Args,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
enum Expectation {
    /// No connection, and nothing that cannot be judged
    None,
    /// At least one connection that gets replies
    Some,
}

#[derive(Serialize)]
struct Report {
    connections: Vec<Line>,
    unjudged: Vec<Doubt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<Expectation>,
    passes: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    from: End,
    to: End,
    /// `All`, or words such as `TCP/5432`.
    ports: Vec<String>,
    #[serde(skip)]
    brief: String,
    path: Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<String>,
    replies: bool,
    allowed_by: BTreeSet<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
}

#[derive(Serialize)]
struct End {
    /// Absent beyond the VPCs.
    #[serde(skip_serializing_if = "Option::is_none")]
    subnet: Option<String>,
    addresses: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Path {
    Direct,
    Via,
    Gateway,
    External,
}

#[derive(Serialize)]
struct Doubt {
    objects: Vec<Id>,
    rule: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
}

pub fn main(args: &Args, palette: Palette) -> anyhow::Result<Answer> {
    let input = super::readable(&args.sources, Scope::Network)?;
    let mut report =
        Report { connections: Vec::new(), unjudged: Vec::new(), expected: args.expect, passes: true };
    let mut places = Vec::new();
    for sources in &input.environments {
        let cluster = super::network(sources)?;
        if !sources.is_as_is {
            cluster.settle();
        }
        places.push(report.add(args, sources, &cluster));
    }
    report.passes &= args.expect != Some(Expectation::Some) || !report.connections.is_empty();
    // A place need not be in every environment, but one that is in none is a typo.
    for path in args.except_from.iter().map(Some).chain([None]) {
        let error =
            |found: &Vec<(Option<&String>, anyhow::Error)>| found.iter().position(|(it, _)| *it == path);
        if let Some(at) =
            places.iter().map(error).collect::<Option<Vec<_>>>().and_then(|all| all.first().copied())
        {
            return Err(places.swap_remove(0).swap_remove(at).1);
        }
    }
    let text = match args.output {
        Format::Text => report.text(palette),
        Format::Json => output::json(&report)?,
        Format::Github => {
            let level = if report.passes { "notice" } else { "error" };
            report.text(Palette::Plain) + &format!("::{level} title=marline reach::{}\n", report.verdict())
        }
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown.paragraph("### marline reach");
            markdown.block("text", &report.text(Palette::Plain));
            markdown.finish()
        }
    };
    Ok(Answer { text, passes: report.passes })
}

/// The objects that a person would edit.
pub fn objects(cluster: &Cluster, author: &Author) -> Vec<Id> {
    match author {
        Author::Vpc(name) => vec![Kind::Vpc.id(Key::cluster(name))],
        Author::Subnet(name) => vec![Kind::Subnet.id(Key::cluster(name))],
        Author::Declared(own, other) => {
            let entry = cluster.declaration(own, other).map(|(peering, _)| peering).or_else(|| {
                cluster.declarations(own).into_iter().min_by_key(|it| it.spec.accept_peers.is_empty())
            });
            entry.iter().map(|peering| Kind::VpcPeering.id(Key::of(&**peering))).collect()
        }
    }
}

impl Line {
    fn of(cluster: &Cluster, connection: &Connection, environment: Option<String>) -> Self {
        let Connection { from, source, destination, way, services, is_answered, authors } = connection;
        let end = |subnet: Option<&String>, span: &Span| End {
            subnet: subnet.cloned(),
            addresses: span.to_string(),
        };
        Self {
            from: end(Some(&from.title), source),
            to: end(way.subnet().map(|place| &place.title), destination),
            ports: if services.is_all() { vec![services.to_string()] } else { services.words() },
            brief: services.brief(),
            path: match way {
                Way::Direct(_) => Path::Direct,
                Way::Through(..) => Path::Via,
                Way::Gateway(..) => Path::Gateway,
                Way::External => Path::External,
            },
            gateway: way.gateway().map(|(place, address)| format!("{address} in {}", place.title)),
            replies: *is_answered,
            allowed_by: authors.iter().flat_map(|author| objects(cluster, author)).collect(),
            environment,
        }
    }

    fn way(&self) -> String {
        let way = match (&self.gateway, self.path) {
            (Some(gateway), _) => format!("through {gateway}"),
            (None, Path::External) => "on the external network".into(),
            (None, _) => "directly".into(),
        };
        let replies = if self.replies { "" } else { ", with no reply" };
        let allowed = if self.allowed_by.is_empty() {
            String::new()
        } else {
            format!("; allowed by {}", list(&self.allowed_by))
        };
        format!("{way}{replies}{allowed}")
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.subnet {
            Some(subnet) => write!(f, "{subnet} ({})", self.addresses),
            None => f.write_str(&self.addresses),
        }
    }
}

impl Report {
    /// Adds one environment's answer. Returns the places that it lacks; `None` stands for `--from` and `--to`.
    fn add<'a>(
        &mut self,
        args: &'a Args,
        sources: &Sources,
        cluster: &Cluster,
    ) -> Vec<(Option<&'a String>, anyhow::Error)> {
        let (network, mut lacking) = (Network::of(cluster), Vec::new());
        let select = |path: &String| network.select(cluster, path);
        let except_from = args
            .except_from
            .iter()
            .filter_map(|it| select(it).map_err(|error| lacking.push((Some(it), error.into()))).ok());
        let except_from = except_from.collect();
        let (from, to) =
            match (args.from.as_ref().map(select).transpose(), args.to.as_ref().map(select).transpose()) {
                (Ok(from), Ok(to)) => (from, to),
                (Err(error), _) | (_, Err(error)) => {
                    lacking.push((None, error.into()));
                    return lacking;
                }
            };
        let query =
            Query { from, except_from, to, services: args.port.clone().unwrap_or_else(Services::all) };
        let mut answer = network.answer(&query);
        if !sources.after.is_live {
            answer.unjudged.extend(network.blind_spots(cluster, &query));
        }
        let is_bystander = sources.name.is_some() && sources.after.all(Kind::Vpc).next().is_none();
        self.passes &= match args.expect {
            None => true,
            Some(Expectation::None) => answer.connections.is_empty() && answer.unjudged.is_empty(),
            Some(Expectation::Some) => is_bystander || answer.connections.iter().any(|it| it.is_answered),
        };
        let environment = || sources.name.clone();
        self.connections.extend(answer.connections.iter().map(|it| Line::of(cluster, it, environment())));
        let doubt = |Unjudged { author, rule }| Doubt {
            objects: objects(cluster, &author),
            rule,
            environment: environment(),
        };
        self.unjudged.extend(answer.unjudged.into_iter().map(doubt));
        lacking
    }

    fn text(&self, palette: Palette) -> String {
        let mut text = String::new();
        for line in &self.connections {
            let head = escape::line(&format!(
                "{}{} -> {}  {}",
                output::lead(line.environment.as_deref()),
                line.from,
                line.to,
                line.brief
            ))
            .to_string();
            let _ =
                writeln!(text, "{}\n    {}", palette.paint(Style::Bold, &head), escape::line(&line.way()));
        }
        for Doubt { objects, rule, environment } in &self.unjudged {
            let line = format!(
                "{}Cannot be judged, in {}: {rule}",
                output::lead(environment.as_deref()),
                list(objects)
            );
            let _ = writeln!(text, "{}", palette.paint(Style::Yellow, &escape::line(&line)));
        }
        text + &palette.paint(if self.passes { Style::Green } else { Style::Red }, &self.verdict()) + "\n"
    }

    fn verdict(&self) -> String {
        let doubts = if self.unjudged.is_empty() {
            String::new()
        } else {
            format!(", and {} that cannot be judged", output::counted(self.unjudged.len(), "thing"))
        };
        let expected = match (self.expected, self.passes) {
            (None, _) => "",
            (Some(_), true) => ", as expected",
            (Some(Expectation::None), false) => ", where none was expected",
            (Some(Expectation::Some), false) => ", where one that gets replies was expected",
        };
        format!("{}{doubts}{expected}.", output::counted(self.connections.len(), "connection"))
    }
}

fn list<'i>(objects: impl IntoIterator<Item = &'i Id>) -> String {
    objects.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
