"""Fetching a public data set: pinned to one version, verified, and saved whole or not at all."""

import hashlib
import http.client
import logging
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from d2t.files import UserError, write_atomic

log = logging.getLogger(__name__)


def data_folder() -> Path:
    """Where named data sets live."""
    return Path(os.environ.get("D2T_DATA") or "data")


def blob_id(data: bytes) -> str:
    """The checksum that git, and so GitHub, publishes for a file."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def fetch_bytes(url: str, advice: str, optional: bool = False) -> bytes:
    """The whole of what `url` serves. If it is `optional` and the server lacks it, nothing."""
    log.info("downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        if optional and getattr(error, "code", None) in (403, 404):
            return b""
        raise UserError(f"the download failed ({error!r}); {advice}") from None


@dataclass(frozen=True)
class Download:
    url: str
    blob_id: str

    def fetch(self) -> Path:
        """Return the verified file in the data folder, downloading it first if it is absent."""
        path = data_folder() / self.url.rsplit("/", 1)[-1]
        if path.exists():
            if blob_id(path.read_bytes()) != self.blob_id:
                raise UserError(f"{path}: not the published file; delete it and try again")
            return path

        by_hand = f"download {self.url} yourself and put it at {path}"
        data = fetch_bytes(self.url, by_hand)
        if blob_id(data) != self.blob_id:
            raise UserError(f"the download was cut short or altered; try again, or {by_hand}")
        write_atomic(path, data)
        return path
