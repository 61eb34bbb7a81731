# Fails a pull request that makes the game server slower. Copy it to .github/workflows/load-test.yml,
# and profile.toml to load-test/profile.toml. docs/ci.md says what else it needs.
name: Load test

# With this event GitHub runs the default branch's copy of this file, which a pull request cannot edit.
on: pull_request_target

permissions:
  contents: read

# There is one staging server, so one job runs at a time. Without `queue`, only one could wait, and
# the next pull request would cancel its check.
concurrency:
  group: staging
  queue: max

jobs:
  versus:
    # A machine near the staging server, with tickswarm on its PATH and nothing else to do.
    runs-on: self-hosted
    timeout-minutes: 90
    steps:
      # A fork's code must not run inside your network. This is a step that fails, and no condition
      # on the job, because a job that is skipped counts as passed.
      - name: Refuse a fork
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::A fork is not load-tested. Review it, push it to a branch here, and open a pull request from that."
          exit 1

      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          # With the history, so that the base commit is in the clone.
          fetch-depth: 0

      - name: Compare the pull request with the commit that it branched from
        id: versus
        env:
          STAGING_ADDRESS: ${{ vars.STAGING_ADDRESS }}
          STAGING_METRICS_URL: ${{ secrets.STAGING_METRICS_URL }}
          BASE_BRANCH_COMMIT: ${{ github.event.pull_request.base.sha }}
          COMMIT_new: ${{ github.event.pull_request.head.sha }}
        run: |
          COMMIT_base=$(git merge-base "$BASE_BRANCH_COMMIT" "$COMMIT_new")
          export COMMIT_base
          # With exec, the signal that cancels the job reaches tickswarm, which ends the deployment.
          # shellcheck disable=SC2016 # tickswarm's shell expands it, once for each run.
          exec tickswarm versus load-test/profile.toml --target "$STAGING_ADDRESS" --out load-test/results \
            --before 'load-test/deploy "$(printenv "COMMIT_$TICKSWARM_SIDE")"'

      # The runner still holds an earlier job's results if this one got no further than the refusal.
      - name: Show the verdict
        if: ${{ !cancelled() && steps.versus.outcome != 'skipped' && hashFiles('load-test/results/summary.md') != '' }}
        run: cat load-test/results/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ always() && steps.versus.outcome != 'skipped' }}
        with:
          name: load-test
          path: load-test/results
