name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  CI: "true"

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The cross builds take their dependencies from Debian, and the tests need the kernel's perf events.
    container:
      image: debian:12
      options: --privileged
    steps:
      - name: Install what the checkout and the tools need
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates bzip2 python3
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - if: github.ref_type == 'tag'
        run: scripts/portable build/packages aarch64
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages

  publish:
    if: github.ref_type == 'tag'
    needs: linux
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the dependencies
        run: |
          brew install ninja libtool inih cjson zstd xz capstone libmicrohttpd
          brew unpack --destdir "$RUNNER_TEMP" binutils
          (cd "$RUNNER_TEMP"/binutils-*/libiberty &&
            ./configure --prefix="$(brew --prefix)" --enable-install-libiberty && make -j4 install)
          python -m pip install pytest
      - name: Build
        run: |
          cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$(brew --prefix)"
          ninja -C build
      - name: Test
        run: python -m pytest -rs tests/cross/test_macos.py tests/e2e/test_import_etl.py

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: >-
            gcc:p cmake:p ninja:p clang:p lld:p python-pytest:p libltdl:p libinih:p cjson:p zlib:p zstd:p xz:p
            capstone:p libmicrohttpd:p curl:p expat:p
      - name: Build
        run: |
          cmake -B build -G Ninja -DCMAKE_LIBRARY_PATH="$MINGW_PREFIX/lib/binutils"
          ninja -C build
      # The runner is an administrator, so this tests backend-etw too.
      - name: Test
        run: python -X utf8 -m pytest -rs tests/cross/test_windows.py tests/e2e/test_import_etl.py
