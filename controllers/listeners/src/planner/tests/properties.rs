//! What holds after any history of edits.

use std::collections::{BTreeMap, BTreeSet};

use marline_api::listeners::Hostname;
use marline_xds::model::{Content, FilterChain};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{CLASS, Scene, key};
use crate::Input;

pub const TENANTS: [&str; 6] = ["a/one", "a/two", "b/one", "b/two", "c/one", "d/one"];

#[derive(Debug, Clone)]
pub enum Edit {
    Set(Vec<String>),
    Service(BTreeSet<(u16, &'static str)>),
    Delete,
}

fn listener() -> impl Strategy<Value = String> {
    let named = (
        select(&["HTTP", "HTTPS", "TLS"][..]),
        select(&["", "", ":80", ":5000", ":53"][..]),
        select(&["a.test", "*.a.test", "x.a.test", "y.a.test", "*.test", "b.test", "ungranted.example"][..]),
    );
    let bare = (select(&["TCP", "UDP", "HTTP"][..]), select(&[53, 5000, 5001, 64565][..]));
    prop_oneof![
        2 => named.prop_map(|(protocol, port, hostname)| format!("{protocol}{port} {hostname}")),
        1 => bare.prop_map(|(protocol, port)| format!("{protocol}:{port}")),
    ]
}

pub fn edit() -> impl Strategy<Value = (usize, Edit)> {
    let port = (select(&[53, 5000, 5001, 64565][..]), select(&["TCP", "TCP", "UDP", "UDP", "SCTP"][..]));
    let edit = prop_oneof![
        5 => prop::collection::vec(listener(), 1..4).prop_map(Edit::Set),
        2 => prop::collection::btree_set(port, 1..3).prop_map(Edit::Service),
        1 => Just(Edit::Delete),
    ];
    (0..TENANTS.len(), edit)
}

fn edits() -> impl Strategy<Value = Vec<(usize, Edit)>> {
    prop::collection::vec(edit(), 1..12)
}

pub fn scene() -> Scene {
    let mut scene = Scene::open();
    for namespace in ["a", "b", "c", "d"] {
        scene.tenant(namespace, &["10.0.0.1"]);
    }
    scene
}

pub fn apply(scene: &mut Scene, tenant: usize, edit: &Edit) {
    // Ages run against names, and some are equal.
    let (name, birth) = (TENANTS[tenant], u8::try_from(TENANTS.len() - tenant).unwrap() / 2);
    match edit {
        Edit::Set(listeners) => scene.set(name, birth, listeners),
        Edit::Service(ports) => {
            let ports: Vec<_> = ports
                .iter()
                .map(|(port, protocol)| format!("{{port: {port}, protocol: {protocol}}}"))
                .collect();
            scene.service(
                name,
                birth,
                &format!("type: LoadBalancer, {CLASS}, ports: [{}]", ports.join(", ")),
            );
        }
        Edit::Delete => {
            scene.delete_set(name);
            scene.observed.services.remove(&key(name));
            scene.pending.push(Input::Service(key(name)));
        }
    }
}

/// What Envoy would refuse, or one tenant would take from another.
fn assert_no_collisions(scene: &Scene) {
    let mut sockets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut names: Vec<(Hostname, &str)> = Vec::new();
    for (id, binding) in scene
        .served
        .fragments
        .iter()
        .flat_map(|(id, site)| site.listeners.iter().map(move |binding| (id, binding)))
    {
        let (family, hostname) = match &binding.content {
            Content::RedirectPort | Content::SecureHost(..) => continue,
            Content::VirtualHost(host) => ("http", host.domain.as_ref()),
            Content::FilterChain(FilterChain {
                server_name: marline_xds::model::ServerName::Is(name),
                ..
            }) => ("tls", Some(name)),
            Content::FilterChain(_) => ("tcp", None),
            Content::UdpProxy(_) => ("udp", None),
        };
        let others = sockets.entry((binding.address, family == "udp")).or_default();
        assert!(
            others.iter().all(|&(of, name)| of == family && name != hostname),
            "{id} collides on {}",
            binding.address
        );
        others.push((family, hostname));
        names.extend(hostname.map(|hostname| (hostname.parse().unwrap(), &id[..1])));
    }
    for (name, namespace) in &names {
        assert!(
            names.iter().all(|(other, owner)| owner == namespace || !other.overlaps(name)),
            "{name} is shared"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_collides_nobody_is_displaced_and_a_restart_changes_nothing(edits in edits()) {
        let mut scene = scene();
        for (tenant, edit) in &edits {
            let bystanders: Vec<_> = scene.served.fragments.keys().filter(|id| !id.starts_with(TENANTS[*tenant])).cloned().collect();
            apply(&mut scene, *tenant, edit);
            scene.settle();
            assert_no_collisions(&scene);
            for site in bystanders {
                prop_assert!(scene.served.fragments.contains_key(&site), "{} was displaced", site);
            }
        }
        let before = scene.served.fragments.clone();
        scene.restart();
        prop_assert_eq!(scene.settle(), 0);
        prop_assert_eq!(scene.served.fragments, before);
    }

    #[test]
    fn the_order_within_a_burst_does_not_matter(edits in edits()) {
        let last: BTreeMap<_, _> = edits.into_iter().collect();
        let (mut forward, mut backward) = (scene(), scene());
        backward.secrets = forward.secrets.clone();
        for (first, other) in last.iter().zip(last.iter().rev()) {
            apply(&mut forward, *first.0, first.1);
            apply(&mut backward, *other.0, other.1);
        }
        forward.settle();
        backward.settle();
        prop_assert_eq!(forward.served.fragments, backward.served.fragments);
        prop_assert_eq!(forward.observed.sets.list(), backward.observed.sets.list());
    }
}
