"""The report, the flowchart and their charts, drawn from the aggregates stored in a model."""

from workup.report.caveats import cautions
from workup.report.flowchart import draw_flowchart
from workup.report.nodes import left_out_in_words, nodes_of, overall_fidelity
from workup.report.page import render_report
