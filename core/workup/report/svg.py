"""Builds SVG as an element tree, so that users' text cannot inject markup."""

import re
import unicodedata
from xml.etree.ElementTree import Element, SubElement, tostring

INK, MUTED, RULE, PAPER = "#1c2a33", "#566873", "#d5dde1", "#ffffff"
ACCENT, TINT, AMBER = "#14627a", "#eef5f7", "#9a5b13"
VIOLET, RED = "#5b4a9e", "#b3261e"  # a referral and a red flag, which must not look like diagnoses
FONT = "'Segoe UI', 'Helvetica Neue', Arial, 'Liberation Sans', sans-serif"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def canvas(width: float, height: float, label: str) -> Element:
    root = Element("svg", xmlns="http://www.w3.org/2000/svg")
    root.attrib |= _attributes({"width": round(width), "height": round(height)})
    root.attrib |= {"viewBox": f"0 0 {width:.0f} {height:.0f}", "role": "img", "aria-label": label}
    root.attrib |= {"font-family": FONT, "font-size": "12", "fill": INK}
    return root


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    """Add a child element. `font_size` becomes `font-size`, and `class_` becomes `class`."""
    child = SubElement(parent, tag, _attributes(attributes))
    child.text = text
    return child


def markup(root: Element) -> str:
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))


def text_width(text: str, size: float) -> float:
    """The text's width in DejaVu Sans, the widest font that a reader is likely to fall back on."""
    return size * sum(map(_character_width, text))


def clipped(text: str, width: float, size: float) -> str:
    if text_width(text, size) <= width:
        return text
    kept = text[: int(4 * width / size)]
    while kept and text_width(f"{kept}…", size) > width:
        kept = kept[:-1]
    return f"{kept.rstrip()}…"


def wrapped(text: str, width: float, size: float, most: int) -> list[str]:
    """Wrap the text into at most `most` lines that fit `width`."""
    lines: list[str] = []
    for word in re.findall(r"[^ \t\r\n]+", text):
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {word}", size) <= width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [clipped(line, width, size) for line in lines]


def _character_width(character: str) -> float:
    if character in "mMW%…@" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "w<>=+&#":
        return 0.84
    if character in " \u00a0iljI.,:;'’/":
        return 0.31
    if character in "tfr()-":
        return 0.39
    if character in "cszkvxy":
        return 0.56
    return 0.72 if character.isupper() else 0.63


def _attributes(values: dict[str, str | float]) -> dict[str, str]:
    return {
        name.rstrip("_").replace("_", "-"): value if isinstance(value, str) else f"{value:.6g}"
        for name, value in values.items()
    }
