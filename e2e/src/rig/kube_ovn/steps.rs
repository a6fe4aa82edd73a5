//! The transactions by which kube-ovn takes the northbound database to a new version of a Vpc or a Subnet.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    rows::{self, Keyed},
    spec::{Subnet, Vpc},
};
use crate::rig::ovn::{mac, northbound::Transaction};

const ROUTER: &str = "Logical_Router";
const SWITCH: &str = "Logical_Switch";

/// What one transaction does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// It adds, changes or deletes a router, a switch, a port, a route or a policy.
    Row(String),
    /// It deletes every ACL of this Subnet.
    AclsDeleted(String),
    /// It restores those that make it private. `spec.acls` are still absent.
    PrivateAclsRestored(String),
    /// It restores `spec.acls`.
    AclsRestored(String),
}

/// Whose a row of a router is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Ports,
    Routes,
    Policies,
    /// The policies of a Subnet or of a gateway, which the Vpc's reconcile leaves alone.
    PoliciesOf(String),
}

impl List {
    fn column_and_table(&self) -> (&'static str, &'static str) {
        match self {
            Self::Ports => ("ports", "Logical_Router_Port"),
            Self::Routes => ("static_routes", "Logical_Router_Static_Route"),
            Self::Policies | Self::PoliciesOf(_) => ("policies", "Logical_Router_Policy"),
        }
    }
}

/// A router's rows, each with its uuid.
type Rows = BTreeMap<(List, String), (Value, String)>;

/// What the database holds once `steps` are made.
#[derive(Default)]
pub struct Northbound {
    routers: BTreeMap<String, Rows>,
    /// Each with its router.
    switches: BTreeMap<String, String>,
    rows_made: u64,
    pub steps: Vec<(Step, Transaction)>,
}

impl Northbound {
    /// `reported` is the Vpc's `status.vpcPeerings`, by which kube-ovn finds the ports to delete.
    pub fn put_vpc(&mut self, name: &str, vpc: &Vpc, reported: &BTreeSet<String>) {
        if !self.routers.contains_key(name) {
            self.routers.insert(name.into(), BTreeMap::new());
            self.step(Step::Row(format!("add the router {name}")), |it| {
                drop(it.insert(ROUTER, [&json!({"name": name})]));
            });
        }
        for peering in &vpc.vpc_peerings {
            let (remote, networks) =
                (&peering.remote_vpc, peering.local_connect_ip.split(',').map(Value::from));
            let columns = json!({"networks": ["set", networks.collect::<Vec<_>>()], "peer": format!("{remote}-{name}")});
            self.put_port(name, &format!("{name}-{remote}"), columns);
        }
        for gone in
            reported.iter().filter(|remote| vpc.vpc_peerings.iter().all(|it| it.remote_vpc != **remote))
        {
            self.remove(name, &(List::Ports, format!("{name}-{gone}")));
        }
        self.replace(name, &List::Routes, rows::routes(vpc));
        self.replace(name, &List::Policies, rows::policies(vpc));
    }

    pub fn remove_vpc(&mut self, name: &str) {
        if self.routers.remove(name).is_some() {
            self.step(Step::Row(format!("delete the router {name}")), |it| it.delete(ROUTER, name));
        }
    }

    pub fn put_subnet(&mut self, name: &str, subnet: &Subnet) {
        let (vpc, gateway) = (&subnet.vpc, format!("{}-{name}", subnet.vpc));
        // One that is there under another router was made again in another Vpc.
        if self.switches.get(name) != Some(vpc) {
            self.remove_subnet(name);
            self.switches.insert(name.into(), vpc.clone());
            let options = json!(["map", [["router-port", gateway]]]);
            let port = json!({"name": format!("{name}-{vpc}"), "type": "router", "addresses": "router", "options": options});
            self.step(Step::Row(format!("add the switch {name}")), |it| {
                let ports = it.insert("Logical_Switch_Port", [&port]);
                it.insert(SWITCH, [&json!({"name": name, "ports": ports})]);
            });
        }
        if subnet.has_router_port() {
            let table = Some(["route_table", &subnet.route_table]).filter(|_| !subnet.route_table.is_empty());
            let networks: Vec<_> = subnet.networks.iter().map(ToString::to_string).collect();
            self.put_port(
                vpc,
                &gateway,
                json!({"networks": ["set", networks], "options": ["map", Vec::from_iter(table)]}),
            );
        } else {
            self.remove(vpc, &(List::Ports, gateway));
        }
        self.replace(vpc, &List::PoliciesOf(name.into()), rows::toward(subnet));
    }

    pub fn remove_subnet(&mut self, name: &str) {
        let Some(vpc) = self.switches.remove(name) else { return };
        self.replace(&vpc, &List::PoliciesOf(name.into()), Vec::new());
        self.step(Step::Row(format!("delete the switch {name}")), |it| it.delete(SWITCH, name));
        self.remove(&vpc, &(List::Ports, format!("{vpc}-{name}")));
    }

    pub fn delete_acls(&mut self, name: &str) {
        self.step(Step::AclsDeleted(name.into()), |it| {
            it.update(SWITCH, name, &json!({"acls": ["set", []]}));
        });
    }

    pub fn restore_acls(&mut self, name: &str, subnet: &Subnet) {
        let private = (Step::PrivateAclsRestored(name.into()), rows::private_acls(subnet));
        for (step, acls) in [private, (Step::AclsRestored(name.into()), rows::listed_acls(subnet))] {
            if !acls.is_empty() {
                self.step(step, |it| {
                    let acls = it.insert("ACL", &acls);
                    it.mutate(SWITCH, name, "acls", "insert", &acls);
                });
            }
        }
    }

    pub fn put_gateway(&mut self, vpc: &str, policy: Keyed) {
        self.replace(vpc, &List::PoliciesOf(policy.0.clone()), vec![policy]);
    }

    /// Port names are global. Where one is taken, kube-ovn overwrites that port's addresses.
    fn put_port(&mut self, router: &str, name: &str, mut columns: Value) {
        let key = (List::Ports, name.to_owned());
        (columns["name"], columns["mac"]) = (name.into(), mac(name).into());
        let Some((port, _)) = self.routers.values_mut().find_map(|rows| rows.get_mut(&key)) else {
            return self.add(router, &key, &columns);
        };
        let mut changes = json!({"networks": columns["networks"]});
        if let Some(options) = columns.get("options") {
            changes["options"] = options.clone();
        }
        let before = port.clone();
        for (column, value) in changes.as_object().into_iter().flatten() {
            port[column] = value.clone();
        }
        if *port != before {
            self.step(Step::Row(format!("change the port {name}")), |it| {
                it.update("Logical_Router_Port", name, &changes);
            });
        }
    }

    /// Deletions come first, in the order of a Go map, and then additions in that of the list.
    fn replace(&mut self, router: &str, list: &List, wanted: Vec<Keyed>) {
        let by_key: BTreeMap<_, _> = wanted.iter().cloned().collect();
        let present = self.routers.get(router).into_iter().flatten();
        let obsolete = present.filter(|((its, key), (row, _))| its == list && by_key.get(key) != Some(row));
        let mut obsolete: Vec<_> = obsolete.map(|(key, _)| key.clone()).collect();
        obsolete.sort_by_cached_key(|(_, key)| Sha256::digest(key));
        for key in obsolete {
            self.remove(router, &key);
        }
        for (key, row) in wanted.into_iter().filter(|(key, row)| by_key.get(key) == Some(row)) {
            self.add(router, &(list.clone(), key), &row);
        }
    }

    fn add(&mut self, router: &str, key: &(List, String), row: &Value) {
        let Some(rows) = self.routers.get_mut(router).filter(|rows| !rows.contains_key(key)) else { return };
        self.rows_made += 1;
        let (uuid, (column, table)) =
            (format!("{:08x}-0000-4000-8000-000000000000", self.rows_made), key.0.column_and_table());
        rows.insert(key.clone(), (row.clone(), uuid.clone()));
        self.step(Step::Row(format!("add to the {column} of {router}: {}", key.1)), |it| {
            it.insert_as(table, &uuid, row);
            it.mutate(ROUTER, router, column, "insert", &json!(["uuid", uuid]));
        });
    }

    fn remove(&mut self, router: &str, key: &(List, String)) {
        let Some((_, uuid)) = self.routers.get_mut(router).and_then(|rows| rows.remove(key)) else { return };
        let (column, _) = key.0.column_and_table();
        self.step(Step::Row(format!("delete from the {column} of {router}: {}", key.1)), |it| {
            it.mutate(ROUTER, router, column, "delete", &json!(["uuid", uuid]));
        });
    }

    fn step(&mut self, step: Step, write: impl FnOnce(&mut Transaction)) {
        let mut transaction = Transaction::default();
        write(&mut transaction);
        self.steps.push((step, transaction));
    }
}
