# Runs the checks that gate landing, on each push and pull request.
name: CI

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    # `.ci/run` is written for Debian as root. The tests of lost processes need an init that reaps them.
    container:
      image: rust:1.95-bookworm
      options: --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install what `.ci/run` installs its tools with
        run: |
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends python3-venv
          curl --fail --silent --show-error --location --output /usr/local/bin/micromamba \
            https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
          chmod +x /usr/local/bin/micromamba
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
