"""The lines of a FHIR bulk export's files."""

import io
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from workup.errors import CohortError
from workup.messages.fhir import resource_type
from workup_training.tables import open_unpacked

Resource = dict[str, Any]

# Room for a report with its PDF inside. Chosen by hand.
_LONGEST_LINE_MB = 20
_LONGEST_LINE = _LONGEST_LINE_MB * 1_000_000


def resources_in(
    path: Path, holding: re.Pattern[bytes] | None = None
) -> Iterator[tuple[int, Resource]]:
    """Yield (line number, resource). A line that does not match `holding` is skipped unparsed."""
    number = 0
    try:
        with io.BufferedReader(open_unpacked(path)) as file:
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE + 1), b""), 1):
                if len(line) > _LONGEST_LINE:
                    raise CohortError(
                        f"{path}, line {number}: it is longer than {_LONGEST_LINE_MB} MB. Give "
                        "NDJSON, with one resource on each line, and leave out attachments."
                    )
                if line.strip() and (holding is None or holding.search(line)):
                    if resource_type(resource := json.loads(line)) is None:
                        raise ValueError
                    yield number, resource
    except (ValueError, RecursionError, OSError):
        raise CohortError(
            f"{path}, line {number or 1}: it is no FHIR resource. NDJSON has a whole one on each "
            "line, in UTF-8. If the file was cut short, export it again."
        ) from None
