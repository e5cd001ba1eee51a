import json

import pytest

from tests.support.hospital import LOINC, SYSTOLIC, Chart, bundle, obx
from tests.support.service import command

CHART = Chart(None)
RESULTS = CHART.oru(obx(value="347"), obx("TC2^Cholestérol^99LAB"), obx(SYSTOLIC, "18", "cmHg"))
ORDER = CHART.message("ORM^O01", "ORC|NW|P1", "OBR|1|||1558-6^^LN")
OBSERVATIONS = [
    CHART.observation(),
    CHART.observation("2089-1", subject={"reference": "Patient/b"}),
]


@pytest.fixture
def check(heart_models, tmp_path, monkeypatch, capsys):
    def run(files, *options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return command(
            monkeypatch, capsys, "check-messages", heart_models / "heart", tmp_path, *options
        )

    return run


def rows(output, table):
    return [tuple(row.values()) for row in json.loads(output)[table]]


def test_it_counts_what_is_used_and_what_is_unmapped_and_shows_no_patient_data(check):
    files = {
        "a.hl7": RESULTS + RESULTS + ORDER,
        "more/b.ndjson": "\n".join(map(json.dumps, OBSERVATIONS)),
        "more/c.json": json.dumps(bundle(*OBSERVATIONS), indent=2),
        "no-authority.hl7": CHART.oru(obx(), pid="77"),
        "notes.txt": "Dear colleague",
        "cut.json": '{"resourceType": ',
        ".DS_Store": b"\x00\x01",
    }
    code, output, _ = check(files, "--json")
    assert rows(output, "used") == [("chol", f"{LOINC}|2093-3", "mg/dL", 4)]
    assert rows(output, "orders") == [("fbs", "ordered", 1)]
    unmapped = [("99LAB|TC2", "Cholestérol", "mg/dL", 2), (f"{LOINC}|2089-1", "", "mg/dL", 2)]
    assert (code, rows(output, "unmapped_codes")) == (0, unmapped)
    assert rows(output, "unmapped_units") == [("trestbps", "cmHg", 2)]
    assert "no_subject" in [row[1] for row in rows(output, "skipped")]
    assert [row[0] for row in rows(output, "unreadable")] == ["cut.json", "notes.txt"]
    _, table, _ = check({})
    assert "99LAB|TC2" in table and "347" not in table and CHART.number not in table


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\r", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\r", "\n").encode("utf-16"),
        lambda text: text.replace("\rMSH", "\r\x1c\r\x0bMSH").encode("cp1252"),
        lambda text: f"FHS|^~\\&\rBHS|^~\\&\r{text}BTS|2\rFTS|1\r".encode(),
    ],
    ids=["BOM", "UTF-16", "a capture of MLLP", "a batch"],
)
def test_a_file_of_many_messages_as_people_save_it(check, saved):
    clean = check({"a.hl7": RESULTS + ORDER}, "--json")
    assert check({"a.hl7": saved(RESULTS + ORDER)}, "--json") == clean


def test_an_empty_folder_is_a_mistake(check):
    code, _, error = check({})
    assert code == 2 and "holds no files" in error
