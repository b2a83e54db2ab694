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
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest runners, because a binary needs at least the glibc that it was built with.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2022, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      BINARY: target/packaged/castellan${{ matrix.suffix }}
      # So that Windows needs no Visual C++ runtime, and its build no assembler.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --profile packaged --locked --package castellan-mcp
      - name: Check that it starts and has the console's page
        run: |
          JUMPSERVER_HOST=127.0.0.1 JUMPSERVER_USERNAME=ci "$BINARY" doctor | tee doctor.txt
          grep -q "console page: built in" doctor.txt
      - name: Run the demo
        if: runner.os != 'Windows'
        run: '"$BINARY" demo'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Package
        run: |
          native=x86_64-unknown-linux-gnu
          binaries=(--binary "$native=built/$native/castellan")
          for file in built/*/castellan*; do
            target=$(basename "$(dirname "$file")")
            [ "$target" = $native ] || binaries+=(--binary "$target=$file")
          done
          scripts/package "${binaries[@]}" --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -f "dist/castellan-mcp-${GITHUB_REF_NAME#v}.tgz" ]; then
            echo "The tag $GITHUB_REF_NAME is not the version in Cargo.toml" >&2
            exit 1
          fi
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file CHANGELOG.md
