"""A bounded queue of requests: some run, some wait, and the rest are told to come back."""

import threading
from collections import deque

from werkzeug.exceptions import TooManyRequests

from textkin.messages import Text
from textkin.server.board import Board, Count


def check_room(queue: str, own: int, total: int, running: int, waiting: int) -> None:
    """One client may have `waiting` in the queue, and all together twice as many."""
    if own >= running + waiting:
        raise TooManyRequests(
            Text(t"Your share of the {queue} queue is full. Try again shortly."), retry_after=1
        )
    if total >= running + 2 * waiting:
        raise TooManyRequests(Text(t"The {queue} queue is full. Try again shortly."), retry_after=1)


class Gate:
    """Its limits hold for all workers together. Clients take turns, each with its requests in order."""

    def __init__(self, name: Count, board: Board, running: int, waiting: int) -> None:
        self.name, self.capacity = name, running + 2 * waiting
        self._board, self._limits = board, (running, waiting)
        # A worker's batches need several requests at once, however many workers there are.
        self._free = running if name == "light" else -(-running // board.workers)
        self._turns: dict[str, deque[threading.Event]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._board.total(self.name)

    def enter(self, client: str) -> None:
        with self._lock:
            check_room(self.name, self._board.total(self.name, client), len(self), *self._limits)
            self._count(client, 1)
            if self._free:
                self._free -= 1
                return
            self._turns.setdefault(client, deque()).append(turn := threading.Event())
        turn.wait()

    def leave(self, client: str) -> None:
        # The place is handed on. With a semaphore, newcomers could overtake a waiter again and again.
        with self._lock:
            self._count(client, -1)
            if not self._turns:
                self._free += 1
                return
            turns = self._turns.pop(following := next(iter(self._turns)))
            turns.popleft().set()
            if turns:
                self._turns[following] = turns

    def _count(self, client: str, amount: int) -> None:
        self._board.add(self.name, amount)
        self._board.add(self.name, amount, client)
