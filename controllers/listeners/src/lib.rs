//! The controller of ListenerSets, EnvoyFleets and Gateway API.
//!
//! ```text
//! objects ─▶ source ─▶ model ─▶ claims ─▶ attach ─▶ resolve ─▶ xds ─▶ Envoy
//!                        └────────┴─────────┴─────────┴──▶ faults ─▶ status
//! ```
//!
//! Each stage is a pure function, and imports only those before it. The [`Planner`] runs them. It records what
//! each read, with `incremental`, and after a change runs again only what read the changed thing. `envoys` makes
//! the Deployment and Service of a fleet or a Gateway that marline runs.
//!
//! The loops around the planner are in `controller`. On every replica, `program` takes changes through the planner
//! to Envoy, and writes nothing, so that traffic never waits for a write. On the leader, `publish` writes statuses
//! and ports, `credentials` keeps each fleet's client certificate, and `envoys` keeps what that stage makes.

mod attach;
mod claims;
mod controller;
mod envoys;
mod incremental;
pub mod model;
mod planner;
mod resolve;
mod source;
mod status;
mod xds;

pub use controller::{Settings, spawn};
pub use envoys::{PodSettings, planned_service};
pub use planner::{BackendShare, Effects, Entrance, Output, Planner, Role, Row, Table, Tiebreak, Updates};
pub use resolve::Found;
pub use source::{
    EndpointSlice, GatewayStores, Input, Observed, SERVED, fleet_of, is_ledger, ledger_of, references_of,
};
pub use status::{Acknowledged, Answers, GatewayReport, open_claim};

#[cfg(test)]
mod tests {
    /// Each may import those before it.
    const ORDER: [&str; 11] = [
        "incremental",
        "model",
        "source",
        "claims",
        "attach",
        "resolve",
        "xds",
        "status",
        "envoys",
        "planner",
        "controller",
    ];

    #[test]
    fn imports_run_one_way() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut checked = 0;
        for file in walkdir::WalkDir::new(&root)
            .into_iter()
            .map(|it| it.unwrap().into_path())
            .filter(|it| it.is_file())
        {
            let module = file
                .strip_prefix(&root)
                .unwrap()
                .iter()
                .next()
                .unwrap()
                .to_str()
                .unwrap()
                .trim_end_matches(".rs");
            if module == "lib" || file.iter().any(|part| part == "tests") {
                continue;
            }
            let allowed = &ORDER[..=ORDER.iter().position(|it| *it == module).expect(module)];
            for import in std::fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let mut depth = 0;
                let statement = import.split(';').next().unwrap();
                for part in statement.split_inclusive([',', '{', '}']) {
                    let name = part.trim().split([':', ',', '{', '}']).next().unwrap();
                    if !name.is_empty() && depth == usize::from(statement.starts_with('{')) {
                        assert!(allowed.contains(&name), "{} imports {name}", file.display());
                        checked += 1;
                    }
                    depth = depth + part.matches('{').count() - part.matches('}').count();
                }
            }
        }
        assert!(checked > 30);
    }
}
