"""What fine-tuning the default model on one half of a pair set gains on the other half."""

import tempfile
import time
from pathlib import Path

from harness import arguments, heading, pairs, row, spearman, verdict

import textkin
from textkin.evaluation.pairs import check_pairs
from textkin.training.encoder import train_encoder
from textkin.training.held_out import split_pairs

if __name__ == "__main__":
    options = arguments(__doc__, pairs="atec.dev")
    training, test = split_pairs(check_pairs(zip(*pairs(options.data, options.pairs), strict=True)), 0.5)
    with tempfile.TemporaryDirectory() as folder:
        start, cpu = time.perf_counter(), time.process_time()
        result = train_encoder(training, Path(folder, "model"), test=test)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        trained = textkin.load_encoder(result.after.encoder)
        # Measured again, with SciPy, from the folder as it was left.
        before, after = (
            spearman(encoder.encode(test.first + test.second), test.labels)
            for encoder in (textkin.load_encoder(), trained)
        )
    assert abs(after - before - 100 * result.gain) < 0.05, result
    heading("pairs", "trained", "held out", "before", "after", "gain", "target", "runs on", "seconds", "CPU")
    row(
        options.pairs,
        result.trained_pairs,
        result.held_out_pairs,
        f"{before:.1f}",
        f"{after:.1f}",
        f"{after - before:.1f}",
        verdict(after - before, 20) if options.pairs == "atec.dev" else "",
        f"{trained.engine.runtime} {trained.engine.precision}",
        f"{seconds:.0f}",
        f"{cpu:.0f}",
    )
    print(f"\n{result.verdict}")
