# A version tag gives a draft release. Run by hand, it only keeps the files as an artifact. No registry is written to.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup default 1.95
      - run: scripts/package --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # Each archive is tried on the system that it is for.
  try:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-gnullvm, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Unpack
        run: |
          archive=$(echo castellan-*-${{ matrix.target }}.*)
          if [[ $archive == *.zip ]]; then unzip -q "$archive"; else tar -xzf "$archive"; fi
          mv castellan-*-${{ matrix.target }} unpacked
      - name: Check that it starts and has the console's page
        run: |
          JUMPSERVER_HOST=127.0.0.1 JUMPSERVER_USERNAME=ci unpacked/castellan doctor | tee doctor.txt
          grep -q "console page: built in" doctor.txt
      - name: Run the demo
        if: runner.os != 'Windows'
        run: unpacked/castellan demo

  draft:
    needs: try
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -f "dist/castellan-mcp-${GITHUB_REF_NAME#v}.tgz" ]; then
            echo "The tag $GITHUB_REF_NAME is not the version in Cargo.toml" >&2
            exit 1
          fi
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file CHANGELOG.md
