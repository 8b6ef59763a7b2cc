# A nightly job: did the agent get worse, is a pinned fault back, and is there a new cause?
# Commit reference-runs/ (a night that you accept), checks.toml (from `safari pin`) and causes.json
# (from `safari causes --save`; each night's artifact has the updated list).
# Set the repository variable SAFARI_SOURCE to git+ and the URL that you clone safari from.
name: agent runs
on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  triage:
    runs-on: ubuntu-latest
    env:
      SAFARI_MODEL: anthropic/claude-sonnet-5-5 # without it, causes are found by code alone
      SAFARI_CACHE_DIR: .safari-cache
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "${{ vars.SAFARI_SOURCE }}"
      - uses: actions/cache/restore@v6
        with:
          path: .safari-cache
          key: safari-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: safari-
      - run: ./run-your-agent --logs runs
      - name: Triage
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          mkdir -p reports
          red=0
          # Each command runs whatever became of the one before, and only exit code 0 is green.
          gate() {
            code=0
            safari "$@" --jobs 4 --junit "reports/$1.xml" --markdown "reports/$1.md" --html "reports/$1.html" || code=$?
            if [ -f "reports/$1.md" ]; then cat "reports/$1.md" >> "$GITHUB_STEP_SUMMARY"; fi
            case $code in
              0) return ;;
              1) echo "::error::safari $1: the gate tripped" ;;
              3) echo "::error::safari $1: inconclusive, as when the budget is spent" ;;
              *) echo "::error::safari $1: bad input or a failed provider (exit code $code)" ;;
            esac
            red=1
          }
          touch causes.json  # on the first night, every cause is new
          gate compare reference-runs runs --fail-on regression
          gate check runs --checks checks.toml
          gate causes runs --baseline causes.json --fail-on new --save reports/causes.json --max-cost 20
          exit $red
      # actions/cache alone saves only after a green job, and a red night's replies are paid for too.
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: .safari-cache
          key: safari-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: safari
          path: reports
