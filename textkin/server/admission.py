"""A bounded queue of requests: some run, some wait in order, and the rest are told to come back."""

import threading
from collections import deque

from werkzeug.exceptions import TooManyRequests


class Gate:
    def __init__(self, name: str, running: int, waiting: int) -> None:
        self.name, self.capacity = name, running + waiting
        self._most_running, self._admitted = running, 0
        self._turns: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._admitted

    def __enter__(self) -> None:
        with self._lock:
            if self._admitted >= self.capacity:
                raise TooManyRequests(f"The {self.name} queue is full. Try again shortly.", retry_after=1)
            self._admitted += 1
            if self._admitted <= self._most_running:
                return
            self._turns.append(turn := threading.Event())
        turn.wait()

    def __exit__(self, *exception: object) -> None:
        # Handed to the longest waiter. With a semaphore, newcomers could overtake it again and again.
        with self._lock:
            self._admitted -= 1
            if self._turns:
                self._turns.popleft().set()
