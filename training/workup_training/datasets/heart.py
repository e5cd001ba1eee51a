"""Rebuilds the heart model's cohort from the UCI Heart Disease archive."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

import httpx

from workup.errors import CohortError
from workup.trust import trusted_authorities

HEART_URL = "https://archive.ics.uci.edu/static/public/45/heart+disease.zip"
HEART_CREDIT = (
    "UCI Heart Disease, licensed CC BY 4.0. Collected by Andras Janosi (Budapest), William "
    "Steinbrunn (Zurich), Matthias Pfisterer (Basel) and Robert Detrano (Long Beach and Cleveland)."
)
# The SHA-256 of each site's processed.<site>.data.
HASHES = {
    "cleveland": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
    "hungarian": "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
    "switzerland": "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
    "va": "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f",
}

_FINDINGS = (
    *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg"),
    *("thalach", "exang", "oldpeak", "slope", "ca", "thal"),
)
_ZERO_MEANS_UNMEASURED = ("trestbps", "chol")
# Chosen by hand, far above the archive's size, so that a wrong URL cannot fill the memory.
_MOST_BYTES = 20_000_000


def heart_csv(url: str, hashes: Mapping[str, str] = HASHES) -> str:
    """The four sites stacked, with `disease` 1 for any narrowed vessel."""
    archive = _download(url)
    lines = [",".join((*_FINDINGS, "site", "disease"))]
    for site, digest in hashes.items():
        lines += _rows(site, _verified(archive, f"processed.{site}.data", digest))
    return "\n".join(lines) + "\n"


def _download(url: str) -> bytes:
    content = bytearray()
    try:
        with httpx.stream(
            "GET", url, follow_redirects=True, timeout=30, verify=trusted_authorities()
        ) as response:
            if not response.is_success:
                raise CohortError(f"Cannot download {url}: it answered {response.status_code}.")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MOST_BYTES:
                    raise CohortError(f"{url} is far larger than the heart archive.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CohortError(
            f"Cannot download {url}: {error}. Check the connection, or give a mirror with --url."
        ) from error
    return bytes(content)


def _verified(archive: bytes, name: str, digest: str) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            members = {PurePosixPath(member).name: member for member in files.namelist()}
            if name not in members:
                raise CohortError(f"The download has no {name}, so it is not the heart archive.")
            with files.open(members[name]) as file:
                content = file.read(_MOST_BYTES)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise CohortError("The download is not a zip archive, or is damaged.") from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise CohortError(f"{name} does not have the expected SHA-256 hash. Nothing was written.")
    return content.decode("ascii")


def _rows(site: str, text: str) -> Iterator[str]:
    for line in text.split():
        *cells, vessels = line.split(",")
        findings = [_cell(name, cell) for name, cell in zip(_FINDINGS, cells, strict=True)]
        yield ",".join((*findings, site, str(int(float(vessels) > 0))))


def _cell(name: str, cell: str) -> str:
    if cell == "?" or (name in _ZERO_MEANS_UNMEASURED and float(cell) == 0):
        return ""
    return f"{float(cell):g}"
