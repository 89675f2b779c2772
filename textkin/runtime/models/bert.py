"""BERT, RoBERTa and XLM-R: learnt positions, a norm after each block, and a GELU MLP."""

from typing import Any

from textkin.runtime.models.architecture import Architecture, Classifier, Layer


def describe(config: dict[str, Any]) -> Architecture | None:
    if (
        config.get("hidden_act", "gelu") != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get("is_decoder")
    ):
        return None
    is_bert = config["model_type"] == "bert"
    dense, output = ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
    return Architecture(
        width=config.get("hidden_size", 768),
        heads=config.get("num_attention_heads", 12),
        mlp_width=config.get("intermediate_size", 3072),
        epsilon=config.get("layer_norm_eps", 1e-12),
        layers=tuple(_layer(f"encoder.layer.{n}") for n in range(config.get("num_hidden_layers", 12))),
        pre_norm=False,
        activation="gelu",
        gated=False,
        words="embeddings.word_embeddings.weight",
        token_types="embeddings.token_type_embeddings.weight",
        positions="embeddings.position_embeddings.weight",
        first_position=0 if is_bert else config.get("pad_token_id", 1) + 1,
        embedding_norm="embeddings.LayerNorm",
        classifier=Classifier("cls", dense, "tanh", None, output),
    )


def _layer(name: str) -> Layer:
    return Layer(
        {
            "qkv": tuple(f"{name}.attention.self.{part}" for part in ("query", "key", "value")),
            "output": (f"{name}.attention.output.dense",),
            "up": (f"{name}.intermediate.dense",),
            "down": (f"{name}.output.dense",),
        },
        attention_norm=f"{name}.attention.output.LayerNorm",
        mlp_norm=f"{name}.output.LayerNorm",
    )
