"""Links the HL7 v2 and FHIR copies of one result, so that amending either amends both.

The two formats share no id, so copies are matched by their minute and their value.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from workup.messages import AWAITED
from workup_service.sessions import ResultVersion


def sampled(version: ResultVersion) -> ResultVersion:
    """The version, with its own minute and value appended to its `samples`."""
    sample = _sample(version)
    if sample is None or version.status in AWAITED or version.samples[-1:] == (sample,):
        return version
    return replace(version, samples=(*(each for each in version.samples if each != sample), sample))


def outdated_copies(
    series: Mapping[str, list[ResultVersion]], withdrawn: Container[str]
) -> Iterator[str]:
    """The ids of one finding's results whose copy has been corrected or taken back."""
    if len({_format(key) for key in series}) < 2:
        return
    # The copies that were amended, keyed by minute and value, or by minute if there is no value.
    moved_on: dict[str, dict[str, ResultVersion]] = defaultdict(dict)
    for key, versions in series.items():
        for each in versions:
            stands = each.counts and each.id not in withdrawn
            left = each.samples[:-1] if stands else each.samples
            if not each.samples and not stands and each.status in ("retracted", "corrected"):
                left = (_minute(each),)
            for sample in left:
                moved_on[sample][_format(key)] = each
    for key, versions in series.items():
        for each in versions:
            if each.counts and each.samples:
                others = moved_on.get(_minute(each), {}) | moved_on.get(each.samples[-1], {})
                others.pop(_format(key), None)
                if not all(_has_passed(each, other, withdrawn) for other in others.values()):
                    yield each.id


def _has_passed(ours: ResultVersion, other: ResultVersion, withdrawn: Container[str]) -> bool:
    """Whether our copy was corrected and then restored, and the other has only the correction."""
    stands = other.counts and other.id not in withdrawn
    return stands and other.samples[-1] in ours.samples and ours.arrival > other.arrival


def _format(key: str) -> str:
    return "fhir" if key.startswith("Observation/") else "hl7" if "|" in key else "either"


def _minute(version: ResultVersion) -> str:
    """The time of observation to the minute, since HL7 v2 senders often omit the seconds."""
    return f"{version.observed_at.timestamp() // 60:.0f}" if version.observed_at else ""


def _sample(version: ResultVersion) -> str | None:
    value = version.value if version.converted is None else version.converted
    if value is None or version.observed_at is None:
        return None
    # Three digits survive a conversion of units and a laboratory's rounding.
    return f"{_minute(version)} {value if isinstance(value, str) else format(value, '.3g')}"
