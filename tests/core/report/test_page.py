import re
import shutil
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.safety_floor import QUICK, Setting, draw_task
from tests.support.cohorts import clinic_cohort, clinic_model, fit_model, plain_cohort
from tests.support.tools import skip_outside_ci
from workup.catalogue import catalogue_data, parse_catalogue
from workup.predictors import Graph
from workup.report import cautions, draw_flowchart, render_report
from workup.report.page import CARD
from workup.wording import percent
from workup_training.describe import describe
from workup_training.evaluation import validate_model
from workup_training.floor import Floor, fit_to_floor

MARKUP = '<script>document.title = "run"</script><img src="missing.png"> & \x07'


def text_of(page):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


def boxes_of(drawing):
    return {
        int(group.get("data-node")): (
            *map(float, re.findall(r"[\d.]+", group.get("transform"))),
            *(float(group[0].get(side)) for side in ("width", "height")),
        )
        for group in ElementTree.fromstring(drawing).iterfind(".//*[@data-node]")
    }


def with_markup(model):
    data = catalogue_data(model.catalogue)
    data |= {"title": MARKUP, "intended_use": MARKUP, "currency": MARKUP, "card": {MARKUP: MARKUP}}
    data["tests"] = [test | {"title": MARKUP} for test in data["tests"]]
    data["diagnoses"] = dict.fromkeys(data["diagnoses"], MARKUP)
    data["findings"]["age"]["title"] = MARKUP
    model = replace(model, catalogue=parse_catalogue(data), training={"warnings": [MARKUP]})
    return describe(model, replace(clinic_cohort(), catalogue=model.catalogue))


def test_the_page_shows_the_stored_figures_of_the_chosen_point(evaluated):
    text = text_of(render_report(evaluated, 3000))
    figures = evaluated.evaluation["points"][1]
    for name, key in (("Sensitivity", "sensitivity"), ("Negative predictive value", "npv")):
        assert f"{name} {percent(figures[key]['value'])} {100 * figures[key]['low']:.1f}–" in text
    for heading in ("Best fixed panel", "Calibration", "Net benefit", "Each site left out in turn"):
        assert heading in text
    for node in evaluated.points[1].summary["nodes"]:
        assert node["rule"] is None or " ".join(node["rule"]["lines"]) in text


def test_what_is_not_stated_or_measured_is_said_to_be_so(described):
    text = text_of(render_report(described))
    assert all(f"{item} Not stated" in text for item in CARD.values())
    assert "trained without an evaluation" in text
    assert "Sensitivity" not in text


def test_a_model_that_was_never_described_still_has_its_graph():
    model = clinic_model()
    assert len(boxes_of(draw_flowchart(model))) == len(model.point().policy.graph.sets)
    assert "The rule at each step" not in render_report(model)


def test_a_floor_is_reported_and_so_is_its_failure_elsewhere():
    task = draw_task(Setting(Floor(0.9), 600), 0)
    model = fit_to_floor(QUICK, task, Floor(0.9))
    vars(model)["version"] = "unsaved"  # the stand-in method cannot be packed
    text, proof = text_of(render_report(model)), model.floor["points"][0]["sensitivity"]
    assert "sensitivity of at least 90%" in text
    assert f"{proof['hits']} of {proof['of']}" in text
    assert "no pathway to draw" in text
    assert draw_flowchart(model) is None
    milder = replace(task.cohort, values=task.cohort.values - 1.5)
    found = cautions(model, model.default_error_price, validate_model(model, milder))
    assert any("below the safety floor of 90%" in caution for caution in found)
    assert any(caution.startswith("Sensitivity is lower on these") for caution in found)


def test_a_site_where_the_model_is_of_no_use_is_named_though_the_whole_looks_well(described):
    cohort = clinic_cohort(900, seed=11)
    odd = np.arange(900) < 60
    cohort = replace(
        cohort, labels=np.where(odd, 1, cohort.labels), sites=np.where(odd, "odd", "usual")
    )
    results = validate_model(described, cohort)
    found = [caution for caution in cautions(described, 3000, results) if "some sites" in caution]
    assert len(found) == 2
    assert re.search(r"commonest diagnosis: “odd” \([\d.]+% against 100.0%\)\.$", found[0])
    assert re.search(r"“odd” \(\d+ points too (low|high)\)", found[1])
    known = replace(described, reference=described.reference | {"sites": {"usual": 600}})
    assert "trained on patients from “usual”" in validate_model(known, cohort)["warnings"][0]
    assert results["warnings"] == []


def test_many_diagnoses_are_each_reported_even_if_one_is_absent():
    rng = np.random.default_rng(0)
    labels = np.arange(150) % 3
    cohort = plain_cohort(rng.normal(size=(150, 2)) + 3 * np.eye(3)[labels, :2], labels)
    model = describe(fit_model(cohort, [50]), cohort)
    for kept in (labels < 2, np.arange(150) == 0):
        text = text_of(render_report(model, validation=validate_model(model, cohort.take(kept))))
        assert "diagnosis = 2 0 –" in text
        assert "Net benefit is not shown" in text
        assert re.search(r"Too few patients were measured .*diagnosis = 2 \(0\)", text)


@pytest.mark.parametrize("seed", range(8))
def test_boxes_never_overlap_or_leave_the_drawing(described, seed):
    rng, sets, edges = np.random.default_rng(seed), [frozenset()], set()
    while len(sets) < 5 * seed + 1:
        parent = sets[rng.integers(len(sets))]
        if (test := int(rng.integers(7))) not in parent:
            edges.add((parent, test))
            sets = sorted({*sets, parent | {test}}, key=lambda tests: (len(tests), sorted(tests)))
    steps = sorted((sets.index(tests), test, sets.index(tests | {test})) for tests, test in edges)
    masks = np.array([[test in tests for test in range(7)] for tests in sets])
    graph = Graph(masks, *np.array(steps, int).reshape(-1, 3).T)
    point = replace(described.points[0], policy=SimpleNamespace(graph=graph), summary={})
    model = replace(described, points=(point,))
    drawing = draw_flowchart(model)
    boxes, root = boxes_of(drawing), ElementTree.fromstring(drawing)
    assert sorted(boxes) == list(range(len(sets)))
    assert drawing == draw_flowchart(model)
    for x, y, width, height in boxes.values():
        assert x + width <= float(root.get("width")) and y + height <= float(root.get("height"))
    for (x1, y1, width, _), (x2, y2, _, _) in combinations(boxes.values(), 2):
        assert y1 != y2 or abs(x1 - x2) > width


def test_in_a_browser_the_page_stands_alone_and_users_text_stays_text(evaluated, tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        skip_outside_ci("Chromium is not installed")
    model = with_markup(evaluated)
    assert boxes_of(draw_flowchart(model, rules=True))
    (tmp_path / "report.html").write_text(render_report(model, 3000), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--no-sandbox"])
        page, requests = browser.new_page(viewport={"width": 768, "height": 1024}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(requests) == 1
        assert page.locator("script, img, b:text('South')").count() == 0
        assert page.locator("h1").inner_text().startswith("<script>")
        assert page.evaluate("document.documentElement.scrollWidth") <= 768
        assert not page.evaluate(
            """[...document.querySelectorAll('.node text')].filter(text => {
                const box = text.getBBox();
                return box.x + box.width > text.parentNode.firstChild.getBBox().width;
            }).map(text => text.textContent)"""
        )
        # At its full width, as in print, no table may hide a column.
        page.set_viewport_size({"width": 1000, "height": 1000})
        page.set_content(render_report(evaluated, 3000))
        assert page.locator("table.details").count() >= 2
        assert not page.evaluate(
            """[...document.querySelectorAll('.scroll')].filter(
                table => table.scrollWidth > table.clientWidth
            ).map(table => table.innerText.slice(0, 80))"""
        )
        # On a phone the flowchart fits the screen until it is enlarged, and then scrolls.
        page.set_viewport_size({"width": 320, "height": 700})
        chart = page.locator(".flow svg").first
        fitted = chart.bounding_box()["width"]
        page.get_by_label("Enlarge the flowchart").first.check()
        assert chart.bounding_box()["width"] > 1.2 * fitted
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_the_page_says_when_validation_chose_the_navigator():
    model, cohort = clinic_model(), clinic_cohort()
    point = model.points[1]
    graph = point.policy.graph
    # With rules that never order, every test is the navigator's choice.
    policy = replace(
        point.policy, gains=0 * point.policy.gains, hands_over=np.ones(len(graph.sets), bool)
    )
    point = replace(point, policy=policy, summary={"navigator": True})
    model = describe(replace(model, points=(point,), default_error_price=3000), cohort)
    root = model.point().summary["nodes"][0]
    assert root["patients"] == len(cohort) and root["navigator"]["patients"] > 0
    text = text_of(render_report(model))
    assert "No small flowchart did as well in validation as the navigator" in text
    assert "let the navigator choose" in text.lower()


def test_counts_of_arrows_from_one_column_of_boxes_do_not_overlap():
    model = describe(clinic_model(), clinic_cohort())
    nodes = model.point().summary["nodes"]
    arrow = next(step for step in nodes[0]["next"] if step["node"] is not None)
    nodes[0]["next"] += [arrow | {"patients": 230}, arrow | {"patients": 66}]
    drawing = ElementTree.fromstring(draw_flowchart(model))
    counts = [(int(t.get("x")), t.get("y")) for t in drawing.iter() if t.get("paint-order")]
    gaps = [abs(a[0] - b[0]) for a, b in combinations(counts, 2) if a[1] == b[1]]
    assert len(gaps) >= 3 and min(gaps) > 20
