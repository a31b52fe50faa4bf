"""The audit page's server. It answers on loopback only, and only to its own page."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError
from pydantic_core import to_json

from formatmix.auditing.labels import CheckerName, Label, LabelLog
from formatmix.auditing.sample import Case, Sample
from formatmix.auditing.summary import summarise
from formatmix.core.errors import InputError, describe
from formatmix.core.hashing import digest
from formatmix.core.progress import log
from formatmix.core.records import Record

MAX_BODY = 16_384
_LAST_PORT = ".port"
_ASSETS = {
    "/": ("auditing/assets/page.html", "text/html"),
    "/page.js": ("auditing/assets/page.js", "text/javascript"),
    "/page.css": ("auditing/assets/page.css", "text/css"),
    "/base.css": ("reporting/assets/base.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SHOWN_OF_A_LABEL = {"verdict", "note"}
_OUTDATED = (
    "the run or corpus that this page checks was written again, so what it shows may be gone."
    " Stop `formatmix audit` and start it again; the labels of unchanged replies are kept"
)

JsonObject = dict[str, object]


class _Checker(Record):
    checker: CheckerName


class _CheckerChange(_Checker):
    to: CheckerName | None
    """The new name, or None to remove the checker."""


def _blind(case: Case) -> JsonObject:
    """What a checker sees: nothing of the grade, nor of who wrote the variant."""
    return {
        "item": case.item.model_dump(include={"question", "options", "answer", "source", "subject", "lang"}),
        "variant": case.variant.model_dump(include={"id", "format", "prompt", "options", "answer", "aliases"}),
        "reply": case.response.response if case.response else None,
    }


class AuditDesk:
    """What the page can ask of one audit."""

    def __init__(
        self, title: str, folder: Path, sample: Sample, labels: LabelLog, is_outdated: Callable[[], bool]
    ) -> None:
        self.folder = folder
        self.is_outdated = is_outdated
        """Whether the corpus or the run has been written again since the sample was drawn."""
        self._title, self._sample, self._labels = title, sample, labels
        self._audit = digest(str(folder.resolve()))[:16]
        self.edition = digest(self._audit, sample.inputs.as_json(), list(sample.cases))[:16]
        """Tells this audit, as it now is, from any other that a tab may still show."""

    def sample(self) -> JsonObject:
        cases = [_blind(case) for case in self._sample.cases.values()]
        return {"title": self._title, "audit": self._audit, "edition": self.edition, "cases": cases}

    def checkers(self) -> JsonObject:
        labels = self._labels.applying_to(self._sample.cases)
        return {name: sum(bool(label.verdict) for label in own.values()) for name, own in sorted(labels.items())}

    def progress(self, checker: str) -> JsonObject:
        """A checker's own labels. The figures would hint at other verdicts, so they wait until the checker is done."""
        cases, checker = self._sample.cases, self._labels.current_name(checker)
        labels = self._labels.applying_to(cases)
        own = labels.get(checker, {})
        shown = {id: label.model_dump(include=_SHOWN_OF_A_LABEL) for id, label in own.items()}
        progress: JsonObject = {"checker": checker, "labels": shown, "results": None}
        if sum(bool(label.verdict) for label in own.values()) < len(cases):
            return progress
        self._labels.end_blindness(checker, cases)
        summary = summarise(self._sample, labels, self._labels.count_set_aside(cases))
        listings = {
            heading: {id: summary.paragraph(id) for id in ids} for heading, ids in summary.listed_variants().items()
        }
        return progress | {"results": summary.sentences(), "listings": listings}

    def start(self, body: bytes) -> JsonObject:
        """Someone has typed a name, and so means that name even if a checker gave it up."""
        self._labels.free_name(_Checker.model_validate_json(body).checker)
        return {}

    def save(self, body: bytes) -> JsonObject:
        change = Label.model_validate_json(body)
        case = self._sample.cases.get(change.variant_id)
        if case is None:
            raise InputError("that variant is not in the sample")
        if change.verdict in (("good",) if case.response else ("correct", "incorrect")):
            raise InputError(f"this audit has no verdict {change.verdict!r}")
        if change.verdict is None and "note" not in change.model_fields_set:
            raise InputError("a label needs a verdict or a note")
        return self._labels.save(change, case).model_dump(include={"checker", *_SHOWN_OF_A_LABEL})

    def change_checker(self, body: bytes) -> JsonObject:
        change = _CheckerChange.model_validate_json(body)
        if change.to is None:
            self._labels.remove(change.checker)
        else:
            self._labels.rename(change.checker, change.to)
        return {}


class AuditServer(ThreadingHTTPServer):
    def __init__(self, desk: AuditDesk, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port} ({error}): choose another --port") from None
        self.desk = desk
        self.hosts = {f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")}
        self.url = f"http://127.0.0.1:{self.server_port}/"


def listen(desk: AuditDesk, port: int) -> AuditServer:
    """Port 0 takes the port on which the audit was last served, so that its open tabs revive, or else a free one."""
    memo = desk.folder / _LAST_PORT
    last = memo.read_text() if memo.exists() else ""
    try:
        server = AuditServer(desk, port or (int(last) if last.isdecimal() else 0))
    except InputError:
        if port:
            raise
        log.warning("port %s is taken, so a tab that is still open needs the new address", last)
        server = AuditServer(desk, 0)
    memo.write_text(str(server.server_port))
    return server


class _Handler(BaseHTTPRequestHandler):
    server: AuditServer
    timeout = 10

    def do_GET(self) -> None:
        if self._refused():
            return
        url, desk = urlsplit(self.path), self.server.desk
        checker = parse_qs(url.query).get("checker", [""])[0]
        routes: dict[str, Callable[[], JsonObject]] = {
            "/sample": desk.sample,
            "/checkers": desk.checkers,
            "/labels": lambda: desk.progress(checker),
        }
        if url.path in _ASSETS:
            name, kind = _ASSETS[url.path]
            self._send(HTTPStatus.OK, kind, files("formatmix").joinpath(name).read_bytes())
        elif url.path in routes:
            try:
                self._reply(routes[url.path]())
            except (InputError, OSError) as error:
                self._fail(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        else:
            self._fail(HTTPStatus.NOT_FOUND, "no such page")

    def do_POST(self) -> None:
        if self._refused():
            return
        desk = self.server.desk
        routes = {"/labels": desk.save, "/checkers": desk.change_checker, "/start": desk.start}
        length = self.headers.get("Content-Length", "")
        if self.path not in routes:
            self._fail(HTTPStatus.NOT_FOUND, "no such page")
        elif self.headers.get_content_type() != "application/json":
            self._fail(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "a label is sent as application/json")
        elif not length.isdecimal():
            self._fail(HTTPStatus.LENGTH_REQUIRED, "a label needs a Content-Length")
        elif float(length) > MAX_BODY:
            self._fail(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a label is at most {MAX_BODY} bytes")
        else:
            self._change(routes[self.path], self.rfile.read(int(length)))

    def _change(self, action: Callable[[bytes], JsonObject], body: bytes) -> None:
        try:
            answer = action(body)
        except ValidationError as error:
            self._fail(HTTPStatus.BAD_REQUEST, describe(error))
        except InputError as error:
            self._fail(HTTPStatus.BAD_REQUEST, str(error))
        except OSError as error:
            self._fail(HTTPStatus.INSUFFICIENT_STORAGE, error.strerror or str(error))
        else:
            self._reply(answer)

    def _refused(self) -> bool:
        """Another Host is a name that was pointed at loopback; another Origin is another site's script."""
        host = self.headers.get("Host", "").lower()
        if host not in self.server.hosts or self.headers.get("Origin") not in (None, f"http://{host}"):
            self._fail(HTTPStatus.FORBIDDEN, f"this page answers only as {self.server.url}")
        elif self.headers.get("Audit-Edition") not in (None, "", self.server.desk.edition):
            self._fail(HTTPStatus.CONFLICT, "this address now serves another audit or another sample")
        elif urlsplit(self.path).path == "/labels" and self.server.desk.is_outdated():
            self._fail(HTTPStatus.GONE, _OUTDATED)
        else:
            return False
        return True

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self._reply({"error": message}, status)

    def _reply(self, value: JsonObject, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(status, "application/json", to_json(value))

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body)), **_HEADERS}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the terminal for the address and the results."""
