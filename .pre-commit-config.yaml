# These hooks run the tools of the development environment, so that pinsync is checked by the
# code being committed. Activate that environment first.
repos:
  - repo: local
    hooks:
      - id: pinsync
        name: pinsync check
        entry: pinsync check --strict
        language: system
        pass_filenames: false
        always_run: true
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
