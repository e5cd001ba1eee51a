import hl7
import hl7apy
import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.core import Message
from hl7apy.parser import parse_message, parse_segments
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hospital import (
    FASTING_GLUCOSE,
    SYSTOLIC,
    Chart,
    obx,
    reasons,
    segments,
    verdict,
)
from tests.support.service import key_headers, running


def test_the_ack_swaps_the_parties_and_echoes_the_message_id(chart):
    message = chart.oru(obx())
    ack = hl7.parse(chart.hl7(message).text)
    assert [ack[f"MSH.{field}"] for field in (3, 4, 5, 6, 9)] == [
        "WORKUP",
        "HEART",
        "LAB",
        "GENERAL",
        "ACK",
    ]
    assert (ack["MSA.1"], ack["MSA.2"]) == ("AA", hl7.parse(message)["MSH.10"])
    assert chart.found == {"chol": 233}


def test_enhanced_mode_gets_a_commit_ack(chart):
    assert verdict(chart.hl7(chart.oru(obx()).replace("|2.5.1", "|2.5.1|||AL|NE"))) == "CA"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\r", "\n").encode(),
        lambda text: text.replace("\r", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\r", " \n\n").encode("utf-16"),
        lambda text: f"\x0b{text}\x1c\r".encode("cp1252"),
        lambda text: text.translate(str.maketrans("|^~&", "#*!$")).encode(),
    ],
    ids=["LF", "CRLF and BOM", "UTF-16 and blank lines", "framed, in cp1252", "other delimiters"],
)
def test_reads_like_the_clean_message(chart, saved):
    pid = f"{chart.number}^^^GENERAL||MÜLLER^ANNA|||F"
    message = chart.oru(obx(), obx(FASTING_GLUCOSE, "^182", "mg/dl", kind="SN"), pid=pid)
    assert "AA" in chart.hl7(saved(message)).text
    assert chart.found == {"sex": "female", "chol": 233, "fbs": "yes"}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (obx("TC^Cholesterol^L^2093-3^Cholesterol^LN"), {"chol": 233}),
        (obx(value="6.2", unit="mmol/L^millimole per litre^UCUM"), {"chol": 239.754}),
        (obx(value=">^400", kind="SN"), {"chol": {"value": 400, "comparator": ">"}}),
        (obx(value=">400", kind="ST"), {"chol": {"value": 400, "comparator": ">"}}),
        (obx(value="6.2", unit="MM^Millimolar^L^mmol/L^^UCUM"), {"chol": 239.754}),
        (obx(status="V"), {"chol": 233}),
        (obx(value="=^233", kind="SN"), {"chol": 233}),
        (obx(FASTING_GLUCOSE, "6.66", "mmol/L"), {"fbs": "no"}),
        (obx(FASTING_GLUCOSE, "6.67", "mmol/L"), {"fbs": "yes"}),
        (obx("1554-5^GLUCOSE^POST 12H CFST:MCNC:PT:SER/PLAS:QN", "182"), {"fbs": "yes"}),
        (obx("8601-7", "ST\\X2D\\T abnormality", "", kind="ST"), {"restecg": "ST-T abnormality"}),
        (obx("exang^^urn:workup:heart", "Y^^HL70136", "", kind="CWE"), {"exang": "yes"}),
        (obx("cp^^urn:workup:heart", "4", ""), {"cp": "asymptomatic"}),
    ],
)
def test_values(chart, result, expected):
    assert verdict(chart.hl7(chart.oru(result))) == "AA"
    assert chart.found == expected


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (obx("2089-1"), "unknown_code"),
        (obx("2345-7"), "unknown_code"),
        (obx("8867-4", "72", "/min"), "unknown_code"),
        (obx("2093-3^Local test^L"), "unknown_code"),
        (obx("2093-3^No system"), "unknown_code"),
        (obx(value="^200^-^240", kind="SN"), "unsupported_value"),
        (obx(value="<>^233", kind="SN"), "unsupported_value"),
        (obx(value="233~250"), "unsupported_value"),
        (obx(value="233^5"), "unsupported_value"),
        (obx(value="1,233"), "wrong_type"),
        (obx(value="233 mmol/L"), "unknown_unit"),
        (obx(value=""), "no_value"),
        (obx(unit=""), "missing_unit"),
        (obx(status=""), "unknown_status"),
        (obx(at="01.03.2024"), "invalid_time"),
        (obx(value="0", status="X"), "not_obtained"),
        (obx(FASTING_GLUCOSE, ">^100", kind="SN"), "unsettled_bound"),
        (obx(FASTING_GLUCOSE, "1", ""), "missing_unit"),
        (obx("cp^^urn:workup:heart", "1^^99OTHER", "", kind="CWE"), "unknown_category"),
    ],
)
def test_one_unusable_value_is_skipped_and_the_rest_count(chart, result, reason):
    reply = chart.hl7(chart.oru(result, obx(SYSTOLIC, "135", "mmHg")))
    assert (verdict(reply), reasons(reply), chart.found) == ("AA", [reason], {"trestbps": 135})
    assert ["ERR", "", "OBX^1"] in [fields[:3] for fields in segments(reply)]


def test_a_message_whose_only_result_cannot_be_read_is_an_error(chart):
    assert verdict(chart.hl7(chart.oru(obx(unit="furlongs")))) == "AE"
    assert verdict(chart.hl7(chart.oru(obx("2089-1")))) == "AA"


def test_a_series_in_one_order_gives_its_latest(chart):
    late, early = obx(value="250", at="202403011400-0500"), obx(at="202403020100+0900")
    chart.hl7(chart.oru(late, early))
    assert chart.found == {"chol": 250}


def test_an_order_with_no_results_is_pending_until_it_is_cancelled(chart):
    for status, pending in (("I", ["chol"]), ("X", [])):
        chart.hl7(chart.oru(f"OBR|2||B2|57698-3^Lipid panel^LN{'|' * 21}{status}"))
        assert chart.state["pending"] == pending


def test_a_sites_own_codes_and_units(site_chart):
    today = site_chart.state["created_at"][:10].replace("-", "")
    results = (
        obx("TC^^99LAB", "0.233", "g/dL"),
        obx("cp^^urn:workup:heart", "1^^99LAB", "", kind="CE"),
    )
    site_chart.hl7(site_chart.oru(*results, at=today))
    assert site_chart.found == {"chol": 233, "cp": "asymptomatic"}


@pytest.mark.parametrize(
    "pid",
    [
        "{number}^^^ELSEWHERE",
        "{number}",
        "other^^^GENERAL",
        "{ref}^^^GENERAL",
        "{number}^^^X~other^^^GENERAL",
    ],
)
def test_pid_3_must_match_on_value_and_authority(chart, pid):
    message = chart.oru(obx(), pid=pid.format(number=chart.number, ref=chart.ref))
    assert verdict(chart.hl7(message)) == "AE"
    chart.hl7(message, "/hl7")
    assert chart.found == {}


@pytest.mark.parametrize("system", ["GENERAL", "1.2.3", "urn:oid:1.2.3"])
def test_any_repetition_and_any_name_of_the_authority_may_match(hospital, system):
    chart = Chart(hospital)
    chart.open(identifiers=[{"system": system, "value": f"{chart.number}&1"}])
    chart.hl7(chart.oru(obx(), pid=f"9^^^SSA~{chart.number}\\T\\1^^^GENERAL&1.2.3&ISO^MR"), "/hl7")
    assert chart.found == {"chol": 233}


def test_a_session_with_no_identifiers_refuses(hospital):
    chart = Chart(hospital).open(patient_ref=None, identifiers=[])
    reply = chart.hl7(chart.oru(obx()))
    assert (verdict(reply), reasons(reply), chart.found) == ("AE", ["no_patient"], {})


def test_each_result_belongs_to_the_pid_above_it(hospital):
    one, two = Chart(hospital).open(), Chart(hospital).open()
    second = two.oru(obx(value="300")).split("\r", 1)[1]
    assert verdict(one.hl7(one.oru(obx()) + second, "/hl7")) == "AA"
    assert (one.found, two.found) == ({"chol": 233}, {"chol": 300})


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("ORU^R01", "SIU^S12", "AR"),
        ("ORU^R01", "ADT^A01", "AR"),
        ("|P|2.5.1", "|T|2.5.1", "AR"),
        ("|P|2.5.1", "|P|3.0", "AR"),
        ("PID|", "ZID|", "AE"),
        ("|233|", "|23\n3|", "AE"),
        ("OBR|", "MSH|^~\\&|LAB\rOBR|", "AE"),
    ],
    ids=["type", "event", "training", "version", "no PID", "wrapped line", "two messages"],
)
def test_refused_messages_change_nothing_and_only_the_header_earns_a_reject(chart, old, new, code):
    before, message = chart.state, chart.oru(obx()).replace(old, new)
    assert verdict(chart.hl7(message)) == code
    enhanced = message.replace("\r", "|||AL\r", 1)
    assert (verdict(chart.hl7(enhanced)), chart.state) == ("C" + code[1], before)


@pytest.mark.parametrize("body", ["", "MSH", '{"chol": 233}', "MSH|^^^^|A"])
def test_what_is_not_hl7_gets_a_problem(chart, body):
    reply = chart.hl7(body)
    assert (reply.status_code, reply.json()["code"]) == (422, "invalid_message")


def test_routing_reaches_the_tenants_unclosed_sessions_only(heart_models, database_url):
    with running(heart_models, database_url) as client:
        ours, theirs = key_headers(client), key_headers(client, tenant="elsewhere")
        chart = Chart(client)
        client.headers.update(theirs)
        foreign = chart.open().url
        client.headers.update(ours)
        first, second, closed = (chart.open().url for _ in range(3))
        client.post(f"{closed}/cancel", json={"reason": "Opened twice."})
        message = chart.oru(obx())
        assert verdict(chart.hl7(message, "/hl7")) == "AA"
        assert chart.hl7(message, f"{closed}/hl7").status_code == 409
        assert chart.hl7(message, f"{foreign}/hl7").status_code == 404
        found = [client.get(url).json()["observations"] for url in (first, second, closed)]
        assert found == [{"chol": 233}, {"chol": 233}, {}]
        assert client.get(foreign, headers=theirs).json()["observations"] == {}
        chart.hl7(chart.oru(obx(value="250", status="C")), "/hl7")
    with running(heart_models, database_url) as restarted:
        restarted.post("/hl7", content=message, headers=ours)
        assert restarted.get(first, headers=ours).json()["observations"] == {"chol": 250}


def test_a_patient_with_no_session_does_not_block_the_engines_queue(hospital):
    chart = Chart(hospital)
    _, status, _, text = segments(chart.hl7(chart.oru(obx()), "/hl7"))[1]
    assert (status, "nothing was used" in text) == ("AA", True)


@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 260), st.sampled_from([*"|^~\\&\r\x00é ", "", "\\.br9999999999\\"])
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_message_gets_an_answer(hospital, edits):
    chart = Chart(hospital).open()
    signs = list(
        chart.oru(obx(at="202403011400-0500"), pid=f"{chart.number}^^^GENERAL||||19600101|F")
    )
    for place, sign in edits:
        signs[place % len(signs)] = sign
    reply = chart.hl7("".join(signs))
    assert reply.status_code == 422 or reply.text.startswith("MSH")


def test_limits_on_size_are_stated(chart):
    reply = chart.hl7(chart.oru(*["NTE|1"] * 5000))
    assert (reply.status_code, "5000 segments" in reply.json()["detail"]) == (422, True)
    series = (obx(at=f"{year}0101") for year in range(2000, 1799, -1))
    assert "too_many" in reasons(chart.hl7(chart.oru(*series)))


def test_the_ack_of_one_session_carries_the_etag_for_the_next_change(chart):
    tag = chart.hl7(chart.oru(obx())).headers["ETag"]
    assert tag == f'"{chart.state["revision"]}"'
    correction = chart.oru(obx(value="240", status="C"))
    assert verdict(chart.hl7(correction, headers={"If-Match": tag})) == "AA"
    assert chart.found == {"chol": 240}


@pytest.mark.parametrize(("header", "msh_18"), [("", "8859/2"), ("; charset=latin2", "8859/1")])
def test_a_declared_encoding_wins(hospital, header, msh_18):
    chart = Chart(hospital)
    chart.open(identifiers=[{"system": "ŁÓDŹ", "value": chart.number}])
    message = chart.oru(obx(), pid=f"{chart.number}^^^ŁÓDŹ").replace(
        "2.5.1", f"2.5.1||||||{msh_18}"
    )
    chart.hl7(message.encode("latin2"), headers={"Content-Type": f"text/plain{header}"})
    assert chart.found == {"chol": 233}


def strictly_parsed(text, version):
    strict = VALIDATION_LEVEL.STRICT
    if version > "2.3":
        return parse_message(text, validation_level=strict)
    # hl7apy finds the structure in MSH-9's third component, which these versions do not have.
    ack = Message("ACK", version=version, validation_level=strict)
    ack.children = parse_segments(text, version, validation_level=strict)
    return ack


@pytest.mark.parametrize("version", sorted(hl7apy.SUPPORTED_LIBRARIES))
def test_every_ack_is_valid_in_the_senders_version(chart, version):
    good = chart.oru(obx(), obx("2085-9"), obx("2089-1")).replace("2.5.1", version)
    expected = {
        good: "AA",
        good.replace("|233|", "|250|").replace("|A1|", "|B|").split("\rOBX|1|NM|2085")[0]: "AA",
        good.replace("mg/dL", "furlongs"): "AE",
        good.replace(chart.number, "another"): "AE",
        good.replace(good.split("|")[9], ""): "AE",
        good.replace("ORU^R01", "SIU^S12"): "AR",
        good.replace("|P|", "|T|").replace("|233|", "|260|").replace("|A1|", "|C|"): "AR",
    }
    for message, code in expected.items():
        reply = chart.hl7(message)
        assert strictly_parsed(reply.text, version).validate()
        assert (segments(reply)[0][11], verdict(reply)) == (version, code)
        assert code == "AA" or "\rERR|" in reply.text


def test_an_empty_value_type_is_read_as_text_or_is_named(chart):
    reply = chart.hl7(chart.oru(obx(value=">^210", kind=""), obx(SYSTOLIC, "x", kind="RP")))
    assert [fields[8].count("OBX-2") for fields in segments(reply) if fields[2][:3] == "OBX"] == [
        1,
        1,
    ]
    chart.hl7(chart.oru(obx(value="210", kind="")))
    assert chart.found == {"chol": 210}


@pytest.mark.parametrize(
    ("event", "body"),
    [
        ("R21", "ORC|RE||A\rOBR|1|||X^^L\r{chol}\rORC|RE||B\rOBR|2|||18752-6^^LN\r{pressure}"),
        (
            "R22",
            "SPM|1\rOBR|1|||18752-6^^LN\rORC|SC||B\r{pressure}\rSPM|2\rOBR|2|||X^^L\rORC|SC||A\r{chol}",
        ),
        (
            "R24",
            "OBR|1|||X^^L\rORC|SC||A\rSPM|1\r{chol}\rOBR|2|||18752-6^^LN\rORC|SC||B\r{pressure}",
        ),
    ],
)
def test_laboratory_results_keep_to_their_own_orders(chart, event, body):
    def send(status):
        lines = body.format(chol=obx(status=status), pressure=obx(SYSTOLIC, "190", "mmHg"))
        return chart.hl7(chart.message(f"OUL^{event}", lines))

    assert (reasons(send("F")), chart.found) == (["other_context"], {"chol": 233})
    chart.hl7(chart.message("ORM^O01", "ORC|OC||B"))
    assert chart.found == {"chol": 233}
    chart.hl7(chart.message("ORM^O01", "ORC|OC||A"))
    assert chart.found == {}


@pytest.mark.parametrize(
    ("kind", "order"),
    [
        ("ORU^R01", "OBR|1|||X^^L\r{result}\r{specimen}"),
        ("OUL^R22", "{specimen}\rOBR|1|||X^^L\r{result}"),
        ("OUL^R24", "OBR|1|||X^^L\r{specimen}\r{result}"),
    ],
)
def test_a_control_specimen_is_not_the_patients(chart, kind, order):
    orders = (
        order.format(result=result, specimen=f"SPM|1{'|' * 10}{role}^^HL70369")
        for result, role in ((obx(), "Q"), (obx(SYSTOLIC, "190", "mmHg"), "P"))
    )
    reply = chart.hl7(chart.message(kind, "\r".join(orders)))
    assert (reasons(reply), chart.found) == (["other_context"], {"trestbps": 190})


def test_the_ack_is_plain_text_for_a_client_that_asks(chart):
    replies = (
        chart.hl7(chart.oru(obx()), headers={"Accept": kind}) for kind in ("*/*", "text/plain")
    )
    kinds = [reply.headers["content-type"].partition(";")[0] for reply in replies]
    assert kinds == ["x-application/hl7-v2+er7", "text/plain"]


@pytest.mark.parametrize("escape", ["\\XDC\\", "\\XC39C\\"], ids=["cp1252", "UTF-8"])
def test_a_hexadecimal_escape_of_an_accented_letter(hospital, escape):
    chart = Chart(hospital)
    chart.open(identifiers=[{"system": "ZÜRICH", "value": chart.number}])
    chart.hl7(chart.oru(obx(), pid=f"{chart.number}^^^Z{escape}RICH"))
    assert chart.found == {"chol": 233}
