name: pinsync
description: Judge what a change does to the pins and to the GPU kernels of a repository.

inputs:
  path:
    description: The folder to check.
    default: "."
  base:
    description: >-
      The revision to compare with. Empty compares with none. The default is the base of a pull
      request or of a merge group, or the commit before a push. A pull request's base stands for
      the first parent of its merge commit, where that is checked out.
    default: >-
      ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha
      || github.event_name == 'push' && github.event.before || '' }}
  only-new:
    description: "`true` fails the step only for what the change brought."
    default: "false"
  online:
    description: "`true` resolves each install from the index."
    default: "false"
  require:
    description: The evidence that every target must have, `compiled` or `ran`.
    default: ""
  strict:
    description: "`true` makes warnings fail the step."
    default: "false"
  verify:
    description: "`true` also builds the kernels, and runs them where there is a GPU."
    default: "false"
  prune:
    description: "`true` then removes from pinsync's cache what has gone unused for 14 days."
    default: "false"
  arguments:
    description: More arguments for `pinsync check`, one on each line, such as `--target=sm_100`.
    default: ""
  python-version:
    description: The Python that runs pinsync.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install pinsync
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps a venv.py in the checked repository from being run in place of Python's own.
      # On a self-hosted runner this Python finds its library only through LD_LIBRARY_PATH.
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/pinsync"
        "$RUNNER_TEMP/pinsync/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so the shell never takes them for code.
    - name: Check the change
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ONLY_NEW: ${{ inputs.only-new }}
        INPUT_ONLINE: ${{ inputs.online }}
        INPUT_PRUNE: ${{ inputs.prune }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" "$RUNNER_TEMP/pinsync/bin/pinsync"
