//! Paths as Envoy matches them.

/// A path prefix in the form that Envoy gives a request's path before matching it: `%7E` is `~`, and `.` and
/// `..` are resolved. Other escapes are in upper case, and there is no trailing slash but in `/`.
pub fn normalize_prefix(prefix: &str) -> String {
    let decoded = map_escapes(prefix, |byte| {
        let is_unreserved = byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        if is_unreserved { char::from(byte).into() } else { format!("%{byte:02X}") }
    });
    let mut segments = Vec::new();
    for segment in decoded.trim_end_matches('/').split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    format!("/{}", segments.join("/").trim_end_matches('/'))
}

/// The prefixes to match. Envoy leaves the case of an escape as the client wrote it.
pub(crate) fn spellings(prefix: &str) -> Vec<String> {
    let upper = normalize_prefix(prefix);
    let lower = map_escapes(&upper, |byte| format!("%{byte:02x}"));
    let mut all = vec![upper];
    // As it was written too, if it mixes cases.
    for other in [lower, prefix.trim_end_matches('/').to_owned()] {
        if other.eq_ignore_ascii_case(&all[0]) && !all.contains(&other) {
            all.push(other);
        }
    }
    all
}

/// The same for a whole path, whose trailing slash counts.
pub fn normalize_path(path: &str) -> String {
    let (stem, last) = (normalize_prefix(path), path.rsplit('/').next().unwrap_or_default());
    let ends_open = matches!(&*last.to_ascii_lowercase().replace("%2e", "."), "" | "." | "..");
    if ends_open && stem != "/" { stem + "/" } else { stem }
}

pub(crate) fn exact_spellings(path: &str) -> Vec<String> {
    let end = if normalize_path(path) == normalize_prefix(path) { "" } else { "/" };
    spellings(path).into_iter().map(|stem| stem + end).collect()
}

fn map_escapes(text: &str, map: impl Fn(u8) -> String) -> String {
    let mut parts = text.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let escape = part.split_at_checked(2).filter(|(hex, _)| hex.bytes().all(|it| it.is_ascii_hexdigit()));
        match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => done + &map(byte) + rest,
            None => done + "%" + part,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_matched_as_requests_will_spell_it() {
        let table = [
            ("/", vec!["/"]),
            ("/a/", vec!["/a"]),
            ("/%7Euser/%41", vec!["/~user/A"]),
            ("/a/./b/../c", vec!["/a/c"]),
            ("/%2e%2E/a/..", vec!["/"]),
            ("/caf%c3%A9", vec!["/caf%C3%A9", "/caf%c3%a9", "/caf%c3%A9"]),
            ("/a%20b", vec!["/a%20b"]),
            ("/100%/%+1", vec!["/100%/%+1"]),
        ];
        for (prefix, expected) in table {
            assert_eq!(spellings(prefix), expected, "{prefix}");
        }
    }
}
