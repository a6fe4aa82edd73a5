# Builds marline on this machine, runs it with a fleet and the samples, and redeploys it on save.
# See docs/development.md.
version_settings(check_updates=False)

debug = os.getenv('CARGO_TARGET_DIR', 'target') + '/debug'
binary = debug + '/marline'

local_resource(
    'build',
    # With an example, the dependencies get the features of a test build, so the two share them.
    cmd=' && '.join([
        'cargo build --workspace --bin marline --example reference',
        shlex.quote(binary) + ' crds --output-dir crds',
        shlex.quote(debug + '/examples/reference') + ' >docs/reference.md',
    ]),
    deps=['Cargo.toml', 'Cargo.lock', 'api', 'cli', 'controllers', 'kit', 'pack', 'xds'],
)

custom_build('marline', 'hack/image "$EXPECTED_REF"', deps=[binary, 'Dockerfile'], env={'MARLINE_BIN': binary})

def load_objects(folder):
    return decode_yaml_stream(kustomize(folder))

def selector(object):
    return ':'.join([object['metadata']['name'], object['kind']] + [n for n in [object['metadata'].get('namespace')] if n])

operator = load_objects('config/default')
for object in operator:
    if object['kind'] == 'Deployment':
        # One replica that is replaced at once: a save need not wait for a graceful roll.
        object['spec'].update(replicas=1, strategy={'type': 'Recreate', 'rollingUpdate': None})
        container = object['spec']['template']['spec']['containers'][0]
        container.pop('lifecycle')
        container['args'].append('--log-format=text')

# The samples have their own Service and EnvoyFleet, with a grant.
envoy = [object for object in load_objects('config/envoy') if object['kind'] not in ['Service', 'EnvoyFleet']]

# kind has no kube-ovn. Without its CRDs the sample VpcPeerings report DependencyMissing.
has_kube_ovn = str(local('kubectl get crd vpcs.kubeovn.io --ignore-not-found -o name', quiet=True, echo_off=True))
samples = [object for object in load_objects('config/samples') if has_kube_ovn or 'kubeovn.io' not in object['apiVersion']]

k8s_yaml(encode_yaml_stream(operator + envoy + samples))
k8s_resource(
    'marline',
    objects=[selector(object) for object in operator if object['kind'] not in ['Deployment', 'Service']],
    resource_deps=['build'],
)
k8s_resource(
    new_name='samples',
    objects=[selector(object) for object in samples if selector(object) != 'envoy:Service:marline-system'],
    resource_deps=['marline'],
)
# Envoy's pods use marline's image too, and should keep their connections through a save.
k8s_resource('envoy', objects=['envoy:PodDisruptionBudget'], resource_deps=['samples'], trigger_mode=TRIGGER_MODE_MANUAL)
