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
    """Measure how fast a server is on a load.

    Args:
        url: The server, with or without /v1; several are replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
        gated: Send this many at once, wait for all, and again
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests that fall due in this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: How many runs [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        slo: Limits that the runs must show to be met, as in ttft_p99:2s,tpot_p99:50ms
        report_variance: Print the noise of every metric, as `tailmark noise` does
        until: Repeat until each interval is this tight, as in ttft_p95:5%; --repeat is then the least
        max_repeats: The most runs of --until, and of a gate, which repeats until it can decide unless --repeat is given [default: 20]
        compare: Set the result against an earlier one, a CSV table, or a folder of them
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        shard: Send only part I of N of the load, from 0; auto reads Slurm's variables, and auto/N an Indexed Job's too
        start_at: When the first run begins, the same for every shard, as in 2026-03-01T14:30:00Z
        run_every: From one run's start to the next's [default: a run's planned time and half again, or 10s more if that is longer]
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
    """Say how much of each metric is noise, whether there are modes, and how many repeats are needed.

    Args:
        files: Runs of one setting: results (also of other tools), CSV tables with a row for each run, folders of them, or EXPERIMENT.json:ARM. An experiment by itself gives each of its arms
        allow_different_workloads: Go on even where the results' workloads differ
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
    """Say whether a change mattered, and whether it may ship.

    Args:
        baseline: A result (also of eval, drift or another tool), a CSV table with a row for each run, a folder of them from several server starts or days, or EXPERIMENT.json:ARM. An experiment by itself sets its arms against its first
        currents: The same; each is set against the baseline
        slo: Rank the results by their goodput under these limits, as in ttft_p99:2s,tpot_p99:50ms
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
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
    """Say which claims lie inside the noise.

    Args:
        claims: CSV or TOML: for each claim a metric, a baseline and a current value (or a change), and a conclusion
        noise: Repeated runs of one setting: a result (also of another tool), a CSV table, or a folder of them
        restart_noise: The noise of performance between server starts, assumed where the runs don't show it [default: 3%]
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
    """Find the knee: the load past which throughput stops growing.

    Args:
        url: The server, with or without /v1; several are replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt: a number, a range, a distribution, or a list of them to sweep, as in 256,1024,4096 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Users at each point: a list such as 1,2,4,8, or 1..64, which doubles until saturation; with --rate, a cap [default: 1..4096]
        rate: Requests or new sessions a second at each point, in the same forms
        arrivals: How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests that fall due in this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: Runs at each point [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
        slo: Mark the points that meet these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none does
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Set the result against an earlier one of this command
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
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
    """Find the load that holds an SLO for good, and what it costs.

    Args:
        slo: The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        by: What is turned up: the rate of an open loop, or concurrency, for how many users at once [default: rate]
        precision: Stop once the 95% interval is within this share of the estimate, or after about 30 minutes; half the share allows four times as long [default: 4%]
        replay: Search over the speed of a replay: each window sends the whole corpus at its recorded times
        start_rate: The first rate to try [default: 1, or a replay's own]
        max_rate: The highest rate to try [default: 100000]
        start_concurrency: The first number of users to try [default: 1]
        max_concurrency: The most users to try [default: 4096]
        growth: The factor from each pass to the next load, until one misses [default: 1.25 to 3, by the room that was seen]
        arrivals: How gaps between arrivals are spread: poisson, constant or gamma:K [default: a corpus's own if they are bursty, else poisson]
        search_window: The length of a window of the search [default: 120s, and up to 600s near a low capacity]
        confirm_window: Use the fixed recipe, with confirming windows of this length [default: 600s]
        confirm_repeats: Use the fixed recipe: a rough search, then this many windows in a row at about 9% under its estimate [default: 5]
        quick: Leave out the confirming window; the result is labelled unconfirmed
        warmup: Load before each window: a time, a number of requests, or 0; longer where the server would not fill [default: 10s]
        resume: Go on with the search in --output, which the same command began
        keep_records: With --sim, also write the record of each request, which may take hundreds of MB; a real server's are always kept
        target_rate: Say how many replicas this rate takes
        target_concurrency: The same for this many users at once, with --by concurrency
        headroom: The share of each replica's capacity to keep free [default: 20%]
        url: The server, with or without /v1; several are replicas, which take sessions in turn
        sim: Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Set the result against an earlier one of this command
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
        all_metrics: Show every metric of a comparison, not only the main ones
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        launcher: Send the load from the processes that this command starts, as in 'srun -n 8'
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("capacity", **locals())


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
        place: JSON, CSV, Parquet or text, also in gzip or zstd; - for standard input; or hf://datasets/OWNER/NAME/PATH
        file: The same, as a flag
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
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
        place: JSON, CSV, Parquet or text, also in gzip or zstd; - for standard input; or hf://datasets/OWNER/NAME/PATH
        file: The same, as a flag
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        sample: Take this many rows at random [default: all]
        stratify_by: Make the sample match its source in prompt_tokens, output_tokens, route or model
        seed: Another seed draws another sample [default: 0]
        redact: Replace e-mail addresses, phone and card numbers, IP addresses and keys. Names are not found
        shape_only: Keep lengths, times and what the prompts share, and no text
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
    """Run an experiment on several servers unattended: restarts, arms in turn, checked server starts, predictions on record.

    Args:
        file: The experiment
        arm: In place of a file, with the flags of `run`: a running server's URL, or a command with {port} in it. The first is the baseline
        output: The result's file; its records and logs go in NAME.raw/ [default: the experiment's name, with .json]
        resume: Go on with the result at --output, from its first missing run
        stage: Run only this stage
        dry_run: Print the schedule, the time and the cost, and start nothing
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
        gated: Send this many at once, wait for all, and again
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests that fall due in this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: How many runs [default: 3]
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
        slo: Limits that the runs must show to be met, as in ttft_p99:2s,tpot_p99:50ms
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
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
    """Write a commented experiment to start from.

    Args:
        file: - for standard output [default: experiment.toml]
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
    """Say whether a server gives the same replies: twice, under load, or as another setting did.

    Args:
        repeat: How many times each prompt is asked alone, and as many again under load [default: 3]
        prompts: Take only the first so many [default: 50]
        output_tokens: The limit on each reply [default: 128]
        no_logprobs: Ask for no log-probabilities, which some engines compute on another path
        concurrency: Also ask this many at once, and set those replies against the ones that were asked alone [default: 1]
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api: chat, completions, responses or messages [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        temperature: The temperature of sampling [default: 0]
        background: Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: With a larger share of failed requests, stop; the result is invalid [default: 5%]
        output: The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Set the result against an earlier one of this command
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: by how many points more pairs of replies may differ than the baseline's own do, as in drift:10
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
        corpus: Your own prompts in place of the built-in ones, in any form that `run` reads; each row's first turn is asked
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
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
    """Say how many answers a server gets right, and whether a change lost any.

    Args:
        task: gsm8k, retrieval (a fact in a long text; needs no download), or custom [default: custom with --data, else gsm8k]
        data: Questions and answers as JSON Lines or CSV; for gsm8k, its test.jsonl or its folder, in place of the download
        items: Ask the first so many, or `all` [default: 200, or all of your own file]
        shots: Worked examples before each question [default: 5 for gsm8k, else 0]
        examples: Where examples are drawn from [default: for gsm8k, train.jsonl beside the data; else the data's other rows]
        seeds: Ask each item this many times; each seed picks other examples, and seeds the server's sampling [default: 1]
        seed: The first seed [default: 0]
        scoring: exact, choice, numeric, contains or regex, for rows that name none [default: choice, numeric or exact, by the answers]
        question_column: The column or key of the questions [default: question, prompt, messages, input and the like]
        answer_column: The column or key of the right answers [default: answer, expected, target, label and the like]
        prompt_tokens: About how long retrieval's prompts are [default: 4000]
        output_tokens: The limit on each reply; a model that reasons needs thousands [default: 512]
        concurrency: Ask this many at once [default: 8]
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api: chat, completions, responses or messages [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        temperature: The temperature of sampling [default: 0]
        background: Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: With a larger share of failed requests, stop; the result is invalid [default: 5%]
        output: The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        compare: Set the result against an earlier one of this command
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        fail_on_regression: A gate: how many points of accuracy may be lost, as in accuracy:-1; also errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
        resume: Go on with the result at --output: ask only what has no reply yet, which may be more items or seeds
        rescore: Score a result's stored replies again, without a server; --scoring and --data may change what is right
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
    """List the results in a folder, with what each came to and whether it is still running.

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
    """Bring in the results of vllm bench serve, SGLang, GuideLLM or AIPerf.

    Args:
        files: Results of vllm bench serve, SGLang's bench_serving, GuideLLM or AIPerf, or folders of them. FILE:N is one run of a file of several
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
    """Write a result's runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON.

    Args:
        files: Results, EXPERIMENT.json:ARM, other tools' results, or folders of tailmark's results. With several, or a folder, a `file` column names each row's source
        requests: A row for each measured request, in place of each run; in vLLM's layout, the lists of --save-detailed
        all_phases: With the requests of the warm-up and the drain
        run: Export only this run of each file, counted from 1
        format: The format [default: by the ending of --output, else csv]
        output: Where it goes [default: standard output]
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
    """Draw results as one self-contained page, as Markdown or as JUnit XML.

    Args:
        files: Results of any kind, tables of runs, other tools' results, or EXPERIMENT.json:ARM. Each is set against the first of its kind. One folder, or one table with dates, by itself is a history
        output: Where to write it: .html, .md or .xml (JUnit); may be repeated [default: report.html]
        format: The format, whatever the file's ending. Without --output, it goes to standard output
        title: The title of the page or the Markdown [default: from the results]
        run: The run whose timeline and waterfall are drawn [default: that with the slowest tail]
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What a gate that can't decide is in JUnit, and for the exit code of --fail-on-regression [default: skipped, and 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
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
    """Join the results of `run --shard` from many machines into one.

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
    """Complete a result whose process was killed, from its raw records.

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
    """Record the server, its machine and this one, without secrets; nothing is generated.

    Args:
        url: The server, with or without /v1
        model: The model [default: the server's only model]
        api_key_env: The environment variable that holds the API key
        header: One more header, as in 'X-Team: search'
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2
        on: What runs a command on the server's machine, as in 'ssh gpu-box' or 'docker exec vllm'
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
    """Say whether this client can measure a load, and whether the server lets itself be measured.

    Args:
        url: The server, with or without /v1 [default: check this machine only]
        model: The model [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 30s]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        concurrency: The users that you mean to run; with --rate, a cap. This load goes only to an embedded server [default: 8]
        rate: The requests a second that you mean to send
        prompt_tokens: Tokens in each prompt, in any form that `run` takes [default: 256]
        output_tokens: Tokens in each reply [default: 64]
        tpot: The time a token that you expect of the server [default: 10ms]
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
    """Make a profile from a real server or its results, and say how well it fits.

    Args:
        files: Results of one model on one kind of machine: of `run`, `sweep` or `experiment`, folders of runs, or EXPERIMENT.json:ARM
        check: A result that is not fitted, and shows the error on another load or setting; may be repeated
        output: The profile's file; a calibration's results go in NAME.raw/ [default: profile.toml]
        longest_prompt: Tokens in its longest prompt; predictions are trusted about as far [default: 4096, or what the context holds]
        max_concurrency: The most users to try [default: 64, or the server's cap on sequences]
        repeat: Runs of each load; the last third are held out [default: 3]
        url: Measure this server under seven short loads, in place of stored results
        set: A setting that the server has and does not show, as in max_num_seqs=32; or a cost to hold fixed
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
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
    """Predict what a setting would measure, as an ordinary result that is marked as simulated.

    Args:
        sim: The profile that `sim fit` made, or the preset `default`
        set: Change a setting of the simulator, as in max_num_seqs=32
        model: Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
        api: chat, completions, responses, messages, embeddings or rerank [default: chat]
        api_key_env: The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key: The API key itself, which other users of this machine can then see
        header: One more header, as in 'X-Team: search'
        extra_body: More fields for each request, as a JSON object; null removes a field
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        wait: Wait up to this long for the server to be ready [default: 0s]
        ca_file: Also trust the certificates in this PEM file
        insecure: Trust any certificate
        http2: Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        proxy: An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        io_threads: Threads that send and read [default: as many as the load needs]
        portable_clock: Time tokens when the read returns, even where the kernel could stamp them
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        temperature: The temperature of sampling [default: 0]
        metrics_url: An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        dcgm_url: A dcgm-exporter on the server's machine; one for each machine
        gpu_command: A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        nvml: The server uses this machine's GPUs [default: those on which its process is seen]
        gpu_ids: Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        sample_every: The longest time between two samples [default: 1s]
        no_telemetry: Sample nothing
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        model_config: The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        weight_bits: The mean bits of a weight, where the server does not use the config's
        kv_bits: The same of a number in the KV cache
        gpu_bandwidth: One GPU's peak in GB/s [default: by its name]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
        gated: Send this many at once, wait for all, and again
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests that fall due in this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: Runs, each with other traffic and jitter [default: 3]
        dry_run: Print the requests, tokens, time and cost of the plan, and send nothing
        max_time: Stop after this long, and keep what was measured
        max_total_tokens: Send no request that could take prompt and output tokens together past this
        max_cost: Send no request that could take the cost past this many dollars
        input_price: Dollars for a million prompt tokens
        output_price: Dollars for a million output tokens
        max_error_rate: Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
        output: The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        slo: Limits that the runs must show to be met, as in ttft_p99:2s,tpot_p99:50ms
        report_variance: Print the noise of every metric, as `tailmark noise` does
        until: Repeat until each interval is this tight, as in ttft_p95:5%; --repeat is then the least
        max_repeats: The most runs of --until, and of a gate, which repeats until it can decide unless --repeat is given [default: 20]
        compare: Set the result against an earlier one, a CSV table, or a folder of them
        fail_on_regression: A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        on_inconclusive: What an inconclusive gate or SLO does to the exit code [default: exit with 3]
        margin: A change whose whole interval lies within this counts as the same [default: 2%]
        restart_noise: The noise of performance between server starts, assumed where the results don't show it [default: 3%]
        allow_different_workloads: Go on even where the workloads differ, or the servers delivered other lengths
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
        no_stream: Ask for whole replies, which show only E2E and throughput
        timeout: Fail a request that has not ended this long after its start [default: 10m]
        tokenizer: A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
        sample_every: The longest time between two samples [default: 1s]
        gpu_price: Dollars an hour for one GPU
        gpus: How many GPUs serve the model [default: 1]
        workload: A preset, which other flags then change: chat, rag, code, summarize, agent, mixed or stress
        prompt_tokens: Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        output_tokens: Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        mix: Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        prefix_tokens: Begin each prompt with one of the shared prefixes, of this many of its tokens; 0 for none
        prefixes: How many shared prefixes there are [default: 1]
        documents: Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        images: Images in each prompt, or in a session's first
        image_size: The pixels of each image [default: 512x512]
        turns: Turns in each synthetic conversation, in the forms of a length
        turn_tokens: Tokens that each later turn adds to the history [default: 64]
        think_time: From a reply's end to the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        history: The replies that later turns carry: the server's `real` ones, or `recorded` ones [default: real]
        corpus: Your own prompts, conversations, request log or trace: a file, - for standard input, or hf://datasets/OWNER/NAME/PATH
        no_repeat_corpus: Never send a prompt twice, across warm-ups and runs
        keep_model: Send each row to the model or LoRA adapter that it names
        keep_stream: Stream only the rows that were streamed
        route: Take only the rows of this route or model; may be repeated
        since: Take only the rows from a date on, or those of a span before the newest row, as in 7d
        window: Take only the rows between these times after the first, as in 10m..20m; either end may be left open
        scale: Multiply the lengths of a trace without text, as in 0.02 or 1/32
        max_prompt_tokens: Leave out the rows that have a longer prompt
        max_turns: End each session after this many turns
        column: Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
        time_unit: The unit of times that are bare numbers
        date_order: Whether 01/02/2025 has the day or the month first
        trace_block_tokens: The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        corpus_format: What the file is [default: what its content shows]
        skip_bad_lines: Leave out the lines that can't be read, and say how many
        vary_seed: Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        same_trace: Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
        seed: Fixes the lengths and arrival times [default: 0]
        salt: Fixes the text of the prompts too [default: a new one for each measurement]
        cache: cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first [default: cold]
        hang_up: The share of requests whose client leaves in the middle of the reply, as in 10%
        cooldown: A pause between runs [default: 0s]
        concurrency: Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        rate: Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        arrivals: How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
        gated: Send this many at once, wait for all, and again
        replay: Send each row of the corpus once, at its recorded time
        speed: Replay this many times as fast [default: 1]
        requests: Measure exactly this many requests in each run
        duration: Measure the requests that fall due in this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        warmup: Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        repeat: Runs of each setting [default: 3]
        output: The result's file; the experiment that would confirm it goes in NAME.confirm.toml [default: tailmark-DATE-TIME.json]
        slo: A setting is feasible if every run meets these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none is
        latency: The latency that is set against the cost [default: the SLO's first, or else ttft_p95]
        note: Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        config: A settings file; True for the working folder's tailmark.toml, False for none
        verbose: Keep every table and warning in the text
        progress: Show progress while the command runs
    """
    return execute("sim.sweep", **locals())
