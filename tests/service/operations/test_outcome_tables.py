"""`workup outcomes` reads ids and diagnoses as a table of patients is read."""

from tests.support.service import running, start
from tests.support.tables import workup


def test_ids_and_diagnoses_are_read_as_programs_write_them(models, sqlite_url, tmp_path):
    def load(text):
        (tmp_path / "truth.csv").write_text(f"patient,final\n{text}")
        flags = f"--model clinic --id patient --diagnosis final --database {sqlite_url}"
        return workup("outcomes", tmp_path / "truth.csv", *flags.split())

    with running(models, sqlite_url) as client:
        sessions = [start(client, patient_ref=ref) for ref in ("1001", "100000", "NA", "7")]
        assert "rounded this id" in load("1.23457E+11,ill\n").err
        done = load("1001.0,ILL\n1e+05,well\nNA,ill\n7.0,pending\n")
        assert done.out == "Recorded: 2. Already recorded: 0. Rows with a blank: 2.\n"
        views = [client.get(f"/sessions/{each['id']}").json()["outcome"] for each in sessions]
    assert [view and view["diagnosis"] for view in views] == ["ill", "well", None, None]
