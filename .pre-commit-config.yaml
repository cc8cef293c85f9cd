# This repository's own hooks, run from the development environment so that they test the work tree.
repos:
  - repo: local
    hooks:
      - id: registry-scan
        name: Scan prompts for secrets, hidden text and broken templates
        entry: registry scan --prompts-only
        language: system
        require_serial: true
      - id: registry-validate
        name: Check that prompts parse and their cases render
        entry: registry validate
        language: system
        pass_filenames: false
        always_run: true
