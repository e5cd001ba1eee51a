"""Made-up patients who follow the advice, so that every /observe brings a new result."""

import random
from collections import deque
from typing import Any

from benchmarks.load.traffic import Connection
from workup import Model


class Patients:
    def __init__(self, model: Model) -> None:
        self._reference = model.reference["findings"]
        self._catalogue = model.catalogue
        self._random = random.Random(0)
        self.waiting: deque[dict[str, Any]] = deque()

    async def arrive(self, connection: Connection, wanted: int) -> bool:
        if len(self.waiting) >= wanted:
            return False
        body = {"model": "heart", "patient_ref": f"{self._random.getrandbits(64):x}"}
        self.waiting.append(await connection.request("POST", "/sessions", body))
        return True

    async def observe(self, connection: Connection) -> bool:
        if not self.waiting:
            return False
        session = self.waiting.popleft()
        body = {"observations": {name: self._value(name) for name in session["next"]["findings"]}}
        session = await connection.request("POST", f"/sessions/{session['id']}/observe", body)
        if session["next"]:
            self.waiting.appendleft(session)
        return True

    def _value(self, name: str) -> object:
        seen = self._reference[name]
        if "levels" in seen:
            return self._random.choices(seen["levels"], seen["shares"])[0]
        value = self._random.triangular(seen["low"], seen["high"], seen["quartiles"][1])
        return round(value, 0 if self._catalogue.finding(name).whole_number else 2)
