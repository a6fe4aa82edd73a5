//! ReferenceGrant and BackendTLSPolicy.

use std::collections::BTreeMap;

use super::{ObjectRef, views};

views! {
    GrantSpec {
        from: Vec<ObjectRef>,
        to: Vec<ObjectRef>,
    }

    BackendTlsSpec {
        target_refs: Vec<ObjectRef>,
        validation: BackendValidation,
        options: BTreeMap<String, String>,
    }

    BackendValidation {
        ca_certificate_refs: Vec<ObjectRef>,
        #[serde(rename = "wellKnownCACertificates")]
        well_known_ca_certificates: Option<String>,
        hostname: String,
        subject_alt_names: Vec<SubjectAltName>,
    }

    SubjectAltName {
        #[serde(rename = "type")]
        type_: String,
        hostname: String,
        uri: String,
    }
}
