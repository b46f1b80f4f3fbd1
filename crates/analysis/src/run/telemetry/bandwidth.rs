//! The share of the GPUs' memory bandwidth that decoding used, worked out from the model's size and its pace.
//!
//! ```text
//! step  = mean TPOT × a                  a: tokens a step, 1 without speculation
//! batch = max(1, throughput × mean TPOT / replicas)
//! bytes = shared weights + experts × (1 − (1 − k/E)^(batch × a)) + batch × KV(context)
//! share = replicas × bytes / step / (GPUs × peak)
//! ```
//!
//! A token uses `k` of the `E` experts; skewed routing reads less. The share is too low for data parallelism behind one
//! URL, and where prefills lengthen TPOT. It is too high where some engines only prefill.

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{ModelMemory, Plan, Warning, WarningCode};
use tailmark_util::text::{percent, printable};

use crate::RequestSummary;
use crate::result::Metrics;

/// The published peaks of whole GPUs, in GB/s, by the name that the driver gives.
const PEAKS: [(&str, f64); 32] = [
    ("GB200", 8000.0),
    ("B200", 7700.0),
    ("GH200 144G HBM3e", 4900.0),
    // These two are named after their CPU's memory. Each has 96 GB of HBM3.
    ("GH200 480GB", 4000.0),
    ("GH200 120GB", 4000.0),
    ("H20-3e", 4800.0),
    ("H20", 4000.0),
    ("H200", 4800.0),
    ("H200 NVL", 4800.0),
    ("H100 80GB HBM3", 3350.0),
    ("H100 NVL", 3900.0),
    ("H100 PCIe", 2000.0),
    ("A100-SXM4-80GB", 2039.0),
    ("A100 80GB PCIe", 1935.0),
    ("A100-SXM4-40GB", 1555.0),
    ("A100-PCIE-40GB", 1555.0),
    ("L40S", 864.0),
    ("L40", 864.0),
    ("L20", 864.0),
    ("L4", 300.0),
    ("A40", 696.0),
    ("A10", 600.0),
    ("A10G", 600.0),
    ("Tesla T4", 320.0),
    ("RTX A6000", 768.0),
    ("GeForce RTX 5090", 1792.0),
    ("GeForce RTX 4090", 1008.0),
    ("GeForce RTX 3090", 936.0),
    ("MI355X", 8000.0),
    ("MI350X", 8000.0),
    ("MI325X", 6000.0),
    ("MI300X", 5300.0),
];
/// Words of a name that don't distinguish models.
const IGNORED_WORDS: [&str; 5] = ["NVIDIA", "AMD", "Instinct", "OAM", "VF"];

fn peak_of(gpu: &str) -> Option<f64> {
    let words = gpu.split(' ').filter(|word| !IGNORED_WORDS.contains(word));
    PEAKS.iter().find(|(name, _)| name.split(' ').eq(words.clone())).map(|(_, peak)| *peak)
}

/// Sets the metric where a model's config was given, or says why it can't be had.
pub(super) fn report(
    plan: &Plan,
    replicas: usize,
    gpu: Option<&str>,
    rows: &[RequestSummary],
    metrics: &mut Metrics,
) -> Result<(), Warning> {
    let Some((model, gpus)) = plan.telemetry.footprint.zip(metrics.get(metric::GPUS)) else { return Ok(()) };
    let lacking = |why: String| {
        Warning::new(WarningCode::NoBandwidth, format!("decode bandwidth is not available: {why}"))
            .about([metric::BANDWIDTH_UTILIZATION])
    };
    let read = bytes_per_second(&model, replicas as f64, rows, metrics)
        .ok_or_else(|| lacking("it follows from TPOT, which needs streamed replies whose tokens are counted".into()))?;
    let peak = plan.telemetry.gpu_bandwidth_gb_s.or_else(|| peak_of(gpu?)).ok_or_else(|| {
        lacking(format!("the peak of {} is unknown; give --gpu-bandwidth", printable(gpu.unwrap_or("the GPU"), 80)))
    })?;
    match read / (gpus * peak * 1e9) {
        share @ ..=1.0 => metrics.set(metric::BANDWIDTH_UTILIZATION, share),
        share => {
            let meaning = "the server reads less than its config implies; check --gpus, --weight-bits and --kv-bits";
            return Err(lacking(format!("it comes to {} of the peak, so {meaning}", percent(share))));
        }
    }
    Ok(())
}

/// Of all replicas, while they decode.
fn bytes_per_second(model: &ModelMemory, replicas: f64, rows: &[RequestSummary], metrics: &Metrics) -> Option<f64> {
    let token_secs = metrics.latency(Latency::Tpot, Stat::Mean)? / 1000.0;
    let tokens_per_step = metrics.get(metric::ACCEPTANCE_LENGTH).unwrap_or(1.0);
    let batch = (metrics.get(metric::THROUGHPUT)? * token_secs / replicas).max(1.0);
    let (mut tokens, mut kv_bytes) = (0.0, 0.0);
    for row in rows.iter().filter(|row| row.succeeded) {
        let output = f64::from(row.output_tokens);
        let context = f64::from(row.prompt_tokens) + output / 2.0;
        let windowed = context.min(model.window_tokens) * model.windowed_kv_bytes_per_token;
        tokens += output;
        kv_bytes += output * (context * model.kv_bytes_per_token + windowed);
    }
    let experts_hit = 1.0 - (1.0 - model.active_share).powf(batch * tokens_per_step);
    let step_bytes = model.shared_bytes + experts_hit * model.expert_bytes + batch * kv_bytes / tokens;
    Some(replicas * step_bytes / (token_secs * tokens_per_step)).filter(|rate| rate.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_follows_from_the_whole_name_that_a_driver_gives() {
        for (name, peak) in [
            ("NVIDIA B200", Some(7700.0)),
            ("NVIDIA GB200", Some(8000.0)),
            ("NVIDIA GH200 480GB", Some(4000.0)),
            ("NVIDIA GH200 144G HBM3e", Some(4900.0)),
            ("NVIDIA H20", Some(4000.0)),
            ("NVIDIA H200", Some(4800.0)),
            ("AMD Instinct MI300X VF", Some(5300.0)),
            ("AMD Instinct MI355X", Some(8000.0)),
            ("NVIDIA H200 MIG", None),
            ("AMD Instinct MI308X", None),
        ] {
            assert_eq!(peak_of(name), peak, "{name}");
        }
    }
}
