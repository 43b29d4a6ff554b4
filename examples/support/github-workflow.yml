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
      - run: cargo install --locked --git "$ASSAY_GIT_URL" assay-guard
        env:
          ASSAY_GIT_URL: ${{ vars.ASSAY_GIT_URL }}
      - run: assay run --junit reports/assay.xml --sarif reports/assay.sarif --html reports/assay.html
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: reports/assay.sarif
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: assay-reports
          path: reports/
