"""Learns which optional request fields a server refuses, and leaves them out from then on."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import JsonValue

from formatmix.core.progress import log
from formatmix.models.cache.database import Cache
from formatmix.models.client.failures import FailedAttempt, Trouble
from formatmix.models.client.wire import (
    SERVICE_SWITCHES,
    THINKING_SWITCHES,
    can_do_without,
    refused_field,
    request_fields,
)
from formatmix.models.config import Options
from formatmix.models.protocol import Request


class OptionalFields:
    """The request fields of one model. `unwanted` names fields that are left out from the start."""

    def __init__(
        self,
        name: str,
        options: Options,
        identity: Mapping[str, JsonValue],
        cache: Cache,
        unwanted: Collection[str] = (),
    ) -> None:
        self._name, self._options, self.identity, self._cache = name, options, identity, cache
        self._refused = cache.refused_fields(identity).union(unwanted)
        self._takes_the_switches = False

    def of(self, request: Request, dropped: set[str]) -> dict[str, Any]:
        """The fields to send, without those that this request has already had to drop."""
        return request_fields(request, self._options, self._refused | dropped)

    def to_drop(self, fault: FailedAttempt, sent: Mapping[str, Any]) -> set[str]:
        """The fields to leave out of the next attempt. There are none if the failure has another cause."""
        if refused := refused_field(fault, sent):
            return {refused} if can_do_without(refused, fault, self._options) else set()
        if fault.trouble is not Trouble.REFUSED or fault.is_about_the_prompt or self._takes_the_switches:
            return set()
        # Some servers refuse a field that they do not know without naming it.
        return (sent.keys() & SERVICE_SWITCHES) - self._options.extra.keys()

    def answered(self, sent: Mapping[str, Any], dropped: set[str]) -> None:
        """Remember the dropped fields. Only a reply proves that they were the cause: an error may quote the prompt."""
        self._takes_the_switches |= not SERVICE_SWITCHES.isdisjoint(sent)
        for refused in sorted(dropped - self._refused):
            self._refused.add(refused)
            self._cache.note_refused(self.identity, refused)
            if refused in ("temperature", "top_p"):
                log.warning("%s refuses %s, so its server's default is used", self._name, refused)
            elif refused in THINKING_SWITCHES and self._refused >= THINKING_SWITCHES:
                log.warning("%s takes no switch for thinking: try reasoning_effort under extra", self._name)
