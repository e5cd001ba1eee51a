from tests.support.service import running


def test_the_report_of_a_withdrawn_version_says_so_and_why(described, described_models, tmp_path):
    with running(described_models, f"sqlite:///{tmp_path / 'workup.db'}") as http:
        assert "was withdrawn" not in http.get("/models/clinic/report").text
        withdrawal = {"version": described.version, "reason": "Missed <b>two</b> cases."}
        http.post("/models/clinic/withdraw", json=withdrawal).raise_for_status()
        page = http.get("/models/clinic/report").text
    assert page.index("This model was withdrawn") < page.index("<h1>")
    assert "Missed &lt;b&gt;two&lt;/b&gt; cases." in page
