"""Signs users in to the console, by OpenID Connect or by a SMART App Launch from a chart."""

from workup_service.sign_in.filing import NoteFiler
from workup_service.sign_in.hospital import (
    Freshness,
    directory_entry,
    hospital_provider,
    member_of_staff,
)
from workup_service.sign_in.launch import (
    launch_link,
    launched,
    listed_issuer,
    record_system_provider,
)
from workup_service.sign_in.offer import Acceptance, Offer, accepted_change, offer_of
from workup_service.sign_in.unsaved import key_for_unsaved_values
