"""Warns of categories that may not be what they seem: misspelt, merged, or no result at all."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, islice

from workup.text import without_accents
from workup_training.tables.table import Column, listed
from workup_training.tables.vocabulary import (
    DATE,
    cell_key,
    is_decimal_code,
    may_mean_no_result,
    says_no_result,
)

# Chosen by hand: a category is rare if another is five times as frequent, and a warning gives three
# examples.
_RARE, _EXAMPLES = 5, 3
# A spreadsheet's day numbers for the years 2001 to 2050, roughly.
DATE_SERIAL = r"(?:3[7-9]|4\d|5[0-4])\d{3}"
_SIGNS = {"+": "pos", "+ve": "pos", "-": "neg", "-ve": "neg"}


def doubtful_categories(
    column: Column, keys: list[str | None], known: Collection[str] = ()
) -> Iterator[str]:
    """`keys` are the column's `category_keys`. What the catalogue lists in `known` is trusted."""
    texts = column.distinct()
    found = {at: key for at, key in enumerate(keys) if key is not None and key not in known}
    if places := [at for at in found if may_mean_no_result(texts[at])]:
        yield column.message(
            places,
            f"{listed(sorted({texts[at] for at in places}))} counts as an answer of its own. If it "
            "means no result, list it under 'missing', and not among the 'choices'.",
        )
    # Five digits are a code, and not a date, if the other categories are long codes or all numbers.
    others = [text for text in texts if not re.fullmatch(DATE_SERIAL, text)]
    codes = re.search(r"\d{4}", " ".join(others)) or not re.search(r"\D", "".join(others))
    serials = "" if codes else f"|{DATE_SERIAL}"
    if places := [at for at in found if re.fullmatch(DATE + serials, texts[at])]:
        yield column.message(
            places,
            "it holds a date or a time. A spreadsheet converts a range such as 3-5, a titre or a "
            "gene's name in this way. If so, restore the cells, and format the column as text.",
        )
    yield from islice(_codes_of_one_number(column, keys, known), _EXAMPLES)
    yield from islice(_second_spellings(column, keys, known), _EXAMPLES)


def no_result_warnings(column: Column, keys: list[str | None]) -> Iterator[str]:
    dropped = (text for text, key in zip(column.distinct(), keys, strict=True) if key is None)
    if wordings := sorted(text for text in dropped if says_no_result(cell_key(text))):
        yield (
            f"In '{column.name}', {listed(wordings)} was read as no result, as if it were listed "
            "under 'missing'. To learn from it, list it among the finding's 'choices'."
        )


def _codes_of_one_number(
    column: Column, keys: list[str | None], known: Collection[str]
) -> Iterator[str]:
    """Warn of codes that are equal as numbers.

    250.1 and 250.10 may be two codes, or one that a program wrote in two ways.
    """
    texts, numbers = column.distinct(), defaultdict(list)
    for at, key in enumerate(keys):
        if key is not None:
            numbers[cell_key(texts[at])].append(at)
    for places in numbers.values():
        codes = [at for at in places if is_decimal_code(texts[at]) or texts[at].endswith(".00")]
        alike, kept = listed(sorted(texts[at] for at in places)), {keys[at] for at in places}
        if codes and len(places) > len(kept):
            problem = "were merged into one category. If they are different codes, put a letter"
            yield column.message(codes, f"{alike} are one number, and {problem} before each code.")
        elif len(kept) > 1 and codes and not kept.issubset(known):
            problem = "count as different codes. If they are one, spell them alike."
            yield column.message(codes, f"{alike} are one number, and {problem}")


def _second_spellings(
    column: Column, keys: list[str | None], known: Collection[str]
) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for key, count in zip(keys, column.counts().tolist(), strict=True):
        if key is not None and re.search(r"[^\W\d]", _SIGNS.get(key, key)):
            counts[key] += count
    words = {key: _words(_SIGNS.get(key, key)) for key, _ in counts.most_common()}
    for usual, other in combinations(words, 2):
        if (usual in known and other in known) or not _same_word(words[usual], words[other]):
            continue
        places = [at for at, key in enumerate(keys) if key == other]
        if counts[usual] >= _RARE * counts[other]:
            problem = f"this rare value counts as a category of its own. If it means '{usual}'"
        else:
            problem = f"'{other}' resembles '{usual}', yet they are two categories. If they are one"
        yield column.message(places, f"{problem}, correct it, or give both one code in 'choices'.")


def _words(key: str) -> list[str]:
    """A key's words, without markup, accents or punctuation. Signs stay, since ER+ is not ER-."""
    plain = re.sub(r"</?[a-z]+>", "", without_accents(unicodedata.normalize("NFKC", key)))
    return re.findall(r"\d[\d.,/:-]*\d|[^\W_]+|[+<>≤≥]|-(?!\w)|(?<!\w)-", plain)


def _same_word(first: list[str], second: list[str]) -> bool:
    """Whether two words differ only by punctuation, an abbreviation or one wrong letter.

    Differences that could make an opposite do not count.
    """
    if "".join(first) == "".join(second):
        return True
    if len(first) != len(second):
        return False
    differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    short, long = sorted(differing[0], key=len)
    if len(differing) > 1 or not (short + long).isalpha() or re.fullmatch("[ivx]+[abc]?", long):
        return False
    if max(long) >= "\u2e80":
        return False  # In East Asian scripts one character more makes another word.
    if len(first) == 1 and long.startswith(short) and len(long) > 2:
        return short not in ("no", "non") and not long.endswith(("less", "free"))
    # Opposites differ at the start: atypical, adduction, macrocytic.
    start = len(os.path.commonprefix([short, long]))  # noqa: RUF071
    left, right = short[start:], long[start:]
    swapped = left[:2] == right[1::-1] and left[2:] == right[2:]
    one_slip = left == right[1:] or swapped or (start > 1 and left[1:] == right[1:])
    return start > 0 and len(long) > 4 and one_slip
