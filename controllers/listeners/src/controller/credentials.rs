//! The Secret `<fleet>-xds`, or that of a Gateway, whose certificate tells the xDS server which fleet an Envoy is of.
//!
//! It has a mark and no owner reference, as the garbage collector would follow that when the CRD is deleted.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::ObjectMeta};
use marline_kit::{
    Availability, Controller, Error, Key, Next, Obstacle, Outcome, Reconciler, Runtime, Store, Verdict,
    Watch, Writer,
    certs::{Authority, Identity, Role},
    lean::LeanCache,
};
use serde_json::json;

use super::{Part, Shared, serve::Issuer};
use crate::{envoys::credentials_of, model::gateway_of, planner::OwnEnvoys, status::fleet_id};

const LABEL: &str = "marline.dev/xds-credentials";
/// Names the fleet that the certificate was issued to, so that a copy made for another is replaced.
const ISSUED_TO: &str = "marline.dev/fleet";

pub struct Credentials {
    shared: Arc<Shared>,
    issuer: Issuer,
    ours: Store<Secret>,
    all: LeanCache<Secret>,
    writer: Writer,
}

impl Reconciler for Credentials {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        let orphans = self.ours.list().into_iter().filter_map(|secret| fleet_of(&secret));
        self.shared.observed.fleets.keys().into_iter().chain(orphans).collect()
    }

    async fn reconcile(&self, fleet: &Key) -> Outcome {
        let fleets = &self.shared.observed.fleets;
        let authority = self.issuer.authority.borrow().clone();
        let (Some(authority), Availability::Synced) = (authority, fleets.availability()) else {
            return Ok(Next::OnChange);
        };
        let key = credentials_of(fleet);
        let secret = self.ours.get(&key);
        let is_wanted = match gateway_of(fleet) {
            None => fleets.get(fleet).is_some(),
            Some(_) if !self.shared.knows_gateways() => return Ok(Next::OnChange),
            Some(_) => match self.shared.planner.read().await.own_envoys(fleet) {
                OwnEnvoys::Run(_) => true,
                OwnEnvoys::Leave => secret.is_some(),
                OwnEnvoys::Remove => false,
            },
        };
        if !is_wanted {
            self.report(fleet, None);
            // A later Gateway of the same name may have it by now.
            let is_its_own = |it: &Arc<Secret>| fleet_of(it).as_ref() == Some(fleet);
            if let Some(secret) = secret.filter(|it| is_its_own(it) && fleets.unreadable(fleet).is_none()) {
                self.writer.delete(&*secret).await?;
            }
            return Ok(Next::OnChange);
        }
        if let Some(left) = secret.as_ref().and_then(|secret| time_to_renewal(&authority, fleet, secret)) {
            self.report(fleet, None);
            return Ok(Next::After(left));
        }
        match self.write(&authority, fleet, &key, secret.as_deref()).await {
            Ok(()) => Ok(Next::OnChange),
            Err(Error::Stale) if secret.is_none() && self.is_someone_elses(&key) => {
                Ok(self.shared.report_taken(fleet, Part::Credentials, format_args!("Secret {key}")))
            }
            Err(error) => {
                self.report(
                    fleet,
                    Obstacle::Failed(error.clone()).verdict(format_args!("Secret {key}"), "data"),
                );
                Err(error)
            }
        }
    }
}

impl Credentials {
    pub fn new(
        runtime: &Runtime,
        controller: &mut Controller<Key>,
        shared: &Arc<Shared>,
        issuer: Issuer,
        all: LeanCache<Secret>,
    ) -> Self {
        let ours = Store::default();
        controller.watch(Watch::new(&ours).configure(|config| config.labels(LABEL)), |change| {
            change.both().filter_map(fleet_of).collect::<Vec<_>>()
        });
        controller.follow(issuer.authority.clone());
        Self { shared: shared.clone(), issuer, ours, all, writer: runtime.writer("marline-certs") }
    }

    async fn write(
        &self,
        authority: &Authority,
        fleet: &Key,
        key: &Key,
        existing: Option<&Secret>,
    ) -> Result<(), Error> {
        let issued = authority.issue(
            Role::Client,
            &fleet_id(fleet).common_name(),
            &[],
            Timestamp::now(),
            self.issuer.lifetime,
        );
        let Identity { certificate, key: private_key } =
            issued.map_err(|error| Error::Refused(error.to_string()))?;
        let data =
            [("tls.crt", certificate), ("tls.key", private_key), ("ca.crt", authority.certificate().into())];
        let data = BTreeMap::from(data.map(|(name, pem)| (name.to_owned(), ByteString(pem.into()))));
        let annotations = BTreeMap::from([(ISSUED_TO.to_owned(), fleet.to_string())]);
        let version = if let Some(secret) = existing {
            self.writer.merge(secret, json!({"metadata": {"annotations": annotations}, "data": data})).await?
        } else {
            let metadata = ObjectMeta {
                namespace: key.namespace.clone(),
                name: Some(key.name.clone()),
                labels: Some([(LABEL.to_owned(), "true".to_owned())].into()),
                annotations: Some(annotations),
                ..ObjectMeta::default()
            };
            let type_ = Some("kubernetes.io/tls".into());
            self.writer.create(&Secret { metadata, type_, data: Some(data), ..Secret::default() }).await?
        };
        self.ours.shows(version).await;
        Ok(())
    }

    fn is_someone_elses(&self, key: &Key) -> bool {
        self.all.records(|records| records.get(key).is_some_and(|record| record.label(LABEL).is_none()))
    }

    fn report(&self, fleet: &Key, trouble: Option<Verdict>) {
        self.shared.report(fleet, Part::Credentials, trouble);
    }
}

fn fleet_of(secret: &Secret) -> Option<Key> {
    let key = Key::of(secret);
    let of_gateway = || Some(secret.annotations().get(ISSUED_TO)?.split_once('/')?.1);
    Some(Key { name: key.name.strip_suffix("-xds").or_else(of_gateway)?.into(), ..key.clone() })
}

/// `None` if the Secret is due, damaged, or another fleet's or authority's.
fn time_to_renewal(authority: &Authority, fleet: &Key, secret: &Secret) -> Option<Duration> {
    let text = |name| String::from_utf8(secret.data.as_ref()?.get(name)?.0.clone()).ok();
    let is_ours = secret.annotations().get(ISSUED_TO) == Some(&fleet.to_string())
        && text("ca.crt")? == authority.certificate();
    let identity = Identity { certificate: text("tls.crt")?, key: text("tls.key")? };
    authority.time_to_renewal(&identity, Timestamp::now()).filter(|_| is_ours)
}
