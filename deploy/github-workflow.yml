# Copy to .github/workflows/engram.yml, and set the repository variable ENGRAM_SOURCE to Engram's git URL.
name: Engram
on: pull_request

permissions:
  contents: read
  issues: read
  pull-requests: read

jobs:
  brief:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      HEAD: ${{ github.event.pull_request.head.sha }}
    steps:
      # The base is what gets built, so that a change is not evidence about itself.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
      - run: git fetch origin "$HEAD"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "git+$SOURCE"
        env:
          SOURCE: ${{ vars.ENGRAM_SOURCE }}
      # With an earlier store, the build reads only what is new.
      - uses: actions/cache@v4
        with:
          path: ~/.local/share/engram
          key: engram-${{ github.run_id }}
          restore-keys: engram-
      - run: engram build .
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - run: engram brief --diff "$BASE...$HEAD" --markdown | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
      - run: engram drift --fail-under 0.5
