"""HTTP requests to one symbol server, bounded in size and in time."""

import base64
import email.utils
import gzip
import http.client
import tempfile
import threading
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable
from typing import IO

from aps5conv.api import Error
from aps5conv_plugins.locators.stores.address import SCHEMES, Address
from aps5conv_plugins.locators.stores.unpack import read_within

_HEADERS = {"User-Agent": "Microsoft-Symbol-Server/10.0.0.0 aps5conv", "Accept-Encoding": "gzip"}
_SLOWEST_BYTES_A_SECOND = 10_000
_CHUNK = 1 << 18
MOST_BYTES_IN_MEMORY = 32 << 20
_BUSY = (429, 503)
_USUAL_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 10.0
_ALL_PAUSES_SECONDS = 60.0


class StatusError(Error):
    """The server answered, but not with a file."""

    def __init__(self, status: int, retry_after: str) -> None:
        super().__init__(f"it answered {status}")
        self.status, self.retry_after = status, retry_after


class UnusableServerError(Error):
    """Asking for another file would do no good."""


class Client:
    """Several threads may share one. The text of what it raises never holds a secret."""

    def __init__(
        self, address: Address, silence_seconds: float, on_progress: Callable[[int], None], stopped: threading.Event
    ) -> None:
        self.address = address
        self._silence_seconds, self._on_progress, self._stopped = silence_seconds, on_progress, stopped
        self._opener = urllib.request.build_opener(_Redirects(address))
        self._paused_seconds = 0.0

    def get(self, url: str, limit: int) -> bytes:
        """The decoded body. A busy server is asked once more. Raises Error or TimeoutError."""
        try:
            return self._get_once(url, limit)
        except StatusError as answer:
            if answer.status not in _BUSY:
                raise
            self._pause(answer)
        try:
            return self._get_once(url, limit)
        except StatusError as answer:
            if answer.status not in _BUSY:
                raise
            raise UnusableServerError(f"it answered {answer.status} twice", "try again later") from None

    def _pause(self, answer: StatusError) -> None:
        seconds = _seconds_to_wait(answer.retry_after)
        self._paused_seconds += seconds
        if seconds > _LONGEST_PAUSE_SECONDS or self._paused_seconds > _ALL_PAUSES_SECONDS:
            raise UnusableServerError(f"{answer} and asks for a wait of {seconds:.0f} seconds", "try again later")
        self._on_progress(0)
        self._stopped.wait(seconds)

    def _get_once(self, url: str, limit: int) -> bytes:
        if self._stopped.is_set():
            raise Error("the download was stopped")
        self._on_progress(0)
        try:
            with self._opener.open(_request(self.address, url), timeout=self._silence_seconds) as response:
                return self._body(response, limit)
        except urllib.error.HTTPError as answer:
            answer.close()
            if answer.code == 401:
                fix = "check the login, as in https://USER:PASSWORD@HOST/"
                raise UnusableServerError("it answered 401", fix) from None
            raise StatusError(answer.code, answer.headers.get("Retry-After", "")) from None
        except urllib.error.URLError as failure:
            raise UnusableServerError(f"it cannot be reached: {failure.reason}") from None
        except TimeoutError:
            raise
        except (ValueError, http.client.HTTPException) as failure:  # Their texts may quote the URL.
            raise Error(f"its answer is malformed or truncated ({type(failure).__name__})") from None
        except OSError as failure:
            raise Error(failure.strerror or type(failure).__name__) from None

    def _body(self, response: http.client.HTTPResponse, limit: int) -> bytes:
        too_large = Error(f"the download is larger than the limit of {limit:,} bytes")
        promised = int(response.headers.get("Content-Length") or 0)
        if promised > limit:
            raise too_large
        began = time.monotonic()
        # Large downloads gather on disk, so that several endless ones cannot fill the memory.
        with tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as body:
            while not self._stopped.is_set() and (chunk := response.read1(_CHUNK)):
                self._on_progress(body.write(chunk))
                if body.tell() > limit:
                    raise too_large
                if time.monotonic() - began > 2 * self._silence_seconds + body.tell() / _SLOWEST_BYTES_A_SECOND:
                    raise TimeoutError
            if body.tell() < promised:
                raise Error(f"the download was truncated at {body.tell()} of {promised} bytes")
            body.seek(0)
            return _decoded(body, response.headers.get("Content-Encoding", "").strip().lower(), limit)


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Decides afresh for each redirect whether the secrets go along."""

    def __init__(self, address: Address) -> None:
        self._address = address

    def redirect_request(
        self, req: urllib.request.Request, fp: IO[bytes], code: int, msg: str, headers: object, newurl: str
    ) -> urllib.request.Request:
        fp.close()  # urllib would read the redirect's body, however long.
        if not newurl.lower().startswith(SCHEMES):
            raise Error("it redirects to something other than http or https")
        return _request(self._address, newurl)


def _request(address: Address, url: str) -> urllib.request.Request:
    request = urllib.request.Request(address.to_request(url), headers=_HEADERS)
    if address.login and address.owns(url):
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(address.login.encode()).decode()}")
    return request


def _decoded(body: IO[bytes], encoding: str, limit: int) -> bytes:
    if encoding in ("", "identity"):
        return body.read()
    if encoding not in ("gzip", "x-gzip"):
        raise Error(f"it sent the Content-Encoding {encoding}, and only gzip was offered")
    try:
        with gzip.GzipFile(fileobj=body, mode="rb") as stream:
            return read_within(stream, limit)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise Error("the gzip stream that it sent is damaged or truncated") from None


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds a number of seconds or a date."""
    try:
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return max(0.0, email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError, OSError):
        return _USUAL_PAUSE_SECONDS
