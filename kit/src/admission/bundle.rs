//! Keeps the `caBundle` of the webhook configurations current.

use std::sync::Arc;

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
    },
};
use serde_json::json;

use crate::{
    Controller, Edit, Error, Keeper, Key, Next, Obstacle, Outcome, Reconciler, Runtime, Store, Watch,
    Watched, certs::SharedAuthority,
};

type Hooks<K> = fn(&K) -> Vec<(&str, &WebhookClientConfig)>;

/// Makes the validating and the mutating configuration called `name` trust the authority, if they exist.
pub fn keep_ca_bundles(runtime: &Runtime, authority: &SharedAuthority, name: &str) {
    keep::<ValidatingWebhookConfiguration>(runtime, authority.clone(), name, |all| {
        all.webhooks.iter().flatten().map(|hook| (&*hook.name, &hook.client_config)).collect()
    });
    keep::<MutatingWebhookConfiguration>(runtime, authority.clone(), name, |all| {
        all.webhooks.iter().flatten().map(|hook| (&*hook.name, &hook.client_config)).collect()
    });
}

fn keep<K: Watched>(runtime: &Runtime, authority: SharedAuthority, name: &str, hooks: Hooks<K>) {
    let store = Store::default();
    let mut controller = Controller::new(runtime, "ca-bundle");
    controller.watch(Watch::new(&store).named(name), |change| [change.key.clone()]);
    controller.follow(authority.clone());
    let keeper = Keeper::new(runtime.writer("marline-certs"));
    controller.spawn(Arc::new(Bundles { store, hooks, authority, keeper }), 1);
}

struct Bundles<K> {
    store: Store<K>,
    hooks: Hooks<K>,
    authority: SharedAuthority,
    keeper: Keeper,
}

impl<K: Watched> Reconciler for Bundles<K> {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        self.store.keys()
    }

    async fn reconcile(&self, key: &Key) -> Outcome {
        let authority = self.authority.borrow().clone();
        let (Some(configuration), Some(authority)) = (self.store.get(key), authority) else {
            return Ok(Next::OnChange);
        };
        let bundle = Some(ByteString(authority.certificate().into()));
        let hooks = (self.hooks)(&configuration);
        if hooks.iter().all(|(_, client)| client.ca_bundle == bundle) {
            return Ok(Next::OnChange);
        }
        let hooks: Vec<_> = hooks
            .iter()
            .map(|(name, _)| json!({ "name": name, "clientConfig": { "caBundle": bundle } }))
            .collect();
        match self.keeper.edit(&self.store, &configuration, Edit::Apply(json!({ "webhooks": hooks }))).await {
            Ok(()) => Ok(Next::OnChange),
            // No status can carry this, so it must reach the log.
            Err(Obstacle::Contested { manager, .. }) => Err(Error::Refused(format!(
                "{manager} sets caBundle on {} {key}, so the webhooks cannot be reached: remove that field",
                K::kind(&())
            ))),
            Err(obstacle) => obstacle.outcome(),
        }
    }
}
