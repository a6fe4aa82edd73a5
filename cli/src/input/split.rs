//! Cuts a file into documents without parsing them.

use std::ops::Range;

use serde::de::IgnoredAny;

/// The documents that have any content. It stops soon after there are more than `most`.
pub fn documents(text: &str, most: usize) -> Vec<Range<usize>> {
    json_stream(text, most).unwrap_or_else(|| yaml_stream(text, most))
}

/// JSON objects need no separator.
fn json_stream(text: &str, most: usize) -> Option<Vec<Range<usize>>> {
    let json = Some(text).filter(|text| text.trim_start().starts_with('{'))?;
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    let (mut ranges, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next().filter(|_| ranges.len() <= most) {
        value.ok()?;
        let end = values.byte_offset();
        ranges.push(end - text[start..end].trim_start().len()..end);
        start = end;
    }
    Some(ranges)
}

fn yaml_stream(text: &str, most: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut offset) = (Vec::new(), None, 0);
    for whole in text.split_inclusive('\n') {
        let end = offset + whole.len();
        // Files that were joined bring their byte-order marks along.
        let line = whole.strip_prefix('\u{feff}').unwrap_or(whole);
        let after = |marker| {
            line.strip_prefix(marker).filter(|rest| rest.chars().next().is_none_or(char::is_whitespace))
        };
        let rest = after("---").or_else(|| after("..."));
        if rest.is_some() {
            ranges.extend(start.take().map(|start| start..offset));
        }
        if start.is_none() && !line.starts_with('%') {
            let content = rest.unwrap_or(line);
            let is_blank = content.trim_start().chars().next().is_none_or(|first| first == '#');
            start = (!is_blank).then_some(end - content.len());
        }
        offset = end;
        if ranges.len() > most {
            break;
        }
    }
    ranges.extend(start.map(|start| start..text.len()));
    ranges
}
