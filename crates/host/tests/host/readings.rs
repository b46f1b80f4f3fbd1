//! Made-up pages and listings, in the forms that engines and GPU tools print.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tailmark_core::{EngineReading, Throttle};
use tailmark_host::telemetry::{EngineReader, gpu_command, parse_gpus, parse_readings};

fn engine(text: &str) -> EngineReading {
    EngineReader::default().read(text).unwrap()
}

#[test]
fn labels_are_summed_and_old_names_and_echoes_are_not() {
    let vllm = engine(
        "vllm:num_requests_waiting{engine=\"0\"} 2\nvllm:num_requests_waiting{engine=\"1\"} 3\n\
         vllm:num_requests_waiting_by_reason{engine=\"0\"} 2\nvllm:num_requests_running NaN\n\
         vllm:kv_cache_usage_perc{engine=\"0\"} 0.5\nvllm:kv_cache_usage_perc{engine=\"1\"} 0.75\n\
         vllm:prefix_cache_hits_total 40\nvllm:gpu_prefix_cache_hits_total 40\n",
    );
    assert_eq!((vllm.waiting, vllm.running, vllm.kv_usage, vllm.cache_hits), (Some(5.0), None, Some(0.75), Some(40.0)));
    let ranks = [(0, 0), (0, 1), (1, 2), (1, 3)];
    let ranks = ranks.map(|(dp, tp)| format!("sglang_num_running_reqs{{dp_rank=\"{dp}\",tp_rank=\"{tp}\"}} 7\r\n"));
    let sglang = engine(&(ranks.concat() + "sglang:spec_accept_length 0\nsglang:spec_accept_rate 0"));
    assert_eq!(
        sglang,
        EngineReading { running: Some(14.0), steps_between_updates: Some(40), ..EngineReading::default() }
    );
    let trt = engine("trtllm_kv_cache_reused_blocks_total 30\ntrtllm_kv_cache_missed_blocks_total 70\n");
    assert_eq!((trt.cache_hits, trt.cache_queries), (Some(30.0), Some(100.0)));
    assert!(EngineReader::default().read("<html>python_gc_objects 3").is_err());
}

#[test]
fn a_counter_goes_on_rising_through_a_reset_and_a_missing_series() {
    let mut reader = EngineReader::default();
    let totals = [&[10, 20][..], &[15, 21], &[2, 40], &[3], &[3, 41]].map(|values| {
        let line = |(engine, value)| format!("vllm:num_preemptions_total{{engine=\"{engine}\"}} {value}\n");
        let reading = reader.read(&values.iter().enumerate().map(line).collect::<String>()).unwrap();
        (reading.preemptions.unwrap(), reading.was_reset)
    });
    assert_eq!(totals, [(30.0, false), (36.0, false), (57.0, true), (58.0, false), (59.0, false)]);
}

#[test]
fn a_counter_keeps_to_the_name_that_it_first_had() {
    let pages = [
        "vllm:gpu_prefix_cache_hits_total 97\n",
        "vllm:gpu_prefix_cache_hits_total 100\nvllm:prefix_cache_hits_total 3\n",
    ];
    let mut reader = EngineReader::default();
    assert_eq!(pages.map(|page| reader.read(page).unwrap().cache_hits), [Some(97.0), Some(100.0)]);
}

#[test]
fn a_listed_gpu_is_never_more_than_wholly_busy() {
    let listed = parse_gpus("memory.used, utilization.gpu\n1 MiB, 100 %\n1 MiB, 101 %\n");
    assert_eq!(listed.iter().map(|gpu| gpu.utilization).collect::<Vec<_>>(), [Some(1.0), None]);
}

/// Each shows a GPU at 312 W, 97% busy, with 61,000 MiB in use, at 71 °C.
const LISTINGS: [&str; 8] = [
    "index, name, power.draw [W], utilization.gpu [%], memory.used [MiB], temperature.gpu\n\
     0, NVIDIA L40S, 312.00 W, 97 %, 61000 MiB, 71\n",
    "gpu,gfx_activity,vcn_activity,socket_power,throttle_status,edge,hotspot,used_vram\n\
     0,97,\"[0, 0]\",312,UNTHROTTLED,N/A,71,61000\n",
    r#"{"gpu_data": [{"gpu": 0, "usage": {"gfx_activity": {"value": 97, "unit": "%"}},
        "power": {"socket_power": {"value": 312, "unit": "W"}}, "temperature": {"edge": "N/A", "hotspot": "71 C"},
        "mem_usage": {"used_vram": {"value": 61000, "unit": "MB"}}}]}"#,
    "GPU: 0\n    USAGE:\n        GFX_ACTIVITY: 97 %\n    POWER:\n        SOCKET_POWER: 312 W\n    TEMPERATURE:\n        \
     HOTSPOT: 71 °C\n    MEM_USAGE:\n        USED_VRAM: 61000 MB\n",
    "Attached GPUs   : 1\nGPU 00000000:0A:00.0\n    FB Memory Usage\n        Used   : 61000 MiB\n    BAR1 Memory Usage\n        \
     Used   : 2 MiB\n    Utilization\n        GPU   : 97 %\n    Temperature\n        GPU Current Temp   : 71 C\n    \
     GPU Power Readings\n        Average Power Draw   : 312.00 W\n",
    "|   0  NVIDIA H100 80GB HBM3          On  |   00000000:18:00.0 Off |                    0 |\n\
     | N/A   71C    P0            312W /  700W |  61000MiB /  81559MiB |     97%      Default |\n",
    "<?xml version=\"1.0\" ?>\n<nvidia_smi_log><gpu id=\"0\"><fb_memory_usage><used>61000 MiB</used></fb_memory_usage>\
     <utilization><gpu_util>97 %</gpu_util></utilization><temperature><gpu_temp>71 C</gpu_temp></temperature>\
     <power_readings><power_draw>312.00 W</power_draw></power_readings></gpu></nvidia_smi_log>",
    "# TYPE x gauge\nDCGM_FI_DEV_POWER_USAGE{gpu=\"0\",GPU_I_ID=\"1\"} 312\nDCGM_FI_DEV_POWER_USAGE{gpu=\"0\",GPU_I_ID=\"2\"} 312\n\
     DCGM_FI_DEV_GPU_UTIL{gpu=\"0\"} 97\nDCGM_FI_DEV_FB_USED{gpu=\"0\"} 61000\nDCGM_FI_DEV_GPU_TEMP{gpu=\"0\"} 71\n",
];

#[test]
fn every_form_gives_the_same_gpu_however_it_came() {
    for listing in LISTINGS {
        for text in
            [listing.into(), format!("\u{feff}{listing}"), format!("Welcome, user\n\n{listing}").replace('\n', "\r\n")]
        {
            let gpus = parse_readings(&text).unwrap_or_else(|why| panic!("{why}: {text}"));
            let metrics: Vec<_> =
                gpus.iter().map(|it| (&*it.id, it.power_w, it.utilization, it.memory_mib, it.temperature_c)).collect();
            assert_eq!(metrics, [("0", Some(312.0), Some(0.97), Some(61_000.0), Some(71.0))], "{text}");
        }
    }
}

#[test]
fn what_a_gpu_does_not_show_is_absent() {
    let text = "power.draw [W], memory.used [MiB], clocks_throttle_reasons.hw_slowdown, clocks_throttle_reasons.sw_power_cap\n\
                [N/A], 5, Active, [Not Supported]\n";
    let gpu = &parse_readings(text).unwrap()[0];
    assert_eq!(
        (gpu.power_w, gpu.is_under(Throttle::HwSlowdown), gpu.is_under(Throttle::PowerCap)),
        (None, Some(true), None)
    );
}

#[test]
fn triton_s_gpus_are_given_no_index() {
    let page = "nv_gpu_power_usage{gpu_uuid=\"GPU-b\"} 70\nnv_gpu_power_usage{gpu_uuid=\"GPU-a\"} 300\n";
    assert_eq!(parse_readings(page).unwrap().iter().map(|gpu| &*gpu.id).collect::<Vec<_>>(), ["GPU-a", "GPU-b"]);
}

#[test]
fn a_command_that_floods_is_named_as_the_fault() {
    let why = gpu_command("head -c 5000000 /dev/zero")().unwrap_err();
    assert!(why.0.starts_with("the command answered with over 4 MiB"), "{why}");
}

#[test]
fn listings_that_would_mislead_are_refused() {
    let cases = [
        ("index, power.draw\n0, 100\nindex, power.draw\n0, 200\n".into(), "twice"),
        (format!("power.draw\n{}", "100\n".repeat(50)), "one reading"),
        ("312.00, 97, 61000\n".into(), "header"),
        (format!("<nvidia_smi_log>{}", "<a>".repeat(100_000)), "deeper"),
        ("[{\"gpu\": ".repeat(100_000), "JSON"),
    ];
    for (text, words) in cases {
        assert!(parse_readings(&text).unwrap_err().message.contains(words), "{words}");
    }
}

#[test]
fn a_failing_command_is_quoted_without_its_secrets() {
    let why = gpu_command("PASSWORD=hunter2hunter2; echo \"no way in with $PASSWORD\" >&2; exit 1")().unwrap_err();
    assert!(why.0.contains("no way in") && !why.0.contains("hunter2"), "{why}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_gives_an_error_or_sound_metrics(which in 0..LISTINGS.len(), at in 0..400usize, cut in 0..40usize, junk in "[-<>{}\",:e0-9é \n]{0,6}") {
        let damage = |text: &str| text.chars().take(at).chain(junk.chars()).chain(text.chars().skip(at + cut)).collect::<String>();
        for gpu in parse_readings(&damage(LISTINGS[which])).unwrap_or_default() {
            prop_assert!(gpu.power_w.is_none_or(|watts| watts.is_finite() && watts >= 0.0));
            prop_assert!(gpu.utilization.is_none_or(|share| (0.0..=1.0).contains(&share)));
        }
        let reading = EngineReader::default().read(&damage(&"vllm:num_requests_waiting{a=\"b\"} 3\n".repeat(12)));
        prop_assert!(reading.unwrap_or_default().waiting.is_none_or(|count| count.is_finite() && count >= 0.0));
    }
}

#[test]
fn the_memory_of_a_gpu_s_slices_is_summed_and_its_power_is_not() {
    // The second slice has two pods, and so two lines.
    let slices = [(1, "a", 12), (2, "b", 30_000), (2, "c", 30_000), (3, "d", 9000)];
    let page = slices.map(|(slice, pod, used)| {
        let labels = format!(r#"{{gpu="0",modelName="NVIDIA H200",GPU_I_ID="{slice}",pod="{pod}"}}"#);
        format!("DCGM_FI_DEV_POWER_USAGE{labels} 312\nDCGM_FI_DEV_FB_USED{labels} {used}\n")
    });
    let gpus = parse_readings(&page.concat()).unwrap();
    let metrics: Vec<_> = gpus.iter().map(|it| (it.name.as_deref(), it.power_w, it.memory_mib)).collect();
    assert_eq!(metrics, [(Some("NVIDIA H200 MIG"), Some(312.0), Some(39_012.0))]);
    let with_whole = page.concat() + "DCGM_FI_DEV_FB_USED{gpu=\"0\"} 39100\n";
    assert_eq!(parse_readings(&with_whole).unwrap()[0].memory_mib, Some(39_100.0));
}

#[test]
fn amd_s_gpus_are_named_by_a_listing_before_their_metrics() {
    let text = "GPU: 0\n    ASIC:\n        MARKET_NAME: AMD Instinct MI350X\n\nGPU: 0\n    POWER:\n        SOCKET_POWER: 312 W\n";
    let gpus = parse_readings(text).unwrap();
    assert_eq!((gpus.len(), gpus[0].name.as_deref(), gpus[0].power_w), (1, Some("AMD Instinct MI350X"), Some(312.0)));
}

#[test]
fn every_queue_of_a_disaggregated_sglang_counts() {
    let page = |role: &str, gauges: &[(&str, u32)]| {
        let line = |(name, value): &(&str, u32)| format!("sglang:num_{name}_reqs{{engine_type=\"{role}\"}} {value}\n");
        let reading = engine(&gauges.iter().map(line).collect::<String>());
        (reading.waiting, reading.waiting_or_prefill, reading.is_prefill_only)
    };
    // Those that are received into host memory are in the transfer queue too.
    let decode = [("decode_prealloc_queue", 12), ("decode_transfer_queue", 3), ("decode_host_receive_queue", 2)];
    assert_eq!(
        page("decode", &[&decode[..], &[("running", 4), ("queue", 0)]].concat()),
        (Some(15.0), Some(3.0), false)
    );
    let prefill = [("running", 1), ("queue", 1), ("prefill_bootstrap_queue", 12), ("prefill_inflight_queue", 1)];
    assert_eq!(page("prefill", &prefill), (Some(14.0), Some(1.0), true));
}

#[test]
fn dynamo_s_batch_is_its_requests_that_have_had_a_token() {
    let page = "dynamo_frontend_inflight_requests{model=\"m\"} 24\ndynamo_frontend_active_requests{model=\"m\"} 24\n\
                dynamo_frontend_queued_requests{model=\"m\"} 16\n";
    let reading = engine(page);
    assert_eq!((reading.running, reading.waiting, reading.waiting_or_prefill), (Some(8.0), Some(16.0), Some(16.0)));
}
