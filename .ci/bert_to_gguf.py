#!/usr/bin/env python3
"""Convert a BERT cross-encoder's folder to an F32 GGUF file, for llama.cpp's --rerank.

Usage: bert_to_gguf.py MODEL_DIR OUT.gguf

Needs the PyPI package gguf. MODEL_DIR holds config.json, model.safetensors and tokenizer.json.
"""

import sys
from pathlib import Path

import gguf
from to_gguf import load_json, read_weights

# The classifier reads the first token through BERT's pooler.
HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}


def add_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = load_json(folder / "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    out.add_tokenizer_model("bert")
    # WordPiece marks the pieces that continue a word; llama.cpp, those that begin one.
    out.add_token_list([t if t in special else t[2:] if t.startswith("##") else "\u2581" + t for t in tokens])
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_bos_token_id(ids["[CLS]"])
    out.add_eos_token_id(ids["[SEP]"])
    out.add_sep_token_id(ids["[SEP]"])
    out.add_unk_token_id(ids["[UNK]"])
    out.add_pad_token_id(ids["[PAD]"])
    # A pair is then [CLS] query [SEP] document [SEP].
    out.add_add_bos_token(True)
    out.add_add_eos_token(True)
    out.add_add_sep_token(False)


def convert(folder: Path, target: Path) -> None:
    config = load_json(folder / "config.json")
    if config.get("architectures") != ["BertForSequenceClassification"]:
        sys.exit(f"{folder}: only BertForSequenceClassification is supported")
    out = gguf.GGUFWriter(target, "bert")
    out.add_name(folder.resolve().name)
    out.add_context_length(config["max_position_embeddings"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_token_type_count(config["type_vocab_size"])
    out.add_causal_attention(False)
    out.add_pooling_type(gguf.PoolingType.RANK)
    add_tokenizer(out, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for source, weight in read_weights(folder / "model.safetensors"):
        layer, kind = source.removeprefix("bert.").rsplit(".", 1)
        name = HEAD.get(layer) or names.get_name(layer)
        if name is None:
            sys.exit(f"{folder}: unknown tensor {source}")
        out.add_tensor(f"{name}.{kind}", weight)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except OSError as error:
        sys.exit(str(error))
