//! The two settings of Cilium's that matter here.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;

/// Cilium's ConfigMap, which its agents and its operator share.
pub struct CiliumConfig(pub(super) Arc<ConfigMap>);

impl CiliumConfig {
    pub const SLICES: &str = "enable-cilium-endpoint-slice";
    const CLUSTER_NAME: &str = "cluster-name";

    pub fn trim(mut map: ConfigMap) -> ConfigMap {
        map.data
            .iter_mut()
            .for_each(|data| data.retain(|key, _| [Self::SLICES, Self::CLUSTER_NAME].contains(&&**key)));
        map
    }

    /// A boolean as Go reads it.
    pub fn is_true(value: &str) -> bool {
        matches!(value.trim(), "true" | "True" | "TRUE" | "t" | "T" | "1")
    }

    pub fn slices_enabled(&self) -> bool {
        self.get(Self::SLICES).is_some_and(Self::is_true)
    }

    pub fn cluster_name(&self) -> Option<&str> {
        self.get(Self::CLUSTER_NAME)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.data.as_ref()?.get(key).map(String::as_str)
    }
}
