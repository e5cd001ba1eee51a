"""Reads HL7 v2 results, orders and merges."""

from workup.messages.hl7.reader import VERSIONS, read_hl7
from workup.messages.hl7.segments import Segment, escaped, split_message
