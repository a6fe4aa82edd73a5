//! A graph as Mermaid and as DOT. Nodes are named by number, so that no name from the input is ever syntax.

use std::fmt::Write;

use super::{Edge, Graph, State};
use crate::output::escape;

fn colour(state: State) -> &'static str {
    match state {
        State::Ready => "#2da44e",
        State::Unknown => "#8c959f",
        State::Failing => "#cf222e",
    }
}

pub fn mermaid(graph: &Graph) -> String {
    let mut text = String::from("flowchart LR\n");
    for (at, node) in graph.nodes.iter().enumerate() {
        let lines: Vec<_> = node.lines.iter().map(|line| escape::mermaid(line)).collect();
        let _ = writeln!(text, "  n{at}[\"{}\"]:::{}", lines.join("<br>"), <&str>::from(node.state));
    }
    for Edge { from, to, state, label, directed } in &graph.edges {
        let arrow = match (*state == State::Ready, directed) {
            (true, true) => "-->",
            (true, false) => "---",
            (false, true) => "-.->",
            (false, false) => "-.-",
        };
        let label =
            if label.is_empty() { String::new() } else { format!("|\"{}\"|", escape::mermaid(label)) };
        let _ = writeln!(text, "  n{from} {arrow}{label} n{to}");
    }
    for state in [State::Ready, State::Unknown, State::Failing] {
        let _ =
            writeln!(text, "  classDef {} stroke:{},stroke-width:2px", <&str>::from(state), colour(state));
    }
    text
}

pub fn dot(graph: &Graph) -> String {
    let mut text = String::from("digraph marline {\n  rankdir=LR\n  node [shape=box, penwidth=2]\n");
    for (at, node) in graph.nodes.iter().enumerate() {
        let lines: Vec<_> = node.lines.iter().map(|line| escape::dot(line)).collect();
        let _ = writeln!(text, "  n{at} [label=\"{}\", color=\"{}\"]", lines.join("\\n"), colour(node.state));
    }
    for Edge { from, to, state, label, directed } in &graph.edges {
        let (style, heads) = (
            if *state == State::Ready { "solid" } else { "dashed" },
            if *directed { "forward" } else { "none" },
        );
        let (label, colour) = (escape::dot(label), colour(*state));
        let _ = writeln!(
            text,
            "  n{from} -> n{to} [label=\"{label}\", color=\"{colour}\", style={style}, dir={heads}]"
        );
    }
    text + "}\n"
}
