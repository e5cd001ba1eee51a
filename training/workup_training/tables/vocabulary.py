"""The spellings that tables use for "no result", for yes and no, and for dates."""

import re

from workup.catalogue import match_key
from workup.text import NO_WORDS, YES_WORDS
from workup_training.tables.sheets import UNCALCULATED
from workup_training.tables.table import Column

# The marks that programs leave in an empty cell.
_EMPTY = re.compile(r"|#?n ?[/.]? ?a\.?|nan|[(<]?null[)>]?|_+|\.|#null!|<na>|\\n")
# The marks for a value that is not known. Stata's and SAS's missing codes are .a to .z, and ._
_UNKNOWN = re.compile(r"\?+|\.[a-z_]")
MISSING_CODE = ".m"
# Phrases for "no result", and the REDCap missing-data codes that can mean nothing else.
_NO_RESULT = re.compile(
    r"((test|sample|specimen|result) )?not[ _-]?(yet )?(done|performed|measured|available|tested"
    r"|recorded|assessed|obtained|ordered|requested|collected|taken|applicable|known|asked|reported"
    r"|documented|examined|evaluated|checked|stated|run|sent|drawn|received|analy[sz]ed|resulted"
    r"|carried out|provided|entered|answered)( ?[-–:;,(].*)?"
    r"|no[ _](result|data|sample|specimen|information|test|value)s?( (available|received|sent))?"
    r"|un(known|tested|available|recorded|measured|obtainable)|missing( data| value)?"
    r"|(results? )?(pending|awaited)|unk|nask|asku|navu?"
)
# Each of these may mean no result, and may be an answer: ND is also "not detected", and MSK is
# both REDCap's "masked" and musculoskeletal.
_DOUBTFUL = re.compile(
    r"n[/.]?[dktrp]\.?|ni|inv|msk|oth|unc|qns|tnp|-9+|un(determined|specified)"
    r"|do(es)?(n['’]?t| not) know"
    r"|(not|un)[ _-]?(determined|specified|given|indicated|possible|(evalu|assess)able)"
    r"|(\w+ )?(cancell?ed|declined|refused|rejected|insufficient|ha?emoly[sz]ed)"
    r"( sample| specimen)?"
)
DASHES = frozenset(("-", "--", "---", "–", "—", "−"))
# These words could be categories, but in a numeric column they mean no result.
_NEVER_AN_AMOUNT = DASHES | {"none", "ni", "np", "inv", "msk"}
_NOTHING_THERE = DASHES | {"none"}
_NOT_APPLICABLE = re.compile(r"not[ _-]?applicable")

# A whole column shows that its F means false and not female, which a single result cannot.
YES, NO = (*YES_WORDS, "t"), (*NO_WORDS, "f")
TRUTH = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)

_MONTH = "(?i:jan|feb|mar|mrz|apr|ma[iy]|jun|jul|aug|sept?|o[ck]t|nov|de[cz])"
DATE = (
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}.*|\d{{1,2}}[-./ ]*{_MONTH}(?:[-/ ]\d+)?"
    rf"|{_MONTH}[-/ ]\d+|(?:\d+ days?, )?\d{{1,2}}:\d\d:\d\d"
)

_ERRORS = r"^(#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!)|#{3,})$"
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})")
# Codes that must not be read as numbers: ICD-9's 038.9, 345.10 and 428.0, or ICD-11's 1E50.
_DECIMAL_CODE = re.compile(r"0\d+\.\d+|\d+\.\d*[1-9]0+|\d{3}\.0+|\dE\d\d?")


def means_no_result(key: str, *, among_numbers: bool = False) -> bool:
    """Whether a cell holds no result, in any kind of column. `key` is its `match_key`."""
    if among_numbers and key in _NEVER_AN_AMOUNT:
        return True
    return bool(_EMPTY.fullmatch(key) or _UNKNOWN.fullmatch(key) or says_no_result(key))


def says_no_result(key: str) -> bool:
    """Whether the cell says "no result" in words, which somebody may have meant as a category."""
    return bool(_NO_RESULT.fullmatch(key.strip("()[]<>*. ")))


def means_blank(key: str) -> bool:
    """Whether a cell with no result is a plain blank, as opposed to 'pending' or the like."""
    return bool(_EMPTY.fullmatch(key) or _NOT_APPLICABLE.fullmatch(key)) or key in _NOTHING_THERE


def may_mean_no_result(text: str) -> bool:
    # "None" may be Python's empty cell. Lower-case "none" is more likely a grade, as in none/mild.
    return bool(_DOUBTFUL.fullmatch(text.casefold())) or text in ("None", "NONE")


def cell_key(text: str) -> str:
    """`match_key`, for a cell that may hold a code written as 4,0."""
    return match_key(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)


def is_decimal_code(text: str) -> bool:
    return bool(_DECIMAL_CODE.fullmatch(text))


def diagnosis_key(text: str) -> str:
    """`cell_key`, except that 250.10 and 250.1 are two diagnoses."""
    return text if is_decimal_code(text) else cell_key(text)


def refuse_spreadsheet_errors(column: Column) -> None:
    for pattern, problem in (
        (f"^{UNCALCULATED}$", "a formula has no saved result. Open the workbook and save it."),
        (_ERRORS, "it holds a spreadsheet error. Correct the formula, or empty the cell."),
    ):
        if (found := column.matching(pattern)).any():
            raise column.error(found.nonzero()[0], problem)
