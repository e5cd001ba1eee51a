"""HL7 v2: reading results, orders and merges, and acknowledging them."""

from workup_service.formats.hl7.ack import Verdict, acknowledge, refusal, verdict_on
from workup_service.formats.hl7.reader import read_hl7
from workup_service.formats.hl7.segments import Segment, escaped, split_message
