name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # .ci/run installs Debian's packages. The Claude Code tests make namespaces, which needs
      # privileges, and the tests of process trees need an init that reaps.
      image: python:3.11-bookworm
      options: --privileged --init --shm-size 1g
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The tests of an upgrade run release 0.1.0.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
