"""HL7 v2: reading results, and acknowledging them."""

from workup_service.formats.hl7.ack import acknowledge, refusal, verdict_on
from workup_service.formats.hl7.reader import read_hl7
from workup_service.formats.hl7.segments import Segment, split_message
