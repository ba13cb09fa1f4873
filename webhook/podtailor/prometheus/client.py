"""Instant queries to Prometheus, or to anything that serves its HTTP API."""

import ssl
import time
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import orjson
import urllib3
from urllib3 import exceptions

from podtailor.kube.names import quote
from podtailor.policy.problems import InputError

Row = tuple[dict[str, str], float]  # a series' labels, and its value

CONNECTIONS = 4
MAX_ANSWER_BYTES = 256 * 2**20
# Left alone, Thanos and VictoriaMetrics answer with whatever their reachable stores have.
_WHOLE_ANSWERS_ONLY = {"partial_response": "false", "deny_partial_response": "1"}
_RETRY = urllib3.Retry(
    total=3,
    connect=False,
    read=False,
    other=0,
    status_forcelist=(HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY),
    allowed_methods=None,  # A query changes nothing, though it is a POST.
    backoff_factor=0.5,
    respect_retry_after_header=False,
    raise_on_status=False,
)
_CREDENTIALS = "give credentials with --token-file or --header"


class PrometheusError(InputError):
    """Prometheus can't be used. The text names the cause, and holds no credential."""


class QueryTooLargeError(PrometheusError):
    """Prometheus refused to run a query, as it does with one that passes its limits."""


class Prometheus:
    """A client that is safe to share between threads."""

    def __init__(
        self, url: str, headers: Mapping[str, str], ca_file: Path | None = None, timeout: float = 60
    ) -> None:
        try:
            parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        except exceptions.LocationParseError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host:
            # The URL is not shown, since it may hold a password.
            raise PrometheusError("--prometheus is not an HTTP address; write it as http://localhost:9090")
        base = parts._replace(auth=None, path=(parts.path or "").rstrip("/"), query=None, fragment=None)
        self.url = base.url
        self._endpoint = base._replace(path=f"{base.path}/api/v1/query", query=parts.query).url
        self._timeout = timeout

        login = unquote(parts.auth or "")
        sent = urllib3.HTTPHeaderDict(
            urllib3.make_headers(basic_auth=login or None, basic_auth_encoding="utf-8")
        )
        sent.update(headers)
        secrets = [login.partition(":")[2], *(word for value in sent.values() for word in value.split()[-1:])]
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._pool = urllib3.PoolManager(
            headers={"User-Agent": "podtailor", "Accept-Encoding": "gzip", **sent},
            maxsize=CONNECTIONS,
            ssl_context=_tls_context(ca_file) if parts.scheme == "https" else None,
        )

    def now(self) -> float:
        """Return the time on Prometheus's own clock, which its samples go by."""
        rows = self.query("vector(time())")
        if not rows:
            raise self._error("answered a query for the time with nothing; is it a Prometheus?")
        return rows[0][1]

    def query(self, promql: str, at: int | None = None) -> list[Row]:
        """Evaluate an expression at a Unix time. Raises PrometheusError unless the whole answer comes."""
        fields = {"query": promql, **_WHOLE_ANSWERS_ONLY} | ({} if at is None else {"time": str(at)})
        answer = self._checked(*self._post(fields))
        try:
            return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]
        except (LookupError, TypeError, ValueError):
            raise self._error("answered with JSON that is not the result of a query") from None

    def _post(self, fields: dict[str, str]) -> tuple[urllib3.BaseHTTPResponse, bytearray]:
        deadline, body = time.monotonic() + self._timeout, bytearray()
        try:
            response = self._pool.request(
                "POST",
                self._endpoint,
                fields=fields,
                encode_multipart=False,
                redirect=False,  # Following one could hand the credentials to another host.
                retries=_RETRY,
                timeout=urllib3.Timeout(connect=min(self._timeout, 10), read=self._timeout),
                preload_content=False,
            )
            with response:  # A response that was read to its end has given its connection back already.
                while chunk := response.read1(2**20, decode_content=True):
                    body += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(body) > MAX_ANSWER_BYTES:
                        raise QueryTooLargeError(
                            f"{self.url} sent an answer of over 256 MiB; narrow it with -n"
                        )
            return response, body
        except (exceptions.HTTPError, OSError) as error:
            raise self._error(self._why_no_answer(getattr(error, "reason", None) or error)) from None

    def _why_no_answer(self, error: BaseException) -> str:
        cause = error.__cause__ or error
        if isinstance(error, exceptions.ConnectTimeoutError):  # which a refused connection is, too
            return f"can't be reached: {getattr(cause, 'strerror', None) or 'the connection timed out'}"
        if isinstance(error, exceptions.ReadTimeoutError | TimeoutError):
            return (
                f"timed out: no whole answer came in {self._timeout:g} s; raise --timeout, or narrow with -n"
            )
        if isinstance(error, exceptions.SSLError):
            fix = "give its CA with --ca-file" if "VERIFY" in str(error) else "does it serve https?"
            return f"failed the TLS handshake: {error}; {fix}"
        return f"broke off its answer: {self._shown(cause)}"

    def _checked(self, response: urllib3.BaseHTTPResponse, body: bytearray) -> dict[str, Any]:
        """Return the answer's JSON, if it is a whole and successful one."""
        try:
            answer = orjson.loads(body)
        except orjson.JSONDecodeError:
            answer = None
        if not isinstance(answer, dict) or answer.get("status") not in ("success", "error"):
            raise self._error(self._why_not_prometheus(response, body))
        if answer["status"] == "error":
            cause = f"refused a query with {response.status}: {self._shown(answer.get('error'))}"
            if response.status == HTTPStatus.UNPROCESSABLE_ENTITY:
                raise QueryTooLargeError(f"{self.url} {cause}")
            raise self._error(f"{cause}; {_CREDENTIALS}" if response.status in (401, 403) else cause)
        # Those that start with "PromQL" are advice on the query. The rest say that data is missing.
        warnings = [each for each in answer.get("warnings") or () if not str(each).startswith("PromQL ")]
        if warnings or answer.get("isPartial"):
            said = f": {self._shown(warnings[0])}" if warnings else ""
            raise self._error(f"gave only a partial answer, which could hide a task's largest run{said}")
        return answer

    def _why_not_prometheus(self, response: urllib3.BaseHTTPResponse, body: bytearray) -> str:
        text = body[:4096].decode(errors="replace").strip()
        is_page = "html" in response.headers.get("Content-Type", "") or text.startswith("<")
        status = f"{response.status} {self._shown(response.reason).strip(chr(39))}"
        said = f" ({self._shown(text)})" if text and not is_page else ""
        if location := response.get_redirect_location():
            target = self._shown(location.partition("?")[0])
            return f"redirects to {target}. If that is a login page, {_CREDENTIALS}; if not, use that address"
        if response.status in (401, 403):
            return f"answered {status}{said}; {_CREDENTIALS}, and check that they are still valid"
        if response.status in (404, 405):
            fix = "give the address before /api or /graph. Mimir's ends in /prometheus"
            return f"answered {status} at /api/v1/query; {fix}"
        if response.status != HTTPStatus.OK:
            return f"answered {status}{said}"
        if is_page:
            return f"answered with a web page and not with data. If that is a login page, {_CREDENTIALS}"
        return f"answered with something that is not Prometheus's JSON, or is cut short{said}"

    def _shown(self, words: object) -> str:
        """Quote the server's words without our credentials, which a proxy may repeat in its errors."""
        text = str(words)
        for secret in self._secrets:
            text = text.replace(secret, "(hidden)")
        return quote(text, 200)

    def _error(self, cause: str) -> PrometheusError:
        return PrometheusError(f"{self.url} {cause}")


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise PrometheusError(f"--ca-file {ca_file} holds no certificate in PEM form ({error})") from None
    # Accept what Go does: Python 3.13 demands extensions that many clusters' certificates lack.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
