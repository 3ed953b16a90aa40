"""Searches Semantic Scholar."""

import os

from fmlbench.llm.completion import dig
from fmlbench.terminal import warn

DEFAULT_URL = "https://api.semanticscholar.org"
_ATTEMPTS = 5


def find_papers(query: str) -> list[str]:
    """Return one line for each paper found. A search that fails warns, and finds nothing."""
    import httpx2
    import tenacity

    def is_transient(error: BaseException) -> bool:
        if isinstance(error, httpx2.HTTPStatusError):
            return error.response.status_code == 429 or error.response.is_server_error
        return isinstance(error, httpx2.TransportError)

    @tenacity.retry(
        retry=tenacity.retry_if_exception(is_transient),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=tenacity.wait_exponential(),
        reraise=True,
    )
    def fetch() -> object:
        key = os.environ.get("S2_API_KEY", "").strip()
        response = httpx2.get(
            os.environ.get("FMLBENCH_S2_URL", DEFAULT_URL).rstrip("/") + "/graph/v1/paper/search",
            params={"query": query.replace("-", " "), "limit": 10, "fields": "title,year,abstract"},
            headers={"x-api-key": key} if key else {},
            timeout=30,
        )
        return response.raise_for_status().json()

    try:
        papers = dig(fetch(), "data") or []
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        warn(
            f"Semantic Scholar failed ({status}), so an idea is judged without it. See S2_API_KEY."
        )
        return []
    return [
        f"{dig(paper, 'title')} ({dig(paper, 'year')}). {str(dig(paper, 'abstract') or '')[:600]}"
        for paper in papers
    ]
