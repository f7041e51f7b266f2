"""Plain HTTP requests to the servers that the tests start."""

import urllib3


def fetch(url: str, headers: dict[str, str] | None = None) -> urllib3.BaseHTTPResponse:
    return urllib3.request("GET", url, headers=headers, retries=False, timeout=60)


def answers(url: str) -> bool:
    """Whether the address answers 200, where a refused connection just means not yet."""
    try:
        return fetch(url).status == 200
    except urllib3.exceptions.HTTPError:
        return False
