name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      MARLINE_KIND_IMAGES: official
    steps:
      - uses: actions/checkout@v4
        # The suite upgrade builds an earlier commit.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none, micromamba-binary-path: /usr/local/bin/micromamba}
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # Each test runs in namespaces of its own, which Ubuntu denies to ordinary users.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests take OVN from Debian.
      - run: sudo apt-get install --yes debian-archive-keyring
      - run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: |
            /tmp/marline-e2e-*/*.log
            /tmp/marline-e2e-*/output.txt
            target/conformance/*.log
            target/conformance/output.txt

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: hack/package
      - run: hack/image marline:ci && docker save --output dist/marline-image.tar marline:ci
      - uses: actions/upload-artifact@v4
        with: {name: marline, path: dist}
