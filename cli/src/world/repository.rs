//! What the files of one environment hold.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    rc::Rc,
};

use marline_kit::Key;
use serde_json::Value;

use super::{Id, Kind, Object, World, admit::Admission, crd::Crd};
use crate::{
    finding::{Finding, Reason, Severity},
    input::{Document, Field, File, Location, Reader, Refusal},
};

/// What an object's own text does not say.
#[derive(Clone, Copy)]
pub struct Defaults<'d> {
    /// For objects that have none.
    pub namespace: &'d str,
    pub vpc_name_prefix: &'d str,
}

#[derive(Default)]
pub struct Repository {
    pub world: World,
    pub findings: Vec<Finding>,
    /// How many documents are Kubernetes objects, of any kind.
    pub manifests: usize,
    /// How many there are of each kind that nothing reads.
    pub skipped: BTreeMap<String, usize>,
    /// The objects that the API server would refuse.
    pub refused: BTreeSet<Id>,
    /// The Vpcs that stand for a VirtualPrivateCloud.
    pub clouds: BTreeSet<Key>,
    /// What tenants call the Vpcs that those name as peers.
    pub cloud_peers: BTreeMap<String, Key>,
    /// Argo CD's, until they are followed.
    pub applications: Vec<Document>,
    /// Those of other projects' kinds that a planner reads.
    pub crds: Vec<Crd>,
    /// The version that each object of such a kind is written in.
    pub(super) versions: BTreeMap<Id, String>,
    /// The files that could not be opened.
    pub unread: BTreeSet<String>,
    /// Whether something was not rendered, so that any object may be missing.
    pub is_incomplete: bool,
}

impl Repository {
    pub fn read(
        &mut self,
        file: &Rc<File>,
        reader: &mut Reader,
        defaults: Defaults<'_>,
    ) -> Result<(), Refusal> {
        let (mut admission, mut findings) = (Admission { repository: self, defaults }, Vec::new());
        reader.read(file, &mut findings, |document: Document, found: &mut Vec<Finding>| {
            admission.admit(document, found)
        })?;
        self.findings.append(&mut findings);
        Ok(())
    }

    pub fn is_application(value: &Value) -> bool {
        value["kind"] == "Application"
            && value["apiVersion"].as_str().is_some_and(|it| it.starts_with("argoproj.io/"))
    }

    /// Takes in what another holds, as if its files came after ours.
    pub fn absorb(&mut self, mut other: Self) {
        self.findings.append(&mut other.findings);
        for (kind, objects) in other.world.objects {
            for (key, object) in objects {
                let twice = self.insert(kind.id(key), object);
                self.findings.extend(twice);
            }
        }
        other.skipped.into_iter().for_each(|(kind, count)| *self.skipped.entry(kind).or_default() += count);
        self.world.sealed.extend(other.world.sealed);
        self.refused.extend(other.refused);
        self.clouds.extend(other.clouds);
        self.cloud_peers.extend(other.cloud_peers);
        self.crds.extend(other.crds);
        self.versions.extend(other.versions);
        self.unread.extend(other.unread);
        self.manifests += other.manifests;
        self.is_incomplete |= other.is_incomplete;
    }

    /// Adds an object, and says so if that overrules another definition.
    pub(super) fn insert(&mut self, id: Id, mut object: Object) -> Option<Finding> {
        let mut twice = None;
        match self.world.get(&id) {
            // An empty Secret may be in Git for its labels, and be filled by its maker.
            Some(first) if first.maker.or(object.maker).is_some() => {
                object = if object.maker.is_some() {
                    object.labelled_as(first)
                } else {
                    first.clone().labelled_as(&object)
                };
            }
            Some(Object { json, origin: Some(first), .. }) if *json != object.json => {
                let name = Field::from("metadata.name");
                let message = format!(
                    "{} defines it differently, and this one stands: remove one of the two",
                    first.locate(&name)
                );
                let location = object.origin.as_ref().map(|it| it.locate(&name));
                let location = location
                    .map(|it| Location { excerpt: it.excerpt.filter(|_| id.kind != Kind::Secret), ..it });
                twice = Some(Finding::warning(Reason::DuplicateObject, &message).on(&id).at(location));
            }
            _ => {}
        }
        self.world.insert(id, object);
        twice
    }

    /// Whether no planner would be given anything.
    pub fn is_empty(&self) -> bool {
        !self.is_incomplete && self.refused.is_empty() && self.world.ids().next().is_none()
    }

    /// Whether it has more than the Namespaces and Secrets that any repository has.
    pub fn concerns_marline(&self) -> bool {
        let counts = |kind: Kind| kind.has_a_verdict() || matches!(kind, Kind::Vpc | Kind::Subnet);
        self.is_incomplete || self.world.ids().chain(self.refused.iter().cloned()).any(|id| counts(id.kind))
    }

    pub fn are_disjoint<'r>(all: impl IntoIterator<Item = &'r Self>) -> bool {
        let mut seen = HashSet::new();
        let ids = all
            .into_iter()
            .flat_map(|it| it.world.ids().chain(it.refused.iter().cloned()).collect::<HashSet<_>>());
        // Several parts may each bring the Namespace that they share.
        ids.filter(|id| id.kind != Kind::Namespace).all(|id| seen.insert(id))
    }

    /// The files that may hold objects which could not be told.
    pub fn gaps(&self) -> BTreeSet<&str> {
        let is_gap = |finding: &&Finding| {
            finding.object.is_none()
                && finding.severity != Severity::Warning
                && finding.reason != <&str>::from(Reason::Kustomization)
        };
        let files = self.findings.iter().filter(is_gap).filter_map(|it| Some(&*it.location.as_ref()?.file));
        files.chain(self.unread.iter().map(String::as_str)).collect()
    }
}
