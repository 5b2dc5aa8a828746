# The nightly sweep on x86-64 and on a native Arm runner: built once, run in shards, merged, and compared with the
# last night that had no regression. docs/ci.md explains it.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the baseline, whatever changed
        type: boolean

permissions:
  contents: read

env:
  OPSWEEP: build/release/bin/opsweep

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: scripts/opsweep --version
      # An artifact would lose the files' modes and links.
      - run: tar -czf build.tgz build/release/bin build/release/lib/libopsweep.so* build/release/lib/opsweep
      - uses: actions/upload-artifact@v6
        with:
          name: build-${{ matrix.runner }}
          path: build.tgz

  sweep:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        shard: [1, 2, 3, 4]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: build-${{ matrix.runner }}
      - run: source scripts/setup.sh && install_packages "${library_packages[@]}" pocl-opencl-icd && tar -xzf build.tgz
      # `timeout` stops it in good order before the runner's own limit. On a GPU runner, write cl:gpu.
      - run: >-
          timeout 5h "$OPSWEEP" run --mode nightly --backend cpu,cl --shard "$SHARD/4"
          --label "commit=$GITHUB_SHA" --json "shard-$SHARD.json"
        env:
          SHARD: ${{ matrix.shard }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}-${{ matrix.runner }}
          path: shard-*.json
          overwrite: true

  report:
    needs: sweep
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          pattern: "*-${{ matrix.runner }}"
          merge-multiple: true
      - run: source scripts/setup.sh && install_packages "${library_packages[@]}" pocl-opencl-icd && tar -xzf build.tgz
      # Hosted runners come with several processors. On machines of your own, leave --allow-device-change out.
      - run: >-
          "$OPSWEEP" merge shard-*.json --allow-device-change all
          --json report.json --html report.html --junit report.xml --markdown - >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}-report
          path: report.*
          overwrite: true
      - uses: actions/cache/restore@v5
        with:
          path: baseline.json
          key: baseline-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: baseline-${{ matrix.runner }}/
      - if: ${{ hashFiles('baseline.json') != '' && !inputs.accept }}
        run: >-
          "$OPSWEEP" compare baseline.json report.json --allow-device-change all --markdown - >>"$GITHUB_STEP_SUMMARY"
      - run: cp report.json baseline.json
      - uses: actions/cache/save@v5
        with:
          path: baseline.json
          key: baseline-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
