//! The stores of these kinds.

use std::sync::Arc;

use marline_api::{foreign::gateway as api, foreign::gateway::Document, listeners::EnvoyProfile};
use marline_kit::{Key, Store};

use crate::model::{Kind, Object};

/// Gateway API's objects, and the EnvoyProfiles that they name.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "each is the store of its kind")]
pub struct GatewayStores {
    pub classes: Store<api::GatewayClass>,
    pub gateways: Store<api::Gateway>,
    pub sets: Store<api::ListenerSet>,
    pub http_routes: Store<api::HTTPRoute>,
    pub grpc_routes: Store<api::GRPCRoute>,
    pub tls_routes: Store<api::TLSRoute>,
    pub tcp_routes: Store<api::TCPRoute>,
    pub udp_routes: Store<api::UDPRoute>,
    pub policies: Store<api::BackendTLSPolicy>,
    pub grants: Store<api::ReferenceGrant>,
    pub profiles: Store<EnvoyProfile>,
}

/// Evaluates an expression for the store of a kind that has a status. Other kinds give the default.
macro_rules! with_store {
    ($stores:expr, $kind:expr, |$store:ident| $body:expr, $otherwise:expr) => {
        with_store!($stores, $kind, $store, $body, $otherwise; GatewayClass classes, Gateway gateways,
            GatewayListenerSet sets, HTTPRoute http_routes, GRPCRoute grpc_routes, TLSRoute tls_routes,
            TCPRoute tcp_routes, UDPRoute udp_routes, BackendTLSPolicy policies)
    };
    ($stores:expr, $kind:expr, $store:ident, $body:expr, $otherwise:expr; $($name:ident $field:ident),*) => {
        match $kind {
            $(Kind::$name => {
                let $store = &$stores.$field;
                $body
            })*
            _ => $otherwise,
        }
    };
}
pub(crate) use with_store;

/// An object of any kind that has a status.
pub(crate) struct Stored(Arc<dyn AsRef<Document> + Send + Sync>);

impl std::ops::Deref for Stored {
    type Target = Document;

    fn deref(&self) -> &Document {
        (*self.0).as_ref()
    }
}

impl GatewayStores {
    pub(crate) fn get(&self, object: &Object) -> Option<Stored> {
        with_store!(self, object.kind(), |store| Some(Stored(store.get(object.key())?)), None)
    }

    /// Every object of the kinds that have a status.
    pub fn objects(&self) -> Vec<Object> {
        Kind::OF_GATEWAY_API.into_iter().flat_map(|kind| self.of_kind(kind)).collect()
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Object> + use<> {
        let keys: Vec<Key> = with_store!(self, kind, |store| store.keys(), Vec::new());
        keys.into_iter().map(move |key| Object::new(kind, key))
    }
}
