//! What other controllers wrote into a status, which outlasts our writes.

use serde_json::Value;

/// Which condition types are ours. A type that a new status has always is.
#[derive(Clone, Copy, Default)]
pub struct Ownership {
    /// Those that we write only at times. Unless they are known, every type without a domain is ours.
    pub occasional: Option<&'static [&'static str]>,
}

impl Ownership {
    fn is_ours(self, condition: &Value) -> bool {
        let type_ = condition["type"].as_str().unwrap_or_default();
        ["Ready", "Stalled"].contains(&type_)
            || self.occasional.map_or(!type_.contains('/'), |all| all.contains(&type_))
    }

    /// Carries the others' conditions over from `old` to `new`.
    pub fn keep_conditions(self, new: &mut Value, old: &Value) {
        let written = list(&new["conditions"]).to_vec();
        let is_foreign =
            |it: &&Value| !self.is_ours(it) && !written.iter().any(|ours| ours["type"] == it["type"]);
        let foreign: Vec<_> = list(&old["conditions"]).iter().filter(is_foreign).cloned().collect();
        if let Some(new) = new.as_object_mut().filter(|_| !foreign.is_empty()) {
            let mut all = [written, foreign].concat();
            // In the order that they had, or two controllers would reorder them for ever.
            let place =
                |it: &Value| list(&old["conditions"]).iter().position(|before| before["type"] == it["type"]);
            all.sort_by_key(|it| place(it).unwrap_or(usize::MAX));
            new.insert("conditions".into(), all.into());
        }
    }

    /// The same within the entries of a list. An entry with none of our conditions is another's too.
    pub fn keep_entries(self, new: &mut Value, old: &Value, name: &str, keys: &[&str]) {
        let mut entries = list(&new[name]).to_vec();
        for (position, before) in list(&old[name]).iter().enumerate() {
            let is_same = |entry: &Value| keys.iter().all(|key| entry[key] == before[key]);
            // Most entries are where they were.
            let at = entries
                .get(position)
                .is_some_and(is_same)
                .then_some(position)
                .or_else(|| entries.iter().position(is_same));
            let conditions = list(&before["conditions"]);
            match at {
                Some(at) => self.keep_conditions(&mut entries[at], before),
                None if !conditions.is_empty() && !conditions.iter().any(|it| self.is_ours(it)) => {
                    entries.push(before.clone());
                }
                None => {}
            }
        }
        if let Some(new) = new.as_object_mut().filter(|_| !entries.is_empty()) {
            new.insert(name.into(), entries.into());
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holder(name: &str, types: &[&str]) -> Value {
        json!({"name": name, "conditions": types.iter().map(|type_| json!({"type": type_})).collect::<Vec<_>>()})
    }

    #[test]
    fn ours_come_and_go_and_the_others_stay_where_they_are() {
        let old = holder("a", &["dns.example/Published", "Ready", "Stalled", "Warm", "Audited"]);
        let table = [
            (None, &["dns.example/Published", "Ready", "New"][..]),
            (Some(&["Warm"][..]), &["dns.example/Published", "Ready", "Audited", "New"]),
        ];
        for (occasional, expected) in table {
            let mut new = holder("a", &["Ready", "New"]);
            Ownership { occasional }.keep_conditions(&mut new, &old);
            assert_eq!(new, holder("a", expected));
        }
    }

    #[test]
    fn our_entries_go_and_the_others_stay() {
        let old = json!({"peers": [holder("gone", &["Ready"]), holder("kept", &["Ready", "Audited"]), holder("theirs", &["Audited"])]});
        let mut new = json!({"peers": [holder("kept", &["Ready"])]});
        Ownership { occasional: Some(&[]) }.keep_entries(&mut new, &old, "peers", &["name"]);
        assert_eq!(
            new,
            json!({"peers": [holder("kept", &["Ready", "Audited"]), holder("theirs", &["Audited"])]})
        );
    }
}
