"""Requests that need advice at the same time get it in one pass over the model's arrays.

A dozen patients then cost about as much as four. A request's work is plain synchronous code, so it
runs in a greenlet, which can pause where it asks for advice and go on when that is ready.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from greenlet import getcurrent, greenlet

from workup.advice import Answer, Case, advise, advise_each
from workup.model import Model
from workup_service.sessions import Adviser

T = TypeVar("T")

# Both were chosen by hand. The second bounds the memory of one pass.
_TURNS_TO_GATHER, _MOST_AT_ONCE = 10, 32

_Waiting = list[tuple[Case, asyncio.Future[Answer | None]]]


class SharedAdvice:
    def __init__(self) -> None:
        self._waiting: dict[tuple[Model, float, bool], _Waiting] = defaultdict(list)

    async def run(self, work: Callable[[Adviser], T]) -> T:
        """The work must hold no lock and no connection while it waits for advice."""
        worker = greenlet(work)
        worker.gr_context = getcurrent().gr_context  # for the request's id in the log
        outcome = worker.switch(_pause_for_advice)
        while not worker.dead:
            outcome = worker.switch(await self._answer(*outcome))
        result: T = outcome
        return result

    def _answer(self, model: Model, case: Case, price: float) -> asyncio.Future[Answer | None]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, _TURNS_TO_GATHER)
        answer = loop.create_future()
        self._waiting[model, price, case.budget is None].append((case, answer))
        return answer

    def _gather(self, turns: int) -> None:
        """Lets requests that are a step behind catch up. An idle loop takes no time over this."""
        if turns:
            asyncio.get_running_loop().call_soon(self._gather, turns - 1)
            return
        waiting, self._waiting = self._waiting, defaultdict(list)
        for (model, price, _), alike in waiting.items():
            for start in range(0, len(alike), _MOST_AT_ONCE):
                _answer_together(model, price, alike[start : start + _MOST_AT_ONCE])


def _pause_for_advice(model: Model, case: Case, price: float) -> Answer:
    answer: Answer | None = getcurrent().parent.switch(model, case, price)
    return answer or advise(model, case, price)


def _answer_together(model: Model, price: float, waiting: _Waiting) -> None:
    answers: list[Answer | None]
    try:
        answers = [*advise_each(model, [case for case, _ in waiting], price)]
    except Exception:
        # Each request then advises by itself, so that only the one at fault fails.
        answers = [None] * len(waiting)
    for (_, future), answer in zip(waiting, answers, strict=True):
        if not future.cancelled():
            future.set_result(answer)
