"""A function for each command. `TAILMARK_UPDATE_DOCS=1 cargo test --lib python` generates this file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from ._process import StrPath
from ._result import Result, execute

__all__ = [
    "demo",
    "run",
    "noise",
    "compare",
    "audit",
    "sweep",
    "capacity",
    "tune",
    "corpus_stats",
    "corpus_export",
    "experiment",
    "experiment_init",
    "drift",
    "eval",
    "list",
    "show",
    "import_",
    "export",
    "report",
    "merge",
    "recover",
    "env_capture",
    "doctor",
    "sim_fit",
    "sim_predict",
    "sim_sweep",
]


def demo(
    *,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """See what tailmark does, on a simulated server: no GPU, network or model.

    Args:
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("demo", **locals())


def run(
    *,
    url: str | Sequence[str] | None = None,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    vary_seed: bool | None = None,
    same_trace: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    arrivals: str | None = None,
    gated: int | str | None = None,
    replay: bool | None = None,
    speed: float | str | None = None,
    requests: int | str | None = None,
    duration: float | timedelta | str | None = None,
    warmup: int | timedelta | str | None = None,
    repeat: int | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    slo: str | Mapping[str, Any] | None = None,
    report_variance: bool | None = None,
    until: str | Sequence[str] | None = None,
    max_repeats: int | str | None = None,
    compare: StrPath | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    launcher: str | None = None,
    shard: str | None = None,
    start_at: datetime | str | None = None,
    run_every: float | timedelta | str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Measure a server's latency and throughput under a load.

    Args:
        url: The server, with or without /v1; repeat it for replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        gated: Send batches of this many, each after the previous one has finished
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: The number of runs [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        slo: Latency limits that the runs must meet, as in ttft_p99:2s,tpot_p99:50ms
        report_variance: Print the noise of every metric, as `tailmark noise` does
        until: Repeat until each 95% CI is this narrow, as in ttft_p95:5%; --repeat is then the minimum
        max_repeats: The most runs for --until, or for a gate, which without --repeat runs until it is decided [default: 20]
        compare: Compare the result with this baseline: a result, a CSV table, or a folder of them
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        shard: Send only part I of N of the load, from 0; auto reads Slurm's variables, and auto/N an Indexed Job's too
        start_at: When the first run begins, the same for every shard, as in 2026-03-01T14:30:00Z
        run_every: The time between the starts of runs [default: 1.5 times a run's planned time, and at least 10s more than it]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("run", **locals())


def noise(
    *files: StrPath | Sequence[StrPath],
    allow_different_workloads: bool | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Measure each metric's run-to-run noise, and how many repeats it needs.

    Args:
        files: Runs of one setting: results of any tool, CSV tables of runs, folders of them, or EXPERIMENT.json:ARM. An experiment alone gives each arm's noise
        allow_different_workloads: Continue even if the results' workloads differ
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("noise", **locals())


def compare(
    baseline: StrPath,
    *currents: StrPath | Sequence[StrPath],
    slo: str | Mapping[str, Any] | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Compare results with a baseline, and gate on regressions.

    Args:
        baseline: The baseline: a result of any kind or tool, a CSV table of runs, a folder of them, or EXPERIMENT.json:ARM. An experiment alone compares its arms with its first
        currents: The candidates, in the same forms; each is compared with the baseline
        slo: Rank the results by their goodput under these limits, as in ttft_p99:2s,tpot_p99:50ms
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("compare", **locals())


def audit(
    claims: StrPath,
    *,
    noise: StrPath | Sequence[StrPath] | None = None,
    restart_noise: float | str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Check which claimed changes lie inside the noise.

    Args:
        claims: CSV or TOML: for each claim a metric, a baseline and a current value (or a change), and a conclusion
        noise: Repeated runs of one setting: a result of any tool, a CSV table, or a folder of them
        restart_noise: The variation between server starts, assumed if the runs don't measure it [default: 3%]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("audit", **locals())


def sweep(
    *,
    url: str | Sequence[str] | None = None,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    vary_seed: bool | None = None,
    same_trace: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    arrivals: str | None = None,
    requests: int | str | None = None,
    duration: float | timedelta | str | None = None,
    warmup: int | timedelta | str | None = None,
    repeat: int | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    slo: str | Mapping[str, Any] | None = None,
    output: StrPath | None = None,
    compare: StrPath | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    launcher: str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Sweep the load to find the knee, where throughput stops growing.

    Args:
        url: The server, with or without /v1; repeat it for replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt: a number, a range, a distribution, or a list of them to sweep, as in 256,1024,4096 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Users at each point: a list such as 1,2,4,8, or 1..64, which doubles until saturation; with --rate, a cap [default: 1..4096]
        rate: Requests or new sessions a second at each point, in the same forms
        arrivals: The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: Runs at each point [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        slo: Mark the points that meet these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none does
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Compare the result with this baseline, from the same command
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("sweep", **locals())


def capacity(
    *,
    slo: str | Mapping[str, Any] | None = None,
    by: str | None = None,
    precision: float | str | None = None,
    replay: bool | None = None,
    start_rate: float | str | None = None,
    max_rate: float | str | None = None,
    start_concurrency: int | str | None = None,
    max_concurrency: int | str | None = None,
    growth: float | str | None = None,
    arrivals: str | None = None,
    search_window: float | timedelta | str | None = None,
    confirm_window: float | timedelta | str | None = None,
    confirm_repeats: int | str | None = None,
    quick: bool | None = None,
    warmup: int | timedelta | str | None = None,
    resume: bool | None = None,
    keep_records: bool | None = None,
    target_rate: float | str | None = None,
    target_concurrency: int | str | None = None,
    headroom: float | str | None = None,
    url: str | Sequence[str] | None = None,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    compare: StrPath | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    launcher: str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Find the highest sustained load that meets an SLO, and its cost.

    Args:
        slo: The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        by: What the search varies: the rate of an open loop, or the number of concurrent users [default: rate]
        precision: Stop once the 95% interval is within this share of the estimate, or after about 30 minutes; half the share allows four times as long [default: 4%]
        replay: Search over the speed of a replay: each window sends the whole corpus at its recorded times
        start_rate: The first rate to try [default: 1, or a corpus's own with its arrivals]
        max_rate: The highest rate to try [default: 100000]
        start_concurrency: The first number of users to try [default: 1]
        max_concurrency: The most users to try [default: 4096]
        growth: The factor from each pass to the next load, until one misses [default: 1.25 to 3, by the room that was seen]
        arrivals: The distribution of arrivals: poisson, constant or gamma:K [default: a corpus's own if they are bursty, else poisson]
        search_window: The length of a window of the search [default: 120s, and up to 600s near a low capacity]
        confirm_window: Use the fixed recipe, with confirming windows of this length [default: 600s]
        confirm_repeats: Use the fixed recipe: a rough search, then this many windows in a row at about 9% under its estimate [default: 5]
        quick: Leave out the confirming window; the result is labelled unconfirmed
        warmup: Load before each window: a time, a number of requests, or 0; longer where the server would not fill [default: 10s]
        resume: Continue the search in --output, which the same command started
        keep_records: With --sim, also write the record of each request, which may take hundreds of MB; a real server's are always kept
        target_rate: Report how many replicas this rate needs
        target_concurrency: Report how many replicas this many concurrent users need, with --by concurrency
        headroom: The share of each replica's capacity to keep free [default: 20%]
        url: The server, with or without /v1; repeat it for replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Compare the result with this baseline, from the same command
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("capacity", **locals())


def tune(
    *,
    command: str | None = None,
    grid: str | Sequence[str] | Mapping[str, Any] | None = None,
    slo: str | Mapping[str, Any] | None = None,
    gpu_keys: str | Sequence[str] | None = None,
    accuracy_gate: str | None = None,
    arrivals: str | None = None,
    search_window: float | timedelta | str | None = None,
    warmup: float | timedelta | str | None = None,
    start_time: float | timedelta | str | None = None,
    resume: bool | None = None,
    stop: str | None = None,
    ready_timeout: float | timedelta | str | None = None,
    kv_tolerance: float | str | None = None,
    kv_pattern: str | None = None,
    setup: str | None = None,
    teardown: str | None = None,
    on: str | None = None,
    host_attempts: int | str | None = None,
    price_per_hour: float | str | None = None,
    hook_timeout: float | timedelta | str | None = None,
    stop_grace: float | timedelta | str | None = None,
    idle_timeout: float | timedelta | str | None = None,
    url: str | Sequence[str] | None = None,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Find the server flags that serve the most per GPU within an SLO, in the time that you have.

    Args:
        command: The command that starts the server, with {port} for its port and {KEY} for each key of the grid, in any flag or variable
        grid: Values to try, today's first, as in seqs=256,32,64. Each is one word, and an empty one is left out, as in eager=,--enforce-eager. With --sim, a key of the profile
        slo: The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        gpu_keys: The keys whose values multiply the number of GPUs, or `none` [default: by the command's flags for parallelism, and the keys tp, pp, dp, gpus and replicas]
        accuracy_gate: Flags of `eval` that a setting must pass against today's, as in '--task gsm8k --fail-on-regression accuracy:-2'
        arrivals: The distribution of arrivals: poisson, constant or gamma:K [default: poisson, or as bursty as a timed corpus]
        search_window: The length of a setting's first windows; those of contenders are longer [default: by --max-time and the rate]
        warmup: The least load before a fresh server's first window [default: 10s, or less with a --max-time under 30m]
        start_time: The expected duration of a server start, for --sim and --dry-run [default: 60s]
        resume: Continue the search in --output, which the same command started; a longer --max-time extends one that has ended
        stop: A command that stops a server which signals can't reach, as in 'docker stop vllm'
        ready_timeout: How long a server may take to generate, as in "30m" [default: 30m]
        kv_tolerance: The share by which a KV pool may differ, as in "1%" [default: 2%]
        kv_pattern: A regular expression that finds the KV pool in an engine's log
        setup: A command that rents a host, and outputs values through $TAILMARK_OUTPUT
        teardown: A command that releases the host, whatever happens
        on: A command prefix that reaches the host, as in "ssh {host}"
        host_attempts: Hosts to try, until one passes its preflight [default: 3]
        price_per_hour: The host's price, in dollars an hour
        hook_timeout: How long the setup or the teardown may take [default: 1h]
        stop_grace: The time between SIGTERM and SIGKILL [default: 10s]
        idle_timeout: How long the port and the GPUs may take to be free after a stop [default: 2m]
        url: Where the server listens [default: http://127.0.0.1:{port}]
        sim: Tune the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, before --gpu-keys multiply them
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        dry_run: Print the grid and how the time will be spent, and start nothing
        max_time: The search and its confirmation end within this time
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        output: The result's file; its records and logs go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("tune", **locals())


def corpus_stats(
    place: StrPath | None = None,
    *,
    file: str | None = None,
    tokenizer: StrPath | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    block_size: int | str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Describe a corpus, a trace or a request log: lengths, shared prefixes, rate and bursts.

    Args:
        place: JSON, CSV, Parquet or text, also in gzip or zstd; a folder of such files; - for standard input; or hf://datasets/OWNER/NAME/PATH
        file: The corpus, as a flag
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        block_size: The tokens in a block of the server's prefix cache; only whole blocks are reused [default: 16]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("corpus.stats", **locals())


def corpus_export(
    place: StrPath | None = None,
    *,
    file: str | None = None,
    tokenizer: StrPath | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    sample: int | str | None = None,
    stratify_by: str | None = None,
    seed: int | str | None = None,
    redact: bool | None = None,
    shape_only: bool | None = None,
    output: StrPath | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Sample a request log into a corpus, with its text kept, redacted or left out.

    Args:
        place: JSON, CSV, Parquet or text, also in gzip or zstd; a folder of such files; - for standard input; or hf://datasets/OWNER/NAME/PATH
        file: The corpus, as a flag
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        sample: Take this many rows, or whole sessions, at random [default: all]
        stratify_by: Make the sample match its source in prompt_tokens, output_tokens, route or model
        seed: The seed of the sample [default: 0]
        redact: Replace e-mail addresses, phone and card numbers, IP addresses and keys. Names are not detected
        shape_only: Keep lengths, times, the structure of sessions and what the prompts share, and no text
        output: JSON Lines, compressed if the name ends in .gz or .zst [default: standard output]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("corpus.export", **locals())


def experiment(
    file: StrPath | None = None,
    *,
    arm: str | Sequence[str] | Mapping[str, Any] | None = None,
    output: StrPath | None = None,
    resume: bool | None = None,
    stage: str | Sequence[str] | None = None,
    dry_run: bool | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    vary_seed: bool | None = None,
    same_trace: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    arrivals: str | None = None,
    gated: int | str | None = None,
    replay: bool | None = None,
    speed: float | str | None = None,
    requests: int | str | None = None,
    duration: float | timedelta | str | None = None,
    warmup: int | timedelta | str | None = None,
    repeat: int | str | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    slo: str | Mapping[str, Any] | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    launcher: str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Compare server configurations unattended, with interleaved runs and restarts.

    Args:
        file: The experiment's file
        arm: An arm, instead of a file: a running server's URL, or a command containing {port}. The first is the baseline; the flags of `run` apply to all
        output: The result's file; its records and logs go in NAME.raw/ [default: the experiment's name, with .json]
        resume: Continue the result at --output from its first missing run
        stage: Run only this stage
        dry_run: Print the schedule, the time and the cost, and start nothing
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        gated: Send batches of this many, each after the previous one has finished
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: The number of runs [default: 3]
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        slo: Latency limits that the runs must meet, as in ttft_p99:2s,tpot_p99:50ms
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("experiment", **locals())


def experiment_init(
    file: StrPath | None = None,
    *,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Write a commented experiment file to start from.

    Args:
        file: The file to write, or - for standard output [default: experiment.toml]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("experiment.init", **locals())


def drift(
    *,
    repeat: int | str | None = None,
    prompts: int | str | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    no_logprobs: bool | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    url: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    temperature: float | str | None = None,
    background: str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    compare: StrPath | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    corpus: StrPath | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Check whether replies stay the same: on repeat, under load, or against a baseline.

    Args:
        repeat: How often each prompt is sent alone, and again under load [default: 3]
        prompts: Use only the first N prompts [default: 50]
        output_tokens: The most tokens in each reply [default: 128]
        no_logprobs: Ask for no log-probabilities, which some engines compute on another path
        concurrency: Also send the prompts at this concurrency, and compare those replies with the unloaded ones [default: 1]
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api: chat, completions, responses or messages [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        temperature: The sampling temperature [default: 0]
        background: Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop, with an invalid result, when more than this share of requests has failed [default: 5%]
        output: The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Compare the result with this baseline, from the same command
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: by how many points the share of differing replies may exceed the baseline's own, as in drift:10
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        corpus: Your own prompts in place of the built-in ones, in any form that `run` reads; each row's first turn is sent
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("drift", **locals())


def eval(
    *,
    task: str | None = None,
    data: StrPath | None = None,
    items: int | str | None = None,
    shots: int | str | None = None,
    examples: StrPath | None = None,
    seeds: int | str | None = None,
    seed: int | str | None = None,
    scoring: str | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    prompt_tokens: str | Sequence[str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    url: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    temperature: float | str | None = None,
    background: str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    compare: StrPath | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    resume: bool | None = None,
    rescore: StrPath | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Measure a server's accuracy, and whether a change lowered it.

    Args:
        task: gsm8k, retrieval (a fact in a long text; needs no download), tools (tool calls; built in, or recorded ones with --data), or custom [default: custom with --data, else gsm8k]
        data: Questions and answers as JSON Lines or CSV; for gsm8k, its test.jsonl or its folder, in place of the download; for tools, requests with their replies in any format of a corpus
        items: Use the first N items, or `all` [default: 200; all of a custom file, and of the built-in tools]
        shots: Worked examples before each question [default: 5 for gsm8k, else 0]
        examples: Where examples are drawn from [default: for gsm8k, train.jsonl beside the data; else the data's other rows]
        seeds: Ask each item this many times; each seed picks other examples, and seeds the server's sampling [default: 1]
        seed: The first seed [default: 0]
        scoring: exact, choice, numeric, contains or regex, for rows that name none; for tools, tool_call or tool_name (any arguments) [default: choice, numeric or exact, by the answers; tool_call]
        question_column: The column or key of the questions [default: question, prompt, messages, input and the like]
        answer_column: The column or key of the right answers [default: answer, expected, target, label and the like]
        prompt_tokens: The approximate tokens in each retrieval prompt [default: 4000]
        output_tokens: The most tokens in each reply; a reasoning model needs thousands [default: 512]
        concurrency: The number of concurrent requests [default: 8]
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api: chat, completions, responses or messages [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        temperature: The sampling temperature [default: 0]
        background: Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop, with an invalid result, when more than this share of requests has failed [default: 5%]
        output: The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Compare the result with this baseline, from the same command
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: how many points of accuracy may be lost, as in accuracy:-1; also errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        resume: Continue the result at --output, sending only what has no reply yet; --items and --seeds may grow
        rescore: Score a result's stored replies again without a server, optionally with another --scoring or --data
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("eval", **locals())


def list(
    folder: StrPath | None = None,
    *,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """List the results in a folder, with their outcomes.

    Args:
        folder: The folder to search, down to three levels of subfolders [default: .]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("list", **locals())


def show(
    file: StrPath,
    *,
    all_metrics: bool | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Print a stored result again, as its command did.

    Args:
        file: A result of any kind
        all_metrics: Show every metric of a comparison, not only the main ones
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("show", **locals())


def import_(
    *files: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Import results from vllm bench serve, SGLang, GuideLLM or AIPerf.

    Args:
        files: Results of vllm bench serve, SGLang's bench_serving, GuideLLM or AIPerf, or folders of them. FILE:N picks run N of a file
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("import", **locals())


def export(
    *files: StrPath | Sequence[StrPath],
    requests: bool | None = None,
    all_phases: bool | None = None,
    run: int | str | None = None,
    format: Literal["csv", "jsonl", "parquet", "vllm"] | None = None,
    output: StrPath | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Export runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON.

    Args:
        files: Results, EXPERIMENT.json:ARM, other tools' results, or folders of tailmark's results. With several, or a folder, a `file` column names each row's source
        requests: Write a row for each measured request instead of each run; in vLLM's format, the lists of --save-detailed
        all_phases: Include the requests of the warm-up and the drain
        run: Export only this run of each file, counted from 1
        format: The format [default: from the extension of --output, else csv]
        output: The file to write [default: standard output]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("export", **locals())


def report(
    *files: StrPath | Sequence[StrPath],
    output: StrPath | Sequence[StrPath] | None = None,
    format: Literal["html", "markdown", "junit"] | None = None,
    title: str | None = None,
    run: int | str | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Write a report as one self-contained HTML page, Markdown or JUnit XML.

    Args:
        files: Results of any kind, tables of runs, other tools' results, or EXPERIMENT.json:ARM. Each is compared with the first of its kind. One folder, or one table with dates, is shown as a history
        output: Where to write it: .html, .md or .xml (JUnit); may be repeated [default: report.html]
        format: The format, whatever the file's extension. Without --output, it goes to standard output
        title: The title of the page or the Markdown [default: from the results]
        run: The run whose timeline and waterfall are drawn [default: the one with the slowest tail]
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate counts in JUnit and in the exit code [default: skipped, and 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("report", **locals())


def merge(
    *shards: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Merge the results of `run --shard` into one.

    Args:
        shards: The result of each shard, with its NAME.raw/ beside it, or a folder of them
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("merge", **locals())


def recover(
    result: StrPath,
    *,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Rebuild a killed run's result from its raw records.

    Args:
        result: The result, with its NAME.raw/ beside it
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("recover", **locals())


def env_capture(
    *,
    url: str | None = None,
    model: str | None = None,
    api_key_env: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    on: str | None = None,
    image: str | None = None,
    corpus: StrPath | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    output: StrPath | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Record the server, its machine and this one, without secrets and without sending load.

    Args:
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api_key_env: The environment variable that holds the API key
        header: An extra header, as in 'X-Team: search'
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2
        on: A command prefix that reaches the server's machine, as in 'ssh gpu-box' or 'docker exec vllm'
        image: The server's container image, whose digest is looked up on its machine
        corpus: Record this file's SHA-256
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        output: Also write the JSON to this file
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("env.capture", **locals())


def doctor(
    *,
    url: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    tpot: float | timedelta | str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Check that this client and a server are ready for a measurement.

    Args:
        url: The server, with or without /v1 [default: check this machine only]
        model: The model [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 30s]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        concurrency: The number of users that you plan to run; with --rate, a cap. This load goes only to an embedded server [default: 8]
        rate: The requests a second that you plan to send
        prompt_tokens: Tokens in each prompt, in any form that `run` takes [default: 256]
        output_tokens: Tokens in each reply [default: 64]
        tpot: The time per output token that you expect of the server [default: 10ms]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("doctor", **locals())


def sim_fit(
    *files: StrPath | Sequence[StrPath],
    check: StrPath | Sequence[StrPath] | None = None,
    output: StrPath | None = None,
    longest_prompt: int | str | None = None,
    max_concurrency: int | str | None = None,
    repeat: int | str | None = None,
    url: str | Sequence[str] | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Fit the simulator to a real server or its results, and report the error.

    Args:
        files: Results of one model on one kind of machine: of `run`, `sweep` or `experiment`, folders of runs, or EXPERIMENT.json:ARM
        check: A held-out result, which shows the error on another load or setting; may be repeated
        output: The profile's file; a calibration's results go in NAME.raw/ [default: profile.toml]
        longest_prompt: Tokens in the longest prompt; predictions hold up to about that length [default: 4096, or what the context holds]
        max_concurrency: The most users to try [default: 64, or the server's cap on sequences]
        repeat: Runs of each load; the last third are held out [default: 3]
        url: Measure this server under seven short loads, in place of stored results
        set: A server setting that is not visible, as in max_num_seqs=32, or a cost to hold fixed
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("sim.fit", **locals())


def sim_predict(
    *,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | Mapping[str, Any] | None = None,
    api: str | None = None,
    api_key_env: str | None = None,
    api_key: str | None = None,
    header: str | Sequence[str] | Mapping[str, Any] | None = None,
    extra_body: str | Sequence[str] | Mapping[str, Any] | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    wait: float | timedelta | str | None = None,
    ca_file: StrPath | None = None,
    insecure: bool | None = None,
    http2: bool | None = None,
    proxy: str | None = None,
    io_threads: int | str | None = None,
    portable_clock: bool | None = None,
    tokenizer: StrPath | None = None,
    temperature: float | str | None = None,
    metrics_url: str | Sequence[str] | None = None,
    dcgm_url: str | Sequence[str] | None = None,
    gpu_command: str | Sequence[str] | None = None,
    nvml: bool | None = None,
    gpu_ids: int | str | Sequence[int | str] | None = None,
    sample_every: float | timedelta | str | None = None,
    no_telemetry: bool | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    model_config: StrPath | None = None,
    weight_bits: float | str | None = None,
    kv_bits: float | str | None = None,
    gpu_bandwidth: float | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    vary_seed: bool | None = None,
    same_trace: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    arrivals: str | None = None,
    gated: int | str | None = None,
    replay: bool | None = None,
    speed: float | str | None = None,
    requests: int | str | None = None,
    duration: float | timedelta | str | None = None,
    warmup: int | timedelta | str | None = None,
    repeat: int | str | None = None,
    dry_run: bool | None = None,
    max_time: float | timedelta | str | None = None,
    max_total_tokens: int | str | None = None,
    max_cost: float | str | None = None,
    input_price: float | str | None = None,
    output_price: float | str | None = None,
    max_error_rate: float | str | None = None,
    output: StrPath | None = None,
    slo: str | Mapping[str, Any] | None = None,
    report_variance: bool | None = None,
    until: str | Sequence[str] | None = None,
    max_repeats: int | str | None = None,
    compare: StrPath | None = None,
    fail_on_regression: str | Sequence[str] | Mapping[str, Any] | None = None,
    on_inconclusive: Literal["pass", "fail"] | None = None,
    margin: float | str | None = None,
    restart_noise: float | str | None = None,
    allow_different_workloads: bool | None = None,
    all_metrics: bool | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Predict a setting's metrics with the simulator.

    Args:
        sim: The profile that `sim fit` made, or the preset `default`
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: An extra header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens in user space, even where kernel timestamps are available
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        temperature: The sampling temperature [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: Read this machine's GPUs through NVML [default: those that run the server's process]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Collect no engine or GPU metrics
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits per weight, if the server overrides the config's
        kv_bits: The bits per value in the KV cache, if the server overrides the config's
        gpu_bandwidth: One GPU's peak memory bandwidth in GB/s [default: from its name]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        gated: Send batches of this many, each after the previous one has finished
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: The number of runs, each with new traffic and jitter [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Stop before prompt and output tokens together could exceed this
        max_cost: Stop before the cost could exceed this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        slo: Latency limits that the runs must meet, as in ttft_p99:2s,tpot_p99:50ms
        report_variance: Print the noise of every metric, as `tailmark noise` does
        until: Repeat until each 95% CI is this narrow, as in ttft_p95:5%; --repeat is then the minimum
        max_repeats: The most runs for --until, or for a gate, which without --repeat runs until it is decided [default: 20]
        compare: Compare the result with this baseline: a result, a CSV table, or a folder of them
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        margin: A change counts as none if its whole 95% CI lies within this [default: 2%]
        restart_noise: The variation between server starts, assumed if the results don't measure it [default: 3%]
        allow_different_workloads: Compare even if the workloads, or the lengths that the servers delivered, differ
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("sim.predict", **locals())


def sim_sweep(
    *,
    grid: str | Sequence[str] | Mapping[str, Any] | None = None,
    threads: int | str | None = None,
    sim: StrPath | None = None,
    set: str | Sequence[str] | Mapping[str, Any] | None = None,
    model: str | Sequence[str] | None = None,
    api: str | None = None,
    no_stream: bool | None = None,
    timeout: float | timedelta | str | None = None,
    tokenizer: StrPath | None = None,
    sample_every: float | timedelta | str | None = None,
    gpu_price: float | str | None = None,
    gpus: int | str | None = None,
    workload: str | None = None,
    prompt_tokens: int | str | Sequence[int | str] | None = None,
    output_tokens: int | str | Sequence[int | str] | None = None,
    mix: str | None = None,
    prefix_tokens: int | str | None = None,
    prefixes: int | str | None = None,
    documents: int | str | None = None,
    images: int | str | None = None,
    image_size: str | None = None,
    turns: int | str | None = None,
    turn_tokens: int | str | None = None,
    think_time: float | timedelta | str | None = None,
    max_think: float | timedelta | str | None = None,
    session_start: str | None = None,
    history: str | None = None,
    corpus: StrPath | None = None,
    no_repeat_corpus: bool | None = None,
    keep_model: bool | None = None,
    keep_stream: bool | None = None,
    route: str | Sequence[str] | None = None,
    since: timedelta | datetime | str | None = None,
    window: str | None = None,
    scale: float | str | None = None,
    max_prompt_tokens: int | str | None = None,
    max_turns: int | str | None = None,
    column: str | Sequence[str] | Mapping[str, Any] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    trace_block_tokens: int | str | None = None,
    corpus_format: str | None = None,
    skip_bad_lines: bool | None = None,
    vary_seed: bool | None = None,
    same_trace: bool | None = None,
    seed: int | str | None = None,
    salt: int | str | None = None,
    cache: str | None = None,
    hang_up: float | str | None = None,
    cooldown: float | timedelta | str | None = None,
    concurrency: int | str | Sequence[int | str] | None = None,
    rate: float | str | Sequence[float | str] | None = None,
    arrivals: str | None = None,
    gated: int | str | None = None,
    replay: bool | None = None,
    speed: float | str | None = None,
    requests: int | str | None = None,
    duration: float | timedelta | str | None = None,
    warmup: int | timedelta | str | None = None,
    repeat: int | str | None = None,
    output: StrPath | None = None,
    slo: str | Mapping[str, Any] | None = None,
    latency: str | None = None,
    note: str | Sequence[str] | Mapping[str, Any] | None = None,
    config: StrPath | bool = True,
    verbose: bool = False,
    progress: bool = True,
) -> Result:
    """Simulate a grid of settings, and write the experiment that would confirm the best.

    Args:
        grid: Values to try, as in max_num_seqs=16,32,64; once for each of max_num_seqs, max_num_batched_tokens, chunked_prefill, prefix_caching, kv_tokens, block_size and max_model_len. Up to 2,048 settings
        threads: How many settings are simulated at once; it changes no metric [default: one for each core]
        sim: The preset `default`, or a profile's file [default: default]
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: The model that the confirming experiment serves [default: the profile's]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        no_stream: Don't stream replies; only E2E and throughput are then measured
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        sample_every: The longest time between two samples [default: 1s]
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model [default: 1]
        workload: A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation: a number, a range or a distribution
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        max_think: Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        session_start: Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Use only the rows of this route or model; may be repeated
        since: Use only the rows since a date, or within a span of the newest row, as in 7d
        window: Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows, and whole sessions, that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: The file's format [default: detected from its content]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        seed: The seed of the lengths and arrival times [default: 0]
        salt: The seed of the prompts' text [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests that the client cancels in mid-reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        gated: Send batches of this many, each after the previous one has finished
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: Runs of each setting [default: 3]
        output: The result's file; the experiment that would confirm it goes in NAME.confirm.toml [default: tailmark-DATE-TIME.json]
        slo: A setting is feasible if every run meets these limits, as in ttft_p99:2s,tpot_p99:50ms. Those are ranked by capacity; exit with 1 if there is none
        latency: The latency that is traded off against cost [default: the SLO's first, or else ttft_p95]
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("sim.sweep", **locals())
