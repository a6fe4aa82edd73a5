//! The transaction that takes the northbound database from one set of rows to another.

use serde_json::json;

use super::rows::Network;
use crate::rig::ovn::northbound::Transaction;

const ROUTER: &str = "Logical_Router";
const SWITCH: &str = "Logical_Switch";

/// A changed router or switch gets all its rows anew. A switch keeps its ports, as the guests' are among them.
pub fn changes(old: &Network, new: &Network) -> Transaction {
    let mut transaction = Transaction::default();
    for name in old.routers.keys().filter(|name| !new.routers.contains_key(*name)) {
        transaction.delete(ROUTER, name);
    }
    for (name, router) in new.routers.iter().filter(|(name, router)| old.routers.get(*name) != Some(router)) {
        let row = json!({
            "name": name,
            "ports": transaction.insert("Logical_Router_Port", router.ports.values()),
            "static_routes": transaction.insert("Logical_Router_Static_Route", router.routes.values()),
            "policies": transaction.insert("Logical_Router_Policy", router.policies.values()),
        });
        if old.routers.contains_key(name) {
            transaction.update(ROUTER, name, &row);
        } else {
            transaction.insert(ROUTER, [&row]);
        }
    }

    for name in old.switches.keys().filter(|name| !new.switches.contains_key(*name)) {
        transaction.delete(SWITCH, name);
    }
    for (name, switch) in new.switches.iter().filter(|(name, switch)| old.switches.get(*name) != Some(switch))
    {
        let acls = transaction.insert("ACL", &switch.acls);
        if old.switches.get(name).is_some_and(|old| old.router_port == switch.router_port) {
            transaction.update(SWITCH, name, &json!({"acls": acls}));
        } else {
            // One that exists already belongs to a Subnet that was made again in another Vpc.
            transaction.delete(SWITCH, name);
            let ports = transaction.insert("Logical_Switch_Port", [&switch.router_port]);
            transaction.insert(SWITCH, [&json!({"name": name, "ports": ports, "acls": acls})]);
        }
    }
    transaction
}
