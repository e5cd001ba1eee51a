"""Which of several results counts, and which of them are repeats."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.extracts import CATALOGUE, OTHER_VISIT, VISITS, at, cells, ndjson, observation
from tests.support.tables import workup, write_csv
from workup import CohortError, load_catalogue
from workup.catalogue import parse_catalogue
from workup.record import Observation, row_at
from workup_training.tables import read_cohort


@pytest.mark.parametrize(
    "flags, taken",
    [
        ("--take last", "120"),
        ("--take lowest", "<60"),
        ("--take highest", "400"),
        ("--take highest --until decided", "99"),
        ("--hours-before 1", "10"),
    ],
)
def test_the_result_is_chosen_within_the_window(run, flags, taken):
    assert cells(run(flags=flags)) == [taken, ""]


def declaring(**fields):
    glucose = CATALOGUE["findings"]["glucose"] | fields
    return CATALOGUE | {"findings": CATALOGUE["findings"] | {"glucose": glucose}}


def test_the_catalogue_s_take_binds(run):
    assert cells(run(catalogue=declaring(take="highest")))[0] == "400"
    refused = run(flags="--take last", catalogue=declaring(take="highest"))
    assert refused.code == 2 and "contradicts the catalogue" in refused.err


def test_a_result_beyond_its_age_limit_is_outside_the_window(run):
    result = run(
        [at("2026-02-27 08:00", "50"), at("2026-02-28 09:00")],
        "--hours-before 72 --json",
        catalogue=declaring(max_age_days=1),
    )
    assert cells(result)[0] == "90" and json.loads(result.out)["rows"]["outside the window"] == 1


def test_a_take_given_as_an_option_reaches_the_model(run):
    assert run(flags="--take highest").code == 0
    learnt = read_cohort("out.csv", load_catalogue("tests.json")).catalogue
    assert [learnt.finding(name).take for name in learnt.columns] == ["highest", "highest"]
    with pytest.raises(CohortError, match="built with --take highest"):
        read_cohort("out.csv", parse_catalogue(declaring(take="last")))


@pytest.mark.parametrize("take, taken", [("highest", "positive"), ("lowest", "negative")])
def test_a_category_is_ordered_by_its_choices_in_an_extract_and_a_session(run, take, taken):
    answers = ["positive", "negative"] * 2 if take == "lowest" else ["negative", "positive"] * 2
    answers.pop()
    rows = [["1", "culture", each, "", f"2026-03-01 1{n}:00"] for n, each in enumerate(answers)]
    assert cells(run([*rows, OTHER_VISIT], f"--take {take}"), "culture")[0] == taken
    learnt, now = read_cohort("out.csv", load_catalogue("tests.json")).catalogue, datetime.now(UTC)
    timeline = {str(n): Observation("culture", a, presumed_at=now) for n, a in enumerate(answers)}
    assert timeline[row_at(timeline, learnt, now, since=now).used["culture"]].value == taken


def test_merged_rows_are_ordered_by_choices_and_pass_over_missing_codes(run, tmp_path):
    rows = [["1", "999", "negative"], ["1", "90", "positive"]]
    write_csv(tmp_path / "forms.csv", [["visit", "glucose", "culture"], *rows])
    (tmp_path / "c.json").write_text(json.dumps(declaring(missing=[999])))
    flags = "--id visit --out o.csv --catalogue c.json --take highest"
    assert workup("cohort", "forms.csv", *flags.split()).code == 0
    assert pd.read_csv("o.csv").iloc[0].tolist()[-2:] == [90, "positive"]


def test_a_drafted_catalogue_states_the_take(run):
    draft = yaml.safe_load(run(flags="--label dx --take highest", catalogue=None).out)
    assert draft["findings"]["2345-7"]["take"] == "highest"


def test_merged_rows_follow_the_catalogue_s_take(run, tmp_path):
    write_csv(
        tmp_path / "forms.csv", [["visit", "glucose"], *(["1", n] for n in (90, "", 400, 120))]
    )
    (tmp_path / "c.json").write_text(json.dumps(declaring(take="highest")))
    for flags, taken in (("", 90), ("--take last", 120), ("--catalogue c.json", 400)):
        assert workup("cohort", "forms.csv", *f"--id visit --out o.csv {flags}".split()).code == 0
        assert pd.read_csv("o.csv").glucose.tolist() == [taken]


SERIAL = CATALOGUE | {
    "tests": [
        *CATALOGUE["tests"],
        {
            "name": "again",
            "columns": ["glucose_2"],
            "repeats": "glucose",
            "after": [60, 120],
            "cost": 1,
        },
    ]
}


def in_each_form(run, draws, flags=""):
    """The first glucose and its repeat, which must be the same from each kind of file."""
    flags += " --timezone UTC --within-hours 2"
    times = [(f"2026-03-01T{clock}:00Z", value) for clock, value in draws]
    other = "2026-03-02T09:00:00Z"
    resources = [
        observation(time, 0, 0, effectiveDateTime=time, valueQuantity={"value": n, "unit": "mg/dL"})
        for time, n in times
    ]
    resources.append(
        observation("z", 0, 5, effectiveDateTime=other, subject={"reference": "Patient/2"})
    )
    wide = [*(["1", time, n, ""] for time, n in times), ["2", other, "", "negative"]]
    results = [
        run([*(at(*each) for each in times), OTHER_VISIT], flags, catalogue=SERIAL),
        run(ndjson(*resources), flags, catalogue=SERIAL),
        run(
            wide,
            flags,
            header=["visit", "time", "Glucose", "culture"],
            columns="--time time",
            catalogue=SERIAL,
        ),
    ]
    [found] = {(cells(each)[0], cells(each, "glucose_2")[0]) for each in results}
    return found


@pytest.mark.parametrize(
    "draws, flags, filled",
    [
        ([("10:00", 3), ("08:30", 1), ("09:29", 2), ("10:10", 4)], "", ("1", "3")),
        ([("08:30", 1)], "", ("1", "")),
        ([("08:30", 1), ("10:31", 2)], "", ("1", "")),
        ([("09:30", 1), ("11:30", 2)], "", ("1", "2")),
        ([("09:30", 1), ("11:30", 2)], "--until decided", ("1", "")),
        ([("10:01", 1), ("11:30", 2)], "", ("", "")),
    ],
)
def test_one_result_fills_one_finding_by_its_time(run, draws, flags, filled):
    assert in_each_form(run, draws, flags) == filled


def test_the_table_says_how_long_each_patient_stayed(run):
    assert run(flags="--until decided", catalogue=SERIAL).code == 0
    cohort = read_cohort("out.csv", parse_catalogue(SERIAL))
    np.testing.assert_array_equal(cohort.minutes_available, [120, np.nan])


def test_one_table_of_draws_holds_the_visits_too(run, tmp_path):
    rows = [
        ["visit", "drawn", "culture", "glucose", "dx"],
        ["1", "2026-03-01 10:00", "positive", "80", "ill"],
        ["1", "2026-03-01 09:00", "positive", "70", "ill"],
        ["2", "2026-03-01 09:00", "negative", "", "well"],
    ]
    write_csv(tmp_path / "draws.csv", rows)
    (tmp_path / "c.json").write_text(json.dumps(SERIAL))
    command = ["cohort", "draws.csv", "--id", "visit", "--catalogue", "c.json", "--out", "o.csv"]
    assert "Give --time" in workup(*command).err
    assert workup(*command, "--time", "drawn").code == 0
    assert (tmp_path / "o.csv").read_text().splitlines() == [
        "visit,culture,dx,glucose,glucose_2",
        "1,positive,ill,70,80",
        "2,negative,well,,",
    ]


def test_real_serial_results_agree_with_pandas(shared, tmp_path):
    folder, names = shared / "data" / "tongji", ["ldh", "crp", "lymph_pct"]
    tests = [{"name": name, "columns": [name], "cost": 1} for name in names]
    tests += [
        {
            "name": f"{name} again",
            "columns": [f"{name}_repeat"],
            "repeats": name,
            "after": [2880, 10080],
            "cost": 1,
        }
        for name in names
    ]
    (tmp_path / "c.json").write_text(json.dumps({"label": "outcome", "tests": tests}))
    flags = "--id id --start admitted --within-hours 48 --code code --value value --time drawn"
    flags += f" --catalogue {tmp_path / 'c.json'} --out {tmp_path / 'o.csv'}"
    assert (
        workup("cohort", folder / "visits.csv", folder / "labs_long.csv", *flags.split()).code == 0
    )
    built = pd.read_csv(tmp_path / "o.csv", index_col="id")

    labs = pd.read_csv(folder / "labs_long.csv", parse_dates=["drawn"]).sort_values("drawn")
    hours = (labs.drawn - pd.to_datetime(labs.id.map(built.admitted))) / pd.Timedelta("1h")
    for name in names:
        own = labs.assign(hours=hours)[labs.code == name]
        first = own[own.hours.between(0, 48)].groupby("id").first()
        later = own[(own.hours - own.id.map(first.hours)).between(48, 168)].groupby("id").first()
        np.testing.assert_array_equal(built[name], first.value.reindex(built.index))
        np.testing.assert_array_equal(built[f"{name}_repeat"], later.value.reindex(built.index))


@pytest.mark.parametrize(
    "catalogue",
    [SERIAL, *(declaring(take=take) for take in ("first", "last", "lowest", "highest"))],
)
def test_any_results_in_any_order_give_the_row_of_the_core_s_record(run, catalogue):
    rng, parsed = np.random.default_rng(0), parse_catalogue(catalogue)
    start = datetime(2026, 3, 1, 8, tzinfo=UTC)
    rows, expected = [], []
    for visit in range(100):
        timeline = {}
        for minutes in rng.choice(np.arange(0, 361, 10), rng.integers(0, 6), replace=False):
            value, bound = int(rng.integers(1, 6)), rng.choice([None, None, "<", ">="])
            time, cell = start + timedelta(minutes=int(minutes)), f"{bound or ''}{value}"
            timeline[f"{minutes}|{cell}"] = Observation("glucose", value, bound, time)
            rows.append([visit, *at(time.isoformat(), cell)[1:]])
        used = row_at(timeline, parsed, start, since=start, take="first").used
        expected.append([used.get(name, "|").split("|")[1] for name in parsed.columns])
    rng.shuffle(rows)
    visits = [VISITS[0], *([visit, start.isoformat(), "", "ill"] for visit in range(100))]
    result = run(rows, visits=visits, catalogue=catalogue)
    assert [[row[name] for name in parsed.columns] for row in result.rows] == expected
