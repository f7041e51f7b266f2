# Runs .ci/run. This workflow has been linted with actionlint, but it has not yet been run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # a release runs it first

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests take promtool, Alertmanager and Chromium from Debian. Ubuntu's Chromium package only points to a snap.
    container:
      image: docker.io/library/debian:12
      # The tests wait for processes to end, so something must reap them. Chromium needs more than 64 MB of /dev/shm.
      options: --init --shm-size=1g
    steps:
      - name: Install what .ci/run expects # Playwright's driver needs libatomic1
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends \
            ca-certificates chromium fonts-dejavu-core git libatomic1 make python3 python3-venv
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: .ci/run
