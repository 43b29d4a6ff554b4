# Copy to .github/workflows/assay.yml, and set the repository variable ASSAY_GIT_URL to where Assay's source is.
name: assay
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  traces:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: cargo install --locked --git "$ASSAY_GIT_URL" assay-guard
        env:
          ASSAY_GIT_URL: ${{ vars.ASSAY_GIT_URL }}
      - name: Show what this change to the policy would decide differently
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/main" origin/main
          status=0
          assay diff "$RUNNER_TEMP/main/policies" policies traces >"$RUNNER_TEMP/diff.txt" 2>&1 || status=$?
          # Indented, it is a block of code, which no text from a trace can end.
          { printf '## The policy against main\n\n'; sed 's/^/    /' "$RUNNER_TEMP/diff.txt"; } >>"$GITHUB_STEP_SUMMARY"
          # A difference is for the reviewer to judge. An error fails the job.
          [ "$status" -le 1 ]
      - if: ${{ !cancelled() }}
        run: assay run --junit reports/assay.xml --sarif reports/assay.sarif --html reports/assay.html
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: reports/assay.sarif
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: assay-reports
          path: reports/
