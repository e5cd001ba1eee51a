"""What people write for "no result", for yes and for no."""

import re

from workup.catalogue import match_key
from workup_training.tables.sheets import UNCALCULATED
from workup_training.tables.table import Column

GAPS = frozenset(
    ("", "na", "n/a", "n.a.", "n.a", "nan", "null", "?", ".", "#n/a", "#null!", "<na>", "\\n")
)
DASHES = frozenset(("-", "--", "---", "–", "—"))
# In a category these could be answers, so they are gaps only among numbers.
NUMBER_GAPS = GAPS | DASHES | {"missing", "unknown", "not done", "not measured", "not available"}

YES = ("yes", "true", "y", "t")
NO = ("no", "false", "n", "f")
TRUTH = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)

_ERRORS = r"^(#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!)|#{3,})$"
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})")


def cell_key(text: str) -> str:
    """`match_key`, for a cell that may hold a code written as 4,0."""
    return match_key(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)


def refuse_spreadsheet_errors(column: Column) -> None:
    for pattern, problem in (
        (f"^{UNCALCULATED}$", "a formula has no saved result. Open the workbook and save it."),
        (_ERRORS, "it holds a spreadsheet error. Correct the formula, or empty the cell."),
    ):
        if (found := column.matching(pattern)).any():
            raise column.error(found.nonzero()[0], problem)
