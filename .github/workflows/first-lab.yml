name: First lab

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  first-lab:
    name: ${{ matrix.runner }}, ${{ matrix.backend }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: macos-15, backend: embedded}
          - {runner: ubuntu-24.04-arm, backend: embedded}
          - {runner: ubuntu-24.04, backend: kind}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      SCHEDLAB_BACKEND: ${{ matrix.backend }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - if: runner.os == 'macOS'
        name: A Mac with no Rosetta gets native programs, or is told what to run
        run: .ci/without-rosetta
      - run: make first-lab
      - if: failure()
        run: .venv/bin/schedlab doctor
