"""ModernBERT: rotary positions, local and global attention in turn, a norm before each block, a gated MLP."""

from typing import Any

from textkin.runtime.models.architecture import Architecture, Classifier, Layer

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def describe(config: dict[str, Any]) -> Architecture | None:
    ropes = {
        kind: {"rope_theta": config.get(older, usual), **(config.get("rope_parameters") or {}).get(kind, {})}
        for kind, older, usual in (
            (_GLOBAL, "global_rope_theta", 160_000),
            (_LOCAL, "local_rope_theta", 10_000),
        )
    }
    activation, head_activation = (
        config.get(f"{part}_activation", "gelu") for part in ("hidden", "classifier")
    )
    if (
        not {activation, head_activation} <= {"gelu", "silu"}
        or config.get("rope_scaling")
        or any(rope.get("rope_type", "default") != "default" for rope in ropes.values())
    ):
        return None
    kinds = config.get("layer_types") or [
        _LOCAL if number % config.get("global_attn_every_n_layers", 3) else _GLOBAL
        for number in range(config.get("num_hidden_layers", 22))
    ]
    windows = {_LOCAL: config.get("local_attention", 128) // 2, _GLOBAL: None}
    return Architecture(
        width=config.get("hidden_size", 768),
        heads=config.get("num_attention_heads", 12),
        mlp_width=config.get("intermediate_size", 1152),
        epsilon=config.get("norm_eps", 1e-5),
        layers=tuple(_layer(n, windows[kind], ropes[kind]["rope_theta"]) for n, kind in enumerate(kinds)),
        pre_norm=True,
        activation=activation,
        gated=True,
        words="embeddings.tok_embeddings.weight",
        embedding_norm="embeddings.norm",
        final_norm="final_norm",
        classifier=Classifier(
            config.get("classifier_pooling", "cls"), "head.dense", head_activation, "head.norm", "classifier"
        ),
    )


def _layer(number: int, window: int | None, rope_theta: float) -> Layer:
    name = f"layers.{number}"
    return Layer(
        {
            "qkv": (f"{name}.attn.Wqkv",),
            "output": (f"{name}.attn.Wo",),
            "up": (f"{name}.mlp.Wi",),
            "down": (f"{name}.mlp.Wo",),
        },
        attention_norm=f"{name}.attn_norm" if number else None,
        mlp_norm=f"{name}.mlp_norm",
        window=window,
        rope_theta=float(rope_theta),
    )
