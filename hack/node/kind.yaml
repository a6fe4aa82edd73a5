# The cluster of ../../kind.yaml, on the node image that ./build assembles.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  # The image has a static CNI configuration, which suits one node only.
  disableDefaultCNI: true
kubeadmConfigPatches:
  # One node needs no election, and a busy machine would lose it.
  - |
    kind: ClusterConfiguration
    etcd: {local: {imageTag: 3.5.16-0}}
    dns: {imageTag: v1.8.4}
    controllerManager: {extraArgs: {leader-elect: "false"}}
    scheduler: {extraArgs: {leader-elect: "false"}}
  - |
    kind: KubeletConfiguration
    cgroupDriver: cgroupfs
    cgroupRoot: /
  - |
    kind: InitConfiguration
    patches: {directory: /kind/patches}
