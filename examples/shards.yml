# A GitHub workflow with one runner for each target. sm_90 runs on a runner labelled gpu-h100.
# Replace OWNER/pinsync and REVISION with your copy of pinsync's repository and a commit.
name: Prove the pair
on: workflow_dispatch
permissions:
  contents: read
env:
  PINSYNC: git+https://github.com/OWNER/pinsync@REVISION
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.shards.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
      - {uses: actions/setup-python@v6, with: {python-version: "3.12"}}
      - run: pip install "$PINSYNC"
      - id: shards
        run: |
          matrix=$(pinsync shards --runner sm_90=gpu-h100)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  verify:
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    env:
      NAME: ${{ matrix.name }}
      PAIR: ${{ matrix.pair }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - {uses: actions/setup-python@v6, with: {python-version: "3.12"}}
      - run: pip install "$PINSYNC"
      - run: pinsync verify --pair "$PAIR" --target "$TARGET" --evidence "$NAME.json"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.name }}
          path: ${{ matrix.name }}.json

  merge:
    needs: verify
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - {uses: actions/setup-python@v6, with: {python-version: "3.12"}}
      - run: pip install "$PINSYNC"
      - uses: actions/download-artifact@v4
        with: {pattern: shard-*, merge-multiple: true, path: shards}
      - run: pinsync merge shards/*.json --output constraints/evidence.json
      - uses: actions/upload-artifact@v4
        with: {name: evidence, path: constraints/evidence.json}
      - run: pinsync check --require compiled --format github
