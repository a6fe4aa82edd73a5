//! Cilium's endpoints, their slices and its network policies.
//!
//! These kinds do not have the one `spec` that kube's derive expects, so they are declared by hand.

mod endpoint;
mod policy;

use std::borrow::Cow;

pub use endpoint::{
    Addresses, CiliumEndpoint, CiliumEndpointSlice, Encryption, EndpointStatus, Entry, Identity, NamedPort,
    Networking, Unknown,
};
use k8s_openapi::{
    ClusterResourceScope, NamespaceResourceScope,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
        CustomResourceDefinitionVersion, CustomResourceValidation, JSONSchemaProps, JSONSchemaPropsOrArray,
    },
};
use kube::{Resource, api::ObjectMeta};
pub use policy::{
    Allow, CiliumClusterwideNetworkPolicy, CiliumNetworkPolicy, Rule, Rules, Service, ServiceNamespace,
};

macro_rules! resource {
    ($kind:ident, $version:literal, $plural:literal, $scope:ty) => {
        impl Resource for $kind {
            type DynamicType = ();
            type Scope = $scope;

            fn kind((): &()) -> Cow<'_, str> {
                stringify!($kind).into()
            }

            fn group((): &()) -> Cow<'_, str> {
                "cilium.io".into()
            }

            fn version((): &()) -> Cow<'_, str> {
                $version.into()
            }

            fn plural((): &()) -> Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

resource!(CiliumEndpoint, "v2", "ciliumendpoints", NamespaceResourceScope);
resource!(CiliumEndpointSlice, "v2alpha1", "ciliumendpointslices", ClusterResourceScope);
resource!(CiliumNetworkPolicy, "v2", "ciliumnetworkpolicies", NamespaceResourceScope);
resource!(CiliumClusterwideNetworkPolicy, "v2", "ciliumclusterwidenetworkpolicies", ClusterResourceScope);

/// CRDs that accept anything. Only a slice's entries have named fields, because marline reads those.
pub(super) fn crds() -> [CustomResourceDefinition; 4] {
    let any = JSONSchemaProps { x_kubernetes_preserve_unknown_fields: Some(true), ..<_>::default() };
    let object = |fields: &[(&str, JSONSchemaProps)]| JSONSchemaProps {
        type_: Some("object".into()),
        properties: Some(fields.iter().map(|(name, field)| ((*name).into(), field.clone())).collect()),
        ..JSONSchemaProps::default()
    };
    let entry = ["name", "id", "networking", "encryption", "named-ports", "pod-uid", "service-account"];
    let entries = JSONSchemaProps {
        type_: Some("array".into()),
        items: Some(JSONSchemaPropsOrArray::Schema(object(&entry.map(|name| (name, any.clone()))).into())),
        ..JSONSchemaProps::default()
    };
    let policy = object(&[("spec", any.clone()), ("specs", any.clone())]);
    [
        crd::<CiliumEndpoint>("Namespaced", object(&[("status", any.clone())])),
        crd::<CiliumEndpointSlice>("Cluster", object(&[("namespace", any), ("endpoints", entries)])),
        crd::<CiliumNetworkPolicy>("Namespaced", policy.clone()),
        crd::<CiliumClusterwideNetworkPolicy>("Cluster", policy),
    ]
}

fn crd<K: Resource<DynamicType = ()>>(scope: &str, schema: JSONSchemaProps) -> CustomResourceDefinition {
    let (group, plural) = (K::group(&()).into_owned(), K::plural(&()).into_owned());
    CustomResourceDefinition {
        metadata: ObjectMeta { name: Some(format!("{plural}.{group}")), ..ObjectMeta::default() },
        spec: CustomResourceDefinitionSpec {
            group,
            names: CustomResourceDefinitionNames { kind: K::kind(&()).into(), plural, ..<_>::default() },
            scope: scope.into(),
            versions: vec![CustomResourceDefinitionVersion {
                name: K::version(&()).into(),
                served: true,
                storage: true,
                schema: Some(CustomResourceValidation { open_api_v3_schema: Some(schema) }),
                ..CustomResourceDefinitionVersion::default()
            }],
            ..CustomResourceDefinitionSpec::default()
        },
        status: None,
    }
}
