"""A symbol server's URL, split into what may be shown and what is secret."""

import string
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, unquote, urlsplit, urlunsplit

SCHEMES = ("http://", "https://")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    shown: str
    """The URL without login, query or final slash. Nothing else of it may be printed or stored."""
    login: str = field(repr=False)
    """`user:password`, or empty."""
    query: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Raises ValueError, whose text may quote a secret."""
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0:
            raise ValueError("no host")
        if "@" in parts.path or "@" in parts.fragment:
            raise ValueError("a / or # in the login has cut it short")
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}" if "@" in parts.netloc else ""
        shown = urlunsplit((parts.scheme, _host_and_port(parts), parts.path.rstrip("/"), "", ""))
        return cls(shown, login, _escaped(parts.query))

    @property
    def has_secret(self) -> bool:
        return bool(self.login or self.query)

    def url_of(self, path: str) -> str:
        """The URL of a path in the store, without the secrets."""
        return f"{self.shown}/{quote(path)}"

    def owns(self, url: str) -> bool:
        """Whether the URL is this server's: the same scheme, host and port, or the step from http to https.

        Raises ValueError if it is malformed.
        """
        ours, theirs = urlsplit(self.shown), urlsplit(url)
        if ours.hostname != theirs.hostname:
            return False
        before, after = _scheme_and_port(ours), _scheme_and_port(theirs)
        return before == after or (before, after) == (("http", 80), ("https", 443))

    def to_request(self, url: str) -> str:
        """The URL with our query if it is this server's, and without it if it is another's. It never has a login."""
        parts = urlsplit(url)
        query = _escaped(parts.query)
        if not self.owns(url):
            query = self._without_our_query(query)
        elif not query:
            query = self.query
        return urlunsplit((parts.scheme, _host_and_port(parts), _escaped(parts.path), query, ""))

    def _without_our_query(self, query: str) -> str:
        """A redirect may repeat our query. Another host's own signature shares only some fields with it, and stays."""
        ours = {unquote(pair) for pair in self.query.split("&")}
        pairs = query.split("&")
        if ours <= set(map(unquote, pairs)):
            return "&".join(pair for pair in pairs if unquote(pair) not in ours)
        return query


def _host_and_port(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]


def _scheme_and_port(parts: SplitResult) -> tuple[str, int | None]:
    return parts.scheme, parts.port or _DEFAULT_PORTS.get(parts.scheme)


def _escaped(text: str) -> str:
    """With spaces and other letters than ASCII escaped, and existing escapes kept."""
    return quote(text, safe=string.punctuation)
