"""Reading and writing a protocol, and refusing a faulty one with its line."""

import pytest
import yaml

from tests.support.cohorts import CLINIC
from tests.support.protocols import PROTOCOL, read
from workup.catalogue import parse_catalogue
from workup.errors import ProtocolError
from workup.protocol import protocol_yaml


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("{refer: true}", "{go: bloods}", 18, "loop: bloods → imaging → bloods"),
        ("{refer: true}", "{go: imaging}", 18, "loop: imaging → imaging"),
        ("{refer: true}", "{refer: true}\n    if_missing: {go: bloods}", 19, "loop"),
        ("      - {refer: true}\n", "", 13, "'imaging' has no way out if no condition holds"),
        ("  imaging:", "  dead:\n    order: scan\n  imaging:", 13, "'dead' has no way out"),
        ("order: [scan]", "order: [marker]", 16, "before the test 'scan' is ordered"),
        ("[pain, enzyme]", "[pain]", 10, "the score 'risk' reads 'enzyme'"),
        ("[scan]", "[scam]", 14, "no test 'scam'. Did you mean 'scan'?"),
        ("[scan]", "[size]", 14, "It is a finding of the test 'scan'"),
        ("go: imaging", "go: imagine", 12, "Did you mean 'imaging'?"),
        ("4}], answer: ill", "4}], answer: il", 11, "no diagnosis 'il'"),
        ("value: sharp", "value: shrap", 3, "Did you mean 'sharp'?"),
        ('pain, op: "=="', 'pain, op: ">"', 3, "that finding is a category"),
        ("value: 25", "value: large", 16, "needs a number"),
        ("value: 25", "value: 25,5", 16, "holds a comma"),
        ("value: 100", "value: 1,000", 4, "holds a comma"),
        ("value: 4}", "value: high}", 11, "needs a number"),
        ("finding: age", "finding: Age", 5, "Did you mean 'age'?"),
        ('score: risk, op: "<="', 'score: rsk, op: "<="', 10, "Did you mean 'risk'?"),
        ("{go: imaging}", "{go: imaging, answer: ill}", 12, "exactly one of"),
        ("{go: imaging}", "{when: [], go: imaging}", 12, "at least one entry"),
        ("{refer: true}", "{refer: false}", 18, "exactly one of"),
        ("order: [scan]", "orders: [scan]", 14, "not a protocol field. Did you mean 'order'?"),
        ("points: 2", "points: two", 4, "plain number"),
        ("  imaging:", "  bloods:", 13, "appears twice"),
        ('op: ">", value: 100', "op: >, value: 100", 4, "quote text"),
    ],
)
def test_a_fault_is_refused_with_its_line(old, new, line, words):
    assert old in PROTOCOL
    with pytest.raises(ProtocolError, match=rf"line {line}\b") as refusal:
        read(PROTOCOL.replace(old, new))
    assert words in str(refusal.value)


@pytest.mark.parametrize("text", ["", "- a", "steps: {}", "scores: {}", "steps: [a]", "? [a]\n: b"])
def test_a_file_that_is_no_protocol_is_refused(text):
    with pytest.raises(ProtocolError):
        read(text)


def test_a_test_must_be_ordered_on_every_way_to_a_condition():
    text = """\
steps:
  first:
    then: [{when: {finding: age, op: ">", value: 50}, go: blood}, {go: last}]
  blood: {order: marker, then: {go: last}}
  last:
    then: [{when: {finding: marker, op: ">", value: 6}, answer: ill}, {answer: well}]
"""
    with pytest.raises(ProtocolError, match=r"line 6: .* before the test 'marker'"):
        read(text)
    assert len(read(text.replace("  first:\n", "  first:\n    order: marker\n")).steps) == 3


def test_what_no_patient_can_reach_is_left_out_with_a_warning():
    said = []
    edited = PROTOCOL.replace("[pain, enzyme]\n    then:", "[]\n    then:\n      - {answer: Well}")
    protocol = read(edited, warn=said.append)
    assert [message.split(":")[0] for message in said] == [
        f"protocol.yaml, line {line}" for line in (11, 14, 2)
    ]
    assert [branch.answer for step in protocol.steps.values() for branch in step.then] == ["well"]
    assert not protocol.can_refer


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    assert read(PROTOCOL.replace("\n", "\r\n").encode(encoding)) == read(PROTOCOL)


def test_what_is_written_reads_back_the_same_here_and_by_any_yaml_reader():
    text = PROTOCOL.replace("imaging", '"no: #1"').replace("points: 2", "points: 0.5")
    text = text.replace('pain, op: "==", value: sharp', "pregnant, op: in, value: [no, yes]")
    protocol = read(f"title: Å, b\n{text}".replace("[pain,", "[pregnant,"))
    written = protocol_yaml(protocol, parse_catalogue(CLINIC))
    assert read(written) == protocol
    assert yaml.safe_load(written)["scores"]["risk"][0]["when"][0]["value"] == ["no", "yes"]
    assert '{finding: size, op: "<", value: 22}' in written


def test_an_if_missing_that_can_never_apply_is_named():
    text = """steps:
  first: {order: [scan], then: [{answer: well}], if_missing: {go: second}}
  second: {then: [{refer: true}]}
"""
    warnings = []
    assert list(read(text, warn=warnings.append).steps) == ["first"]
    assert "line 2: 'if_missing' never applies" in warnings[0] and len(warnings) == 2
