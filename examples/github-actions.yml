# A nightly job that fails only on a cause that the committed baseline lacks.
# Set the repository variable SAFARI_SOURCE to git+ and the URL that you clone safari from.
name: agent runs
on:
  schedule:
    - cron: "0 3 * * *"
jobs:
  investigate:
    runs-on: ubuntu-latest
    env:
      SAFARI_MODEL: anthropic/claude-sonnet-5-5
      SAFARI_CACHE_DIR: .safari-cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${{ vars.SAFARI_SOURCE }}"
      - uses: actions/cache@v4
        with:
          path: .safari-cache
          key: safari-${{ github.run_id }}
          restore-keys: safari-
      - run: ./run-your-agent --logs runs
      - name: Investigate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          touch baseline.jsonl  # on the first night, every cause is new
          code=0
          safari investigate runs --only-failed --jobs 4 --max-cost 20 \
            --baseline baseline.jsonl --fail-on new --json \
            --junit junit.xml --markdown summary.md --html report.html > tonight.jsonl || code=$?
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
          # @json keeps log text on one line, where it cannot start a workflow command.
          jq -r 'select(.is_new) | "new: \([.cause, .run.path, .faults[0].step] | @json)"' tonight.jsonl
          # Tolerate inconclusive runs: a tripped gate would have given 1.
          [ "$code" -eq 3 ] || exit "$code"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: safari
          path: |
            tonight.jsonl
            junit.xml
            report.html
