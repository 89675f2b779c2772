"""One contender of engine.py, in a process of its own, since the peers' requirements conflict.

Run as `engine_peers.py KIND MODEL FOLDER`. It answers pickled calls from standard input, and keeps
converted models in FOLDER.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

CORES = os.process_cpu_count()
CLOCK = time.process_time if CORES == 1 else time.perf_counter
"""Held to one core, as by `taskset -c 0`, contenders are timed in a way that other work disturbs less."""
LIMIT = 512


def textkin_encoder(spec, _folder):
    import textkin
    from textkin.embeddings.transformer import load_vocabulary

    load_vocabulary(encoder := textkin.load_encoder(spec, device="cpu"))
    return encoder.encode


def textkin_reranker(model, _folder):
    from textkin.embeddings.reranker import load_reranker

    return load_reranker(model)


def cross_encoder(model, _folder):
    from sentence_transformers import CrossEncoder

    network = CrossEncoder(model, device="cpu")
    return lambda query, passages: network.predict([(query, passage) for passage in passages])


def transformer(model, backend="torch", **options):
    from sentence_transformers import SentenceTransformer

    if backend == "onnx":  # ONNX Runtime would count all of the machine's cores.
        import onnxruntime

        options["session_options"] = onnxruntime.SessionOptions()
        options["session_options"].intra_op_num_threads = CORES
    network = SentenceTransformer(str(model), device="cpu", backend=backend, model_kwargs=options)
    network.max_seq_length = min(network.max_seq_length, LIMIT)
    return network


def onnx_export(model, folder):
    """The model in fp32, as sentence-transformers exports it."""
    if not (folder / "onnx").exists():
        transformer(model, dtype="float32").save(str(folder / "fp32"))
        transformer(folder / "fp32", "onnx").save(str(folder / "onnx"))
    return folder / "onnx"


def openvino_export(model, folder):
    """By way of ONNX, since OpenVINO's own export needs a tracer that torch no longer has."""
    import nncf
    import openvino

    saved = folder / "openvino"
    if not saved.exists():
        shutil.copytree(onnx_export(model, folder), saved, ignore=shutil.ignore_patterns("onnx"))
        network = openvino.convert_model(folder / "onnx/onnx/model.onnx")
        openvino.save_model(network, saved / "openvino/openvino_model.xml", compress_to_fp16=False)
        openvino.save_model(nncf.compress_weights(network), saved / "openvino/openvino_weights.xml")
    return saved


def openvino_float(model, folder, name="model", **config):
    """By default OpenVINO computes in bf16 where the CPU has it."""
    saved = openvino_export(model, folder)
    return transformer(saved, "openvino", file_name=f"openvino/openvino_{name}.xml", ov_config=config).encode


def onnx_int8(model, folder):
    from sentence_transformers import export_dynamic_quantized_onnx_model

    saved, name = onnx_export(model, folder), "onnx/model_qint8_avx512_vnni.onnx"
    if not (saved / name).exists():
        export_dynamic_quantized_onnx_model(transformer(saved, "onnx"), "avx512_vnni", str(saved))
    return transformer(saved, "onnx", file_name=name).encode


def openvino_int8(model, folder):
    from optimum.intel import OVQuantizationConfig
    from sentence_transformers import export_static_quantized_openvino_model

    saved, name = openvino_export(model, folder), "openvino/openvino_model_qint8_quantized.xml"
    if not (saved / name).exists():
        samples = json.loads((Path(__file__).parents[1] / "textkin/runtime/samples.json").read_bytes())
        rows = [json.dumps({"text": text}) for texts in samples.values() for text in texts]
        (folder / "calibration").mkdir(exist_ok=True)
        (folder / "calibration/train.jsonl").write_text("\n".join(rows))
        data = str(folder / "calibration"), "default", "train", "text"
        config = OVQuantizationConfig(num_samples=len(rows))
        export_static_quantized_openvino_model(transformer(saved, "openvino"), config, str(saved), *data)
    return transformer(saved, "openvino", file_name=name).encode


def fastembed(model, folder):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model("peer", PoolingType.CLS, True, ModelSource(hf="peer"), 384)
    network = TextEmbedding("peer", threads=CORES, specific_model_path=str(onnx_export(model, folder)))

    def encode(texts):
        # It pads a batch as it comes, so it is given texts in order of length.
        order = np.argsort(list(map(len, texts)))
        return np.array(list(network.embed([texts[place] for place in order], batch_size=32)))[
            order.argsort()
        ]

    return encode


def llama_cpp(model, folder):
    from llama_cpp import Llama

    path = folder / "q8_0.gguf"
    if not path.exists():
        converter = Path(os.environ["LLAMA_CPP"]) / "convert_hf_to_gguf.py"
        subprocess.run([sys.executable, converter, model, "--outtype", "q8_0", "--outfile", path], check=True)
    sizes = dict.fromkeys(("n_ctx", "n_batch", "n_ubatch"), LIMIT)
    network = Llama(str(path), embedding=True, n_threads=CORES, n_threads_batch=CORES, verbose=False, **sizes)
    return lambda texts: np.array(network.embed(texts, normalize=True))


def ctranslate2_int8(model, folder):
    """Given batches of about 256 tokens of equal length, and a worker for each core."""
    import ctranslate2
    import transformers

    if not (folder / "ct2").exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder / "ct2"), quantization="int8")
    network = ctranslate2.Encoder(
        str(folder / "ct2"), compute_type="int8", inter_threads=CORES, intra_threads=1
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    first_token = json.loads(Path(model, "1_Pooling/config.json").read_bytes())["pooling_mode_cls_token"]

    def encode(texts):
        rows, by_length = tokenizer(texts, truncation=True)["input_ids"], {}
        for place, ids in enumerate(rows):
            batches = by_length.setdefault(len(ids), [[]])
            if batches[-1] and (len(batches[-1]) + 1) * len(ids) > 256:
                batches.append([])
            batches[-1].append(place)
        vectors = np.empty((len(rows), 384), np.float32)

        def run(batch):
            states = np.asarray(network.forward_batch([rows[place] for place in batch]).last_hidden_state)
            vectors[batch] = states[:, 0] if first_token else states.mean(axis=1)

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(run, [batch for batches in by_length.values() for batch in batches]))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if first_token else vectors

    return encode


KINDS = {
    "textkin": textkin_encoder,
    "textkin reranker": textkin_reranker,
    "CrossEncoder": cross_encoder,
    "torch fp32": lambda model, _: transformer(model, dtype="float32").encode,
    "torch bf16": lambda model, _: transformer(model, dtype="bfloat16").encode,
    "ONNX fp32": lambda model, folder: transformer(onnx_export(model, folder), "onnx").encode,
    "ONNX int8": onnx_int8,
    "OpenVINO": openvino_float,
    "OpenVINO int8 weights": partial(
        openvino_float, name="weights", INFERENCE_PRECISION_HINT="f32", DYNAMIC_QUANTIZATION_GROUP_SIZE="128"
    ),
    "OpenVINO int8": openvino_int8,
    "fastembed": fastembed,
    "llama.cpp Q8_0": llama_cpp,
    "CTranslate2 int8": ctranslate2_int8,
}


def serve(kind, model, folder):
    """Answers a list of calls' arguments with the seconds that they took and their results."""
    # Libraries print, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    Path(folder).mkdir(parents=True, exist_ok=True)
    work = KINDS[kind](model, Path(folder))
    while sys.stdin.buffer.peek(1):
        calls = pickle.load(sys.stdin.buffer)
        start = CLOCK()
        results = [work(*arguments) for arguments in calls]
        seconds = CLOCK() - start
        pickle.dump((seconds, [np.asarray(result).tolist() for result in results]), answers)
        answers.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
