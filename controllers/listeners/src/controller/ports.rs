//! Writing the ports of a fleet's Service.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::{Service, ServicePort};
use marline_kit::{Edit, Error, Keeper, Key, Next, Obstacle, Outcome, Writer, is_paused};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use super::{Shared, program::Work};
use crate::{
    model::Port,
    source::{Input, ports_of},
    status::{PortTrouble, with_ports},
};

/// Nothing tells us when another Service frees a nodePort.
const NODE_PORT_RETRY: Duration = Duration::from_secs(10);
const PLANNING: Duration = Duration::from_secs(5);
/// After this many additions were refused one by one, it is the Service that may not be written.
const MAX_REFUSALS: usize = 32;

pub struct PortWriter {
    shared: Arc<Shared>,
    writer: Writer,
    keeper: Keeper,
    /// marline's ports on each Service, as it last wrote them.
    left: Mutex<HashMap<Key, Vec<ServicePort>>>,
}

pub enum Written {
    /// The watch brings the Service back.
    Something,
    Nothing {
        /// When to try again, if there was something to write.
        retry: Option<Outcome>,
    },
}

impl PortWriter {
    pub fn new(writer: Writer, shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), keeper: Keeper::new(writer.clone()), writer, left: Mutex::default() }
    }

    pub fn forget(&self, key: &Key) {
        self.left.lock().remove(key);
    }

    pub async fn write(&self, service: &Service) -> Written {
        let (Shared { observed, planner, xds, .. }, key) = (&*self.shared, Key::of(service));
        let Some(ports) = planner.read().await.service_ports(service, xds) else {
            self.note(service, PortTrouble::default()).await;
            return Written::Nothing { retry: None };
        };
        let present = ports_of(service);
        if self.left.lock().get(&key) == Some(&ours(present)) {
            self.keeper.confirm(service);
        }
        let written: BTreeSet<_> = ports.iter().filter_map(Port::of).collect();
        let takes_two =
            planner.read().await.port_additions(service, xds).iter().any(|it| !it.is_subset(&written));
        // The whole list, not an apply: dropping a port from an apply would also delete it after its
        // owner has adopted it, and would not delete it after a restore.
        let edit = Edit::Merge(json!({"spec": {"ports": ports}}));
        let (obstacle, unavailable) = match self.keeper.edit(&observed.services, service, edit).await {
            Ok(()) => {
                self.left.lock().insert(key.clone(), ours(&ports));
                if takes_two {
                    self.finish(&key).await;
                }
                return Written::Something;
            }
            Err(Obstacle::Failed(error)) if is_refusal(&error) && ports.len() > present.len() => {
                match self.add_one_by_one(service, error).await {
                    Some(refused) => refused,
                    None => return Written::Something,
                }
            }
            Err(obstacle) => (obstacle, BTreeSet::new()),
        };
        let verdict = obstacle.verdict(format_args!("Service {key}"), "spec.ports");
        if !unavailable.is_empty() {
            self.note(service, PortTrouble { obstacle: None, unavailable }).await;
            return Written::Nothing { retry: Some(Ok(Next::After(NODE_PORT_RETRY))) };
        }
        if verdict.is_some() {
            self.note(service, PortTrouble { obstacle: verdict, unavailable }).await;
        }
        Written::Nothing { retry: Some(obstacle.outcome()) }
    }

    /// Keeps one tenant's port from holding up the others. `None` if one was added; otherwise why none could
    /// be, with those that lack a nodePort.
    async fn add_one_by_one(&self, service: &Service, mut last: Error) -> Option<(Obstacle, BTreeSet<Port>)> {
        let additions = self.shared.planner.read().await.port_additions(service, &self.shared.xds);
        for (at, addition) in additions.iter().enumerate().take(MAX_REFUSALS) {
            if additions.len() > 1 {
                last = self.merge(service, &with_ports(service, addition)).await.err()?;
            }
            if lacks_node_port(&last) {
                // The rest need at least as many.
                return Some((Obstacle::Failed(last), additions[at..].iter().flatten().copied().collect()));
            }
            if !is_refusal(&last) {
                break;
            }
        }
        Some((Obstacle::Failed(last), BTreeSet::new()))
    }

    /// Makes the second write of a change that takes two. The keeper is not told, as it knows a fight by the
    /// same write coming again and again. If this one fails, the next reconcile tries it and reports.
    async fn finish(&self, key: &Key) {
        let Shared { observed, planner, xds, .. } = &*self.shared;
        self.shared.to_program.add(Work::Input(Input::Service(key.clone())));
        timeout(PLANNING, self.shared.flush()).await.ok();
        let Some(service) = observed.services.get(key).filter(|service| !is_paused(&**service)) else {
            return;
        };
        let Some(ports) = planner.read().await.service_ports(&service, xds) else { return };
        self.merge(&service, &ports).await.ok();
    }

    async fn merge(&self, service: &Service, ports: &[ServicePort]) -> Result<(), Error> {
        let version = self.writer.merge(service, json!({"spec": {"ports": ports}})).await?;
        self.left.lock().insert(Key::of(service), ours(ports));
        self.shared.observed.services.shows(version).await;
        Ok(())
    }

    async fn note(&self, service: &Service, trouble: PortTrouble) {
        if self.shared.planner.read().await.is_news(service, &trouble) {
            self.shared.publish(&self.shared.planner.write().await.note_port_trouble(service, trouble));
        }
    }
}

/// Without the nodePorts, which the API server chooses.
fn ours(ports: &[ServicePort]) -> Vec<ServicePort> {
    let added = ports.iter().filter(|port| Port::if_added(port).is_some());
    added.map(|port| ServicePort { node_port: None, ..port.clone() }).collect()
}

fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Refused(_)) || lacks_node_port(error)
}

/// The API server calls a spent range an internal error, and only its words tell that from an outage. The second
/// are a ResourceQuota's.
fn lacks_node_port(error: &Error) -> bool {
    let (Error::Refused(why) | Error::Unavailable(why)) = error else { return false };
    ["failed to allocate a nodePort", "services.nodeports"].iter().any(|words| why.contains(words))
}
