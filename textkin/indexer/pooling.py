"""Quick searches that arrive together are answered together.

Their texts share a batch of the model, and one thread ranks them in turn while another encodes the next
party. Ranking is many short NumPy calls, so threads that did it side by side would mostly pass Python's
lock back and forth.
"""

from collections.abc import Callable

from textkin.embeddings.encoder import Encoder
from textkin.indexer.backend import Shelf, Table
from textkin.indexer.records import Hit
from textkin.indexer.searching import Asked, questions
from textkin.runtime.batching import DynamicBatcher
from textkin.runtime.devices import cores

_PARTY = 10


def search_pool(shelf: Shelf, encoder: Callable[[Table], Encoder]) -> DynamicBatcher[Asked, list[Hit]]:
    def answer(party: list[Asked]) -> list[list[Hit]]:
        return shelf.search(lambda table: questions(table, party, encoder))

    return DynamicBatcher(answer, min(max(cores(), 2), 4), lambda party: len(party) <= _PARTY)
