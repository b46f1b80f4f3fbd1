//! Models whose makers have published their sizes.

use serde_json::{Value, json};
use tailmark_core::ModelMemory;
use tailmark_host::system::{PrecisionOverride, read_model_memory};

fn read(config: &Value, bits: PrecisionOverride) -> Result<ModelMemory, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.json"), format!("\u{feff}{config}")).unwrap();
    read_model_memory(folder.path(), bits).map_err(|error| error.to_string())
}

fn with(mut config: Value, more: Value) -> Value {
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    config
}

fn llama_8b() -> Value {
    json!({ "hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
            "intermediate_size": 14336, "vocab_size": 128_256 })
}

#[test]
fn weights_add_up_to_the_published_totals() {
    let mixtral =
        with(llama_8b(), json!({ "vocab_size": 32000, "num_local_experts": 8.0, "num_experts_per_tok": "2" }));
    let deepseek_v3 = json!({
        "hidden_size": 7168, "num_hidden_layers": 61, "num_attention_heads": 128, "intermediate_size": 18432,
        "vocab_size": 129_280, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
        "v_head_dim": 128, "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
        "moe_intermediate_size": 2048, "first_k_dense_replace": 3
    });
    for (config, all, active, kv) in [
        (llama_8b(), 8.03e9, 8.03e9, 131_072.0),
        (mixtral, 46.7e9, 12.9e9, 131_072.0),
        (deepseek_v3, 671e9, 37.5e9, 70_272.0),
    ] {
        let model = read(&config, PrecisionOverride::default()).unwrap();
        let embedding = config["hidden_size"].as_f64().unwrap() * config["vocab_size"].as_f64().unwrap();
        let weights = |share: f64| (model.shared_bytes + share * model.expert_bytes) / 2.0 + embedding;
        assert!((weights(1.0) / all - 1.0).abs() < 0.003 && (weights(model.active_share) / active - 1.0).abs() < 0.015);
        assert_eq!(model.kv_bytes_per_token, kv);
    }
}

#[test]
fn quantization_and_windows_shrink_what_is_read() {
    let plain = read(&llama_8b(), PrecisionOverride::default()).unwrap();
    let head = 2.0 * 4096.0 * 128_256.0;
    let awq = json!({ "text_config": llama_8b(), "quantization_config": { "quant_method": "awq", "bits": 4 } });
    assert_eq!(
        read(&awq, PrecisionOverride::default()).unwrap().shared_bytes,
        (plain.shared_bytes - head) / 4.0 + head
    );
    let halved = read(&awq, PrecisionOverride { weights: Some(8.0), kv: Some(8.0) }).unwrap();
    assert_eq!((halved.shared_bytes, halved.kv_bytes_per_token), (plain.shared_bytes / 2.0, 65_536.0));
    let windowed = with(llama_8b(), json!({ "sliding_window": 1024, "sliding_window_pattern": 4 }));
    let windowed = read(&windowed, PrecisionOverride::default()).unwrap();
    assert_eq!((windowed.kv_bytes_per_token, windowed.windowed_kv_bytes_per_token), (32_768.0, 98_304.0));
}

#[test]
fn what_can_t_be_counted_is_refused() {
    let cases = [
        (json!([]), "hidden_size"),
        (with(llama_8b(), json!({ "moe_num_experts": 64, "moe_k": 6 })), "moe_num_experts"),
        (with(llama_8b(), json!({ "layer_types": ["linear_attention"] })), "other than attention"),
        (with(llama_8b(), json!({ "quantization_config": { "quant_method": "new" } })), "--weight-bits"),
    ];
    for (config, words) in cases {
        assert!(read(&config, PrecisionOverride::default()).unwrap_err().contains(words), "{words}");
    }
}

#[test]
fn weights_that_only_another_file_calls_quantized_are_not_taken_for_16_bits() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.json"), llama_8b().to_string()).unwrap();
    std::fs::write(folder.path().join("hf_quant_config.json"), "{}").unwrap();
    assert!(
        read_model_memory(folder.path(), PrecisionOverride::default())
            .unwrap_err()
            .to_string()
            .contains("--weight-bits")
    );
    assert!(read_model_memory(folder.path(), PrecisionOverride { weights: Some(8.0), kv: None }).is_ok());
}
