# Both hooks read the whole repository on every commit: a pin is judged against its other copies,
# and pre-commit passes no deleted files.
# They need Python 3.11. `language_version: ">=3.11"` is left to the configuration that `init`
# writes: here it would stop everyone whose virtualenv is older than 20.36, whatever their Python.
- id: pinsync
  name: pinsync check
  description: Block pins of the CuTe DSL and QuACK that are loose, out of step or known bad.
  entry: pinsync check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: pinsync-fix
  name: pinsync check --fix
  description: Bring every pin of the CuTe DSL and QuACK into step, then check.
  entry: pinsync check --fix
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
