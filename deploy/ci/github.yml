# Fails a pull request that makes the game server slower. Copy it to .github/workflows/load-test.yml,
# and profile.toml to load-test/profile.toml. docs/ci.md says what else it needs.
name: Load test

on: pull_request

permissions:
  contents: read

# There is one staging server, so one job runs at a time.
concurrency: staging

jobs:
  versus:
    # A fork's code must not run on a machine inside your network.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # A machine near the staging server, with tickswarm on its PATH and nothing else to do.
    runs-on: self-hosted
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5

      - name: Compare the pull request with its base
        env:
          STAGING_ADDRESS: ${{ vars.STAGING_ADDRESS }}
          STAGING_METRICS_URL: ${{ secrets.STAGING_METRICS_URL }}
          COMMIT_base: ${{ github.event.pull_request.base.sha }}
          COMMIT_new: ${{ github.sha }}
        run: |
          # shellcheck disable=SC2016 # tickswarm's shell expands it, once for each run.
          tickswarm versus load-test/profile.toml --target "$STAGING_ADDRESS" --out load-test/results \
            --before 'load-test/deploy "$(printenv "COMMIT_$TICKSWARM_SIDE")"'

      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('load-test/results/summary.md') != '' }}
        run: cat load-test/results/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: load-test
          path: load-test/results
