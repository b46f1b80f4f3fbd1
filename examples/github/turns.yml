# Gates a pull request with its base and its change taking turns on one machine, so that the machine's noise cancels.
# Each side is served by its own serve.sh, which takes a port. OWNER is whoever hosts your copy of tailmark.
name: Speed
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    # The change's own code runs on your machine, so leave out forks.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          path: change
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: OWNER/tailmark@main
        with:
          base: cd base && ./serve.sh {port}
          change: cd change && ./serve.sh {port}
          fail-on-regression: ttft_p95:10%,throughput:-10%,errors:0
          args: --concurrency 32 --duration 60s --repeat 6
