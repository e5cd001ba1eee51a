"""The models, and the files that the console is made of."""

import re

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER


def test_the_report_is_shown_styled_and_can_be_saved(console):
    page, model = console.page, console.api.get("/models/heart").json()
    console.open("/models")
    console.link("Report of heart").click()
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", level=1)).to_have_text("Coronary artery disease")
    # The style is allowed by its hash, which must follow the report's template.
    expect(report.locator("body")).not_to_have_css("max-width", "none")

    price = model["error_prices"][0]
    console.link(f"{price:,.0f} CAD").click()
    expect(console.link(f"{price:,.0f} CAD")).to_have_attribute("aria-current", "true")
    with page.expect_download() as download:
        console.button("Download").click()
    served = console.api.get("/models/heart/report", params={"error_price": price})
    assert download.value.path().read_bytes() == served.content


def test_the_browser_s_own_print_gives_the_whole_report(console):
    page = console.page
    console.open("/models/evaluated/report")
    headings = page.frame_locator("iframe").get_by_role("heading", level=2)
    expect(headings.last).to_be_visible()
    titles = headings.all_text_contents()
    page.emulate_media(media="print")
    expect(page.get_by_role("heading", level=2)).to_have_text(titles)
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 2


def test_monitoring_shows_the_service_s_figures(console):
    page = console.page
    console.open("/models/floored/monitoring")
    expect(page.get_by_role("main")).to_contain_text("no work-ups in this period")

    for wrong in (False, False, False, True):
        known = NEEDS_MARKER | {"pain": "sharp", "pregnant": "no", "size": 30, "density": 50}
        begun = console.post("/sessions", model="floored", observations=known | {"grade": 15})
        path = f"/sessions/{begun['id']}"
        ended = console.post(f"{path}/observe", observations={"marker": 7})
        assert ended["diagnosis"]["label"] == "ill"
        console.post(f"{path}/outcome", diagnosis="well" if wrong else "ill")
    console.link("7 days").click()
    tiles = page.locator(".tiles > div")
    expect(tiles.filter(has_text="Work-ups").locator("b")).to_have_text("4")
    expect(tiles.filter(has_text="Mean spend").locator("b")).to_have_text("9 EUR")
    expect(tiles.filter(has_text="Accuracy").locator("b")).to_have_text("75%")
    outcomes = console.panel("Outcomes").locator("tbody tr")
    expect(outcomes).to_have_text(["IllThe same3", "WellIll1"])


def test_a_safety_floor_is_stated_before_the_work_up(console):
    console.open()
    console.page.locator("[value=floored]").check()
    prices = console.page.get_by_role("group", name="Error price")
    expect(prices).to_contain_text("sensitivity at least 92.5%, with 95% confidence")
    console.page.locator("[value=clinic]").check()
    expect(prices).not_to_contain_text("Safety floor")


def test_held_out_figures_stand_beside_the_price_and_in_monitoring(console):
    [point] = console.api.get("/models/evaluated").json()["evaluation"]["points"]
    accuracy, sensitivity = (
        int(100 * point[k]["value"] + 0.5) for k in ("accuracy", "sensitivity")
    )
    console.open()
    console.page.locator("[value=evaluated]").check()
    prices = console.page.get_by_role("group", name="Error price")
    expect(prices).to_contain_text(f"{accuracy}% accurate{sensitivity}% sensitive")
    console.begin(model="evaluated")
    console.open("/models/evaluated/monitoring")
    expect(console.panel("Against the evaluation")).to_contain_text(f"Accuracy{accuracy}%")
    # Its charts must be drawn within the console's content policy, or the browser logs a fault.
    console.link("Report").click()
    expect(console.page.frame_locator("iframe").locator("figure svg").last).to_be_visible()


def test_a_method_with_no_pathway_says_so(console):
    console.begin(NEEDS_MARKER, model="no-pathway")
    expect(console.panel("Pathway")).to_contain_text("has no pathway to draw")
    assert console.api.get("/models/no-pathway/flowchart").status_code == 404


def test_a_wrong_address_leaves_no_patient_on_show(console):
    console.expected_failures = [404]
    main = console.page.get_by_role("main")
    console.begin(NEEDS_MARKER, patient_ref="the-one-before")
    console.open("/episodes/missing")
    expect(main).to_contain_text("There is no such session.")
    expect(main).not_to_contain_text("the-one-before")
    console.open("/nowhere")
    expect(main).to_contain_text("There is no such page")


def test_a_work_up_goes_on_without_its_flowchart(console):
    console.expected_failures = ["ERR_FAILED"]
    console.page.route("**/flowchart?*", lambda route: route.abort())
    console.begin(NEEDS_MARKER)
    expect(console.panel("Pathway")).to_contain_text("could not be loaded")
    expect(console.heading).to_have_text("Next test marker")


def test_the_routes_refuse_what_they_do_not_have(console):
    get = console.api.get
    assert "default-src 'none'" in get("/").headers["content-security-policy"]
    assert get("/console/main.js").headers["content-type"].startswith("text/javascript")
    assert get("/models/clinic/flowchart").headers["content-type"].startswith("image/svg+xml")
    for path, status, code in [
        ("/console/shell.py", 404, "not_found"),
        ("/models/none/report", 404, "model_not_found"),
        ("/models/clinic/report?error_price=7", 422, "unknown_error_price"),
        ("/models/clinic/flowchart?error_price=nan", 422, "unknown_error_price"),
    ]:
        response = get(path)
        assert (response.status_code, response.json()["code"]) == (status, code)
