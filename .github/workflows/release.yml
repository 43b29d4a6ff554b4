# Builds the command and the wheel for each platform, and keeps them as artifacts. It publishes nothing.
name: release
on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-22.04, platform: linux-x86_64, wheel_flags: --compatibility manylinux_2_35}
          - {runner: ubuntu-22.04-arm, platform: linux-aarch64, wheel_flags: --compatibility manylinux_2_35}
          - {runner: macos-15, platform: macos-aarch64, wheel_flags: ""}
          - {runner: windows-2022, platform: windows-x86_64, wheel_flags: ""}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/package "$PLATFORM"
        env:
          PLATFORM: ${{ matrix.platform }}
          WHEEL_FLAGS: ${{ matrix.wheel_flags }}
      - uses: actions/upload-artifact@v4
        with:
          name: assay-${{ matrix.platform }}
          path: target/package/out/
          if-no-files-found: error
