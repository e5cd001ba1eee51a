"""What one caller's largest messages, or its monitoring, do to everyone else's p99."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta

import httpx

from benchmarks.load.clinic import KEY, Clinic
from benchmarks.load.traffic import CONNECTIONS, Timings
from workup_service.settings import ServiceSettings

_LIMIT = ServiceSettings.model_fields["max_body_bytes"].default
_TURN_SECONDS, _ROUNDS, _SESSIONS = 1.5, 2, 50_000


def _largest_bundle() -> bytes:
    """Blood pressures, each a minute after the last, up to the limit on a body."""
    began = datetime.now(UTC) - timedelta(days=7)

    def entry(number: int) -> str:
        pressure = {
            "resourceType": "Observation",
            "id": f"{number:05}",
            "status": "final",
            "code": {"coding": [{"system": "http://loinc.org", "code": "8480-6"}]},
            "subject": {"reference": "Patient/heavy"},
            "effectiveDateTime": (began + timedelta(minutes=number)).isoformat(timespec="seconds"),
            "valueQuantity": {"value": 100 + number % 60, "unit": "mmHg"},
        }
        return json.dumps({"resource": pressure})

    entries = ",".join(map(entry, range((_LIMIT - 100) // (len(entry(0)) + 1))))
    return f'{{"resourceType": "Bundle", "type": "collection", "entry": [{entries}]}}'.encode()


@contextmanager
def _repeating(task: Callable[[], None], seconds: list[float]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            began = time.perf_counter()
            task()
            seconds.append(time.perf_counter() - began)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def measure(clinic: Clinic) -> dict[str, str]:
    """The clinic's database must hold a long history. Any refusal, to anyone, is an error."""
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    http = httpx.Client(base_url=clinic.server.url, headers=headers, timeout=300, trust_env=False)
    bundle = _largest_bundle()

    def send_bundle() -> None:
        opened = http.post("/sessions", json={"model": "heart", "patient_ref": "heavy"})
        http.post(f"{opened.headers['location']}/fhir", content=bundle).raise_for_status()

    def monitor() -> None:
        report = http.get("/models/heart/monitoring", params={"limit": _SESSIONS})
        if report.raise_for_status().json()["volume"]["analysed"] < _SESSIONS:
            raise SystemExit(f"--events is too small to give {_SESSIONS:,} sessions.")

    tasks = {"2 MB FHIR bundles": send_bundle, f"monitoring of {_SESSIONS:,} sessions": monitor}
    timings: dict[tuple[str, int], Timings] = defaultdict(Timings)
    took: dict[str, list[float]] = defaultdict(list)
    with http:
        # The background processes start with their first request.
        send_bundle()
        http.get("/models/heart/monitoring", params={"limit": 1000}).raise_for_status()
        for name in ("", *tasks) * _ROUNDS:
            clinic.admit(2 * _TURN_SECONDS)
            with _repeating(tasks[name], took[name]) if name else nullcontext():
                for connections in (1, CONNECTIONS):
                    clinic.observe(timings[name, connections], _TURN_SECONDS, connections)
    rows = {}
    for connections in (1, CONNECTIONS):
        quiet = timings["", connections].milliseconds(99)
        rows[f"p99 of {connections} at a time, when quiet"] = f"{quiet:.1f} ms"
        for name in tasks:
            ratio = timings[name, connections].milliseconds(99) / quiet
            rows[f"p99 of {connections} at a time, during {name}"] = f"{ratio:.2f} times"
    for name in tasks:
        rows[f"The heavy caller's longest wait, for {name}"] = f"{max(took[name]):.1f} s"
    return rows
