//! The Secret that holds the authority.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::ObjectMeta;
use serde_json::json;
use tokio::sync::watch;

use super::{Authority, CertError, Identity};
use crate::{Controller, Error, Key, Next, Outcome, Reconciler, Runtime, Store, Watch, Writer};

/// The current authority: `None` until the Secret exists.
pub type SharedAuthority = watch::Receiver<Option<Arc<Authority>>>;

/// Keeps an authority in the Secret `name` of the operator's namespace. `/readyz` waits for it.
pub fn keep_authority(runtime: &Runtime, name: &str) -> SharedAuthority {
    let (publish, authority) = watch::channel(None);
    let known = authority.clone();
    let key = Key::namespaced(runtime.namespace(), name);
    runtime.ready_when(format!("the Secret {key} holds a certificate authority"), move || {
        known.borrow().is_some()
    });

    let secrets = Store::<Secret>::default();
    let mut controller = Controller::new(runtime, "certs");
    let watch = Watch::new(&secrets).within(runtime.namespace());
    controller.watch(watch.named(name), move |change| {
        // While the Secret is gone or damaged, the last good authority serves.
        if let Some(Ok(authority)) = change.new.filter(|_| change.affects(|secret| &secret.data)).map(load) {
            publish.send_replace(Some(Arc::new(authority)));
        }
        [change.key.clone()]
    });
    let writer = runtime.writer("marline-certs");
    controller.spawn(Arc::new(AuthoritySecret { key, secrets, writer }), 1);
    authority
}

struct AuthoritySecret {
    key: Key,
    secrets: Store<Secret>,
    writer: Writer,
}

impl Reconciler for AuthoritySecret {
    type Key = Key;

    fn keys(&self) -> Vec<Key> {
        vec![self.key.clone()]
    }

    async fn reconcile(&self, key: &Key) -> Outcome {
        let now = Timestamp::now();
        let unusable = |error: CertError| {
            Error::Refused(format!(
                "the Secret {key} is unusable: {error}; restore it, or delete it for a new one"
            ))
        };
        let version = if let Some(secret) = self.secrets.get(key) {
            let authority = load(&secret).map_err(unusable)?;
            if let Some(left) = authority.time_to_renewal(authority.identity(), now) {
                return Ok(Next::After(left));
            }
            self.writer
                .merge(&*secret, json!({ "data": data(&authority.renew(now).map_err(unusable)?) }))
                .await?
        } else {
            let secret = Secret {
                metadata: ObjectMeta {
                    namespace: key.namespace.clone(),
                    name: Some(key.name.clone()),
                    ..ObjectMeta::default()
                },
                type_: Some("kubernetes.io/tls".into()),
                data: Some(data(&Authority::generate(now).map_err(unusable)?)),
                ..Secret::default()
            };
            self.writer.create(&secret).await?
        };
        self.secrets.shows(version).await;
        Ok(Next::OnChange)
    }
}

fn data(authority: &Authority) -> BTreeMap<String, ByteString> {
    let Identity { certificate, key } = authority.identity().clone();
    [("tls.crt", certificate), ("tls.key", key)]
        .map(|(name, pem)| (name.into(), ByteString(pem.into())))
        .into()
}

fn load(secret: &Secret) -> Result<Authority, CertError> {
    let text = |name: &str| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(name));
        bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
    };
    Authority::load(Identity { certificate: text("tls.crt"), key: text("tls.key") })
}
