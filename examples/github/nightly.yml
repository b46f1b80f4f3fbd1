# Measures every night and draws the history, which shows a trend that passes every gate. serve.sh starts the server.
# Results are kept on the runner, which has tailmark installed. OWNER is whoever hosts your copy of tailmark.
name: Speed history
on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:
permissions:
  contents: read

jobs:
  measure:
    runs-on: self-hosted
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ./serve.sh 8000 > "$RUNNER_TEMP/server.log" 2>&1 &
      - id: speed
        uses: OWNER/tailmark@main
        with:
          binary: tailmark
          url: http://localhost:8000
          args: --wait 20m --concurrency 32 --duration 60s
      - run: |
          mkdir -p ~/speed-history
          cp "$RESULT" ~/speed-history/"$(date -u +%FT%H%M%S).json"
          tailmark report ~/speed-history --output history.html --output history.md
          cat history.md >> "$GITHUB_STEP_SUMMARY"
        env:
          RESULT: ${{ steps.speed.outputs.result }}
      - uses: actions/upload-artifact@v4
        with:
          name: history
          path: history.html
