"""The tagger in torch: summed features, one BiLSTM layer and a CRF."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from textkin.runtime.batching import plan_batches
from textkin.text.folding import Offsets
from textkin.text.segmenters import features as f
from textkin.training.segmenter_data import Examples

_BATCH_CHARACTERS = 2048
_LEAST_BATCHES = 50
_RATE = 6e-3
_DROPOUT = 0.375
_CHARACTER_DROPOUT, _BIGRAM_DROPOUT, _OWN_WORD_DROPOUT = 0.1, 0.7, 0.1


class Tagger(nn.Module):  # type: ignore[misc]
    def __init__(self, examples: Examples, width: int, hidden: int) -> None:
        super().__init__()
        # A word's class is a row and a column of a grid. Rare classes learn through those.
        self.rows = nn.Parameter(torch.zeros(f.LISTS * f.ROLES, f.CLASSES // 8, 1, width))
        self.columns = nn.Parameter(torch.zeros(f.LISTS * f.ROLES, 1, 8, width))
        self.characters = nn.Parameter(0.1 * torch.randn(examples.characters, width))
        self.bigrams = nn.Embedding(examples.bigrams, width // 2, sparse=True)
        nn.init.normal_(self.bigrams.weight, std=0.02)
        self.lstm = nn.LSTM(width, hidden, bidirectional=True)
        self.scores = nn.Linear(2 * hidden, 4)
        self.transitions = nn.Parameter(torch.zeros(4, 4))

    def table(self) -> Tensor:
        return torch.cat([(self.rows + self.columns).flatten(0, 2), self.characters])

    def loss(self, examples: Examples, places: Offsets, random: np.random.Generator) -> Tensor:
        """Minus the log probability of the right tags. `places` has a column for each run."""
        ids = examples.ids[places.ravel()]
        ids[random.random(len(ids)) < _CHARACTER_DROPOUT, -1] = f.WORD_FEATURES
        ids[np.tile(random.random(places.shape[1]) < _OWN_WORD_DROPOUT, len(places)), f.ROLES : -1] = 0
        pairs = examples.bigram_ids[np.concatenate([places[:1] - 1, places])]
        bigrams = self.bigrams(torch.from_numpy(pairs * (random.random(pairs.shape) > _BIGRAM_DROPOUT)))
        present, offsets = (torch.from_numpy(each).long() for each in f.bags(ids))
        inputs = nn.functional.embedding_bag(present, self.table(), offsets[:-1], mode="sum")
        inputs = inputs.view(*places.shape, -1) + torch.cat([bigrams[:-1], bigrams[1:]], dim=2)
        # NumPy draws a mask many times as fast as torch's dropout does.
        kept = torch.from_numpy(random.integers(256, size=inputs.shape, dtype=np.uint8) >= 256 * _DROPOUT)
        states, _ = self.lstm(inputs * kept / (1 - _DROPOUT))
        return crf_loss(self.scores(states), self.transitions, torch.from_numpy(examples.tags[places]))

    def weights(self) -> dict[str, np.ndarray]:
        """The LSTM's are in ONNX's layout: both directions stacked, and the gates in the order i, o, f, c."""

        def stacked(name: str) -> Tensor:
            both = torch.stack([getattr(self.lstm, f"{name}_l0{way}") for way in ("", "_reverse")])
            return both.view(2, 4, -1, *both.shape[2:])[:, [0, 3, 1, 2]].flatten(1, 2)

        tensors = {
            "table": self.table(),
            "bigram_table": self.bigrams.weight.half(),
            "input": stacked("weight_ih"),
            "recurrent": stacked("weight_hh"),
            "bias": torch.cat([stacked("bias_ih"), stacked("bias_hh")], dim=1),
            "scores": self.scores.weight,
            "score_bias": self.scores.bias,
            "transitions": self.transitions,
        }
        return {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}


def crf_loss(scores: Tensor, transitions: Tensor, tags: Tensor) -> Tensor:
    """For scores of shape (length, runs, 4), summed over the runs."""
    right = scores.gather(2, tags[..., None]).sum() + transitions[tags[:-1], tags[1:]].sum()
    allowed = torch.from_numpy(f.FOLLOWS)
    # Probabilities, scaled at each step, cost far fewer operations than their logarithms do.
    peaks = scores.detach().amax(dim=2, keepdim=True)
    odds, moves = (scores - peaks).double().exp().unbind(), transitions.double().exp() * allowed
    paths, total = odds[0] * allowed[f.SINGLE], peaks.sum().double()
    for step, each in enumerate(odds[1:], 1):
        paths = paths @ moves * each
        if step % 8 == 0:
            scale = paths.detach().sum(dim=1, keepdim=True)
            paths, total = paths / scale, total + scale.log().sum()
    return total + (paths * allowed[:, f.SINGLE]).sum(dim=1).log().sum() - right


def fit(
    examples: Examples, width: int, hidden: int, epochs: int, seed: int, on_epoch: Callable[[], None]
) -> Tagger:
    random, threads = np.random.default_rng(seed), torch.get_num_threads()
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        tagger = Tagger(examples, width, hidden)
    dense = [each for each in tagger.parameters() if each is not tagger.bigrams.weight]
    optimisers = (
        torch.optim.AdamW(dense, weight_decay=0.05, fused=True),
        torch.optim.SparseAdam([tagger.bigrams.weight]),
    )
    sizes = examples.ends - examples.starts
    budget = min(_BATCH_CHARACTERS, int(sizes.sum()) // _LEAST_BATCHES + 1)
    torch.set_num_threads(1)  # The products are too small to share out.
    try:
        for epoch in range(epochs):
            order = random.permutation(len(sizes))
            batches = plan_batches(sizes[order].tolist(), budget)
            for step, number in enumerate(random.permutation(len(batches)), 1):
                chosen, done = order[batches[number]], (epoch + step / len(batches)) / epochs
                places = examples.starts[chosen] + np.arange(sizes[chosen[0]])[:, None]
                (tagger.loss(examples, places, random) / budget).backward()
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = _RATE * min(done / 0.03, 1.001 - done)
                    optimiser.step()
                    optimiser.zero_grad()
            on_epoch()
    finally:
        torch.set_num_threads(threads)
    return tagger
