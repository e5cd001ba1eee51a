"""Checks that apply only before training, so that stored models which fail them still load."""

from workup.catalogue.schema import Catalogue
from workup.errors import CatalogueError


def refuse_shared_codes(catalogue: Catalogue) -> None:
    """Refuse a code that findings of different tests share.

    One result would fill both findings, so a test that was never done would seem to be done.
    """
    owners: dict[tuple[str, str], str] = {}
    for column in catalogue.columns:
        for code in () if column in catalogue.repeats else catalogue.finding(column).codes:
            other = owners.setdefault((code.system, code.code), column)
            first, second = (catalogue.test_of[name].name for name in (other, column))
            if first != second:
                raise CatalogueError(
                    f"'{other}' and '{column}' share the code {code.code} and belong to different "
                    f"tests, so one result would fill both. If '{second}' measures it again later, "
                    f"give that test 'repeats: {first}' and 'after: [earliest, latest]', in "
                    "minutes. If both come from one result, put them in one test."
                )


def refuse_unreachable_repeats(catalogue: Catalogue) -> None:
    for test in catalogue.tests:
        if test.repeats is not None and test.after is not None:
            minutes = catalogue.tests[catalogue.test_index[test.repeats]].turnaround or 0
            if minutes > test.after[1]:
                raise CatalogueError(
                    f"'{test.name}' could never be chosen: its window closes after "
                    f"{test.after[1]:g} minutes, and the result of '{test.repeats}' takes "
                    f"{minutes:g}. Check 'after' and 'turnaround'."
                )
