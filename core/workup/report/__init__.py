"""The report, the flowchart and their charts, drawn from the aggregates stored in a model."""

from workup.report.adjustment import ASSUMPTION, adjustment_in_words
from workup.report.business_case import business_case, practice_notes
from workup.report.caveats import cautions, pathway_warnings, protocol_disagreement, winning_rival
from workup.report.flowchart import draw_flowchart
from workup.report.nodes import (
    edge_title,
    ends_in_words,
    left_out_in_words,
    nodes_of,
    overall_fidelity,
)
from workup.report.page import render_report
from workup.report.protocol_chart import protocol_lines
from workup.report.sentences import (
    match_in_words,
    navigator_in_words,
    other_outcomes_in_words,
    practice_name,
    practices_at,
    referral_in_words,
    rival_name,
    rule_in_catalogue,
    too_late_in_words,
    waiting_in_words,
)
