//! A model's `config.json` to the bytes that decoding reads. Norms, biases and the input embedding are too few to count.

use std::path::Path;

use serde_json::Value;
use tailmark_core::ModelMemory;
use tailmark_util::file::{FileError, read_text};
use tailmark_util::json::items;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, bail, ensure};

/// Their feed-forward blocks have two matrices, where a gated one has three.
const UNGATED: [&str; 6] = ["opt", "phi", "gpt_neox", "starcoder2", "falcon", "nemotron"];
/// Each marks layers of a kind that is not counted here.
const UNMODELLED: [&str; 8] = [
    "mamba_d_state",
    "hybrid_override_pattern",
    "linear_conv_kernel_dim",
    "linear_attn_config",
    "attn_type_list",
    "interleave_moe_layer_step",
    "block_configs",
    "index_topk",
];
/// Some tools describe their quantization beside the config, and not in it.
const QUANTIZATION_FILES: [&str; 3] = ["hf_quant_config.json", "quant_config.json", "quantize_config.json"];
/// Four bits, and a scale of one byte for each 32.
const MXFP4_BITS: f64 = 4.25;

/// In place of what the config says.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrecisionOverride {
    pub weights: Option<f64>,
    pub kv: Option<f64>,
}

/// `path` is the file or its folder.
pub fn read_model_memory(path: &Path, bits: PrecisionOverride) -> Result<ModelMemory, FileError> {
    let path = if path.is_dir() { path.join("config.json") } else { path.into() };
    let config = serde_json::from_str(&read_text(&path)?);
    let config = config.map_err(|error| FileError::new(&path, format!("is not JSON: {error}")))?;
    let is_quantized = QUANTIZATION_FILES.iter().any(|name| path.with_file_name(name).exists());
    footprint(&config, bits, is_quantized).map_err(FileError::of(&path))
}

struct Config<'a> {
    whole: &'a Value,
    /// A multimodal model's language part.
    text: &'a Value,
    /// A file beside it says so.
    is_quantized: bool,
}

impl Config<'_> {
    fn get(&self, name: &str) -> &Value {
        Some(&self.text[name]).filter(|value| !value.is_null()).unwrap_or(&self.whole[name])
    }

    fn size(&self, names: &[&str]) -> Option<f64> {
        let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        names.iter().find_map(|name| number(&self.text[*name]).filter(|size| (1.0..1e10).contains(size)))
    }

    fn need(&self, names: &[&str]) -> Result<f64, ParseError> {
        Ok(self.size(names).ok_or(format!("has no {}; give a transformer's config.json that states it", names[0]))?)
    }

    fn plain_bits(&self) -> f64 {
        if [self.get("torch_dtype"), self.get("dtype")].iter().any(|it| *it == "float32") { 32.0 } else { 16.0 }
    }

    /// Of the layers' own weights, and of the routed experts'.
    fn layer_bits(&self) -> Result<(f64, f64), ParseError> {
        let quantized = self.get("quantization_config");
        let groups = quantized["config_groups"].as_object().into_iter().flat_map(|groups| groups.values());
        let stated = groups.map(|group| &group["weights"]["num_bits"]).chain([&quantized["bits"], &quantized["w_bit"]]);
        match (quantized["quant_method"].as_str(), stated.filter_map(Value::as_f64).next()) {
            _ if quantized.is_null() && !self.is_quantized => Ok((self.plain_bits(), self.plain_bits())),
            (_, Some(bits @ 1.0..=32.0)) => Ok((bits, bits)),
            (Some("fp8" | "fbgemm_fp8"), _) => Ok((8.0, 8.0)),
            (Some("mxfp4"), _) => Ok((self.plain_bits(), MXFP4_BITS)),
            _ => Err("is quantized in a way whose size is unknown; give --weight-bits".into()),
        }
    }

    /// One layer's weights, and the numbers that it caches for each token.
    fn attention(&self, hidden: f64) -> Result<(f64, f64), ParseError> {
        let heads = self.need(&["num_attention_heads"])?;
        let Some(latent) = self.size(&["kv_lora_rank"]) else {
            let width = self.size(&["head_dim"]).unwrap_or(hidden / heads);
            let cached = 2.0 * width * self.size(&["num_key_value_heads", "num_kv_heads"]).unwrap_or(heads);
            return Ok((hidden * (2.0 * heads * width + cached), cached));
        };
        let (plain, rotary) = (self.need(&["qk_nope_head_dim"])?, self.need(&["qk_rope_head_dim"])?);
        let (value, queries) = (self.need(&["v_head_dim"])?, heads * (plain + rotary));
        let to_queries = self.size(&["q_lora_rank"]).map_or(hidden * queries, |rank| rank * (hidden + queries));
        let to_keys = hidden * (latent + rotary) + latent * heads * (plain + value);
        Ok((to_queries + to_keys + heads * value * hidden, latent + rotary))
    }

    fn windowed_layers(&self, layers: f64) -> f64 {
        let every = self.size(&["sliding_window_pattern"]).or(match self.text["model_type"].as_str() {
            Some("gemma2") => Some(2.0),
            Some("gemma3_text") => Some(6.0),
            _ => None,
        });
        match (self.text["layer_types"].as_array(), every) {
            _ if self.size(&["sliding_window"]).is_none() || self.text["use_sliding_window"] == false => 0.0,
            (Some(kinds), _) => layers.min(kinds.iter().filter(|kind| *kind == "sliding_attention").count() as f64),
            (None, Some(every)) => layers - (layers / every).floor(),
            (None, None) => layers,
        }
    }
}

fn footprint(whole: &Value, bits: PrecisionOverride, is_quantized: bool) -> Result<ModelMemory, ParseError> {
    let config = Config { whole, text: whole.get("text_config").unwrap_or(whole), is_quantized };
    let is_modelled = UNMODELLED.iter().all(|name| config.text[*name].is_null())
        && items(&config.text["layer_types"])
            .iter()
            .all(|kind| kind == "full_attention" || kind == "sliding_attention");
    ensure!(
        is_modelled,
        "has layers other than attention and feed-forward ones, so its memory reads can't be estimated"
    );
    let (hidden, layers) = (config.need(&["hidden_size"])?, config.need(&["num_hidden_layers"])?);
    let (attention, cached) = config.attention(hidden)?;
    let matrices = if UNGATED.iter().any(|kind| config.text["model_type"] == *kind) { 2.0 } else { 3.0 };
    let block = |width: f64| matrices * hidden * width;
    let dense_width = config.need(&["intermediate_size", "ffn_dim", "moe_intermediate_size"])?;
    let counts_experts = |name: &&String| name.contains("experts") && config.size(&[name.as_str()]) > Some(1.0);

    let (mut shared, mut routed, mut active_share) = (layers * (attention + block(dense_width)), 0.0, 0.0);
    if let Some(experts) = config.size(&["num_local_experts", "n_routed_experts", "num_experts"]) {
        let width = config.size(&["moe_intermediate_size"]).unwrap_or(dense_width);
        let dense_layers = config.size(&["first_k_dense_replace"]).unwrap_or(0.0)
            + items(&config.text["mlp_only_layers"]).len() as f64;
        let sparse_layers =
            ((layers - dense_layers).max(0.0) / config.size(&["decoder_sparse_step"]).unwrap_or(1.0)).floor();
        let always_used = width * config.size(&["n_shared_experts", "num_shared_experts"]).unwrap_or(0.0)
            + config.size(&["shared_expert_intermediate_size"]).unwrap_or(0.0);
        shared += sparse_layers * (block(always_used) + hidden * experts - block(dense_width));
        routed = sparse_layers * experts * block(width);
        active_share = (config.need(&["num_experts_per_tok", "experts_per_token"])? / experts).min(1.0);
    } else if let Some(name) = config.text.as_object().into_iter().flat_map(|it| it.keys()).find(counts_experts) {
        bail!("describes its experts by {}, which tailmark does not know", printable(name, 60));
    }

    let (shared_bits, routed_bits) = bits.weights.map_or_else(|| config.layer_bits(), |bits| Ok((bits, bits)))?;
    // Quantized checkpoints leave the output matrix as it is.
    let head_bits = hidden * config.need(&["vocab_size"])? * bits.weights.unwrap_or(config.plain_bits());
    let (kv_bytes, windowed) = (cached * bits.kv.unwrap_or(config.plain_bits()) / 8.0, config.windowed_layers(layers));
    Ok(ModelMemory {
        shared_bytes: (shared * shared_bits + head_bits) / 8.0,
        expert_bytes: routed * routed_bits / 8.0,
        active_share,
        kv_bytes_per_token: (layers - windowed) * kv_bytes,
        windowed_kv_bytes_per_token: windowed * kv_bytes,
        window_tokens: config.size(&["sliding_window"]).filter(|_| windowed > 0.0).unwrap_or(0.0),
    })
}
