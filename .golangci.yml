version: "2"
linters:
  default: standard
  enable: [errorlint, forcetypeassert, gocritic, misspell, nilnil, nolintlint, revive, testifylint, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions:
        # Deferred as a safety net; where the result matters, it is checked.
        - (*github.com/zklock/zklock.Hold).Unlock
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
