"""Fetching a public data set: pinned to one version, verified, and saved whole or not at all."""

import hashlib
import http.client
import logging
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from d2t.files import MAX_BYTES, UserError, write_atomic

log = logging.getLogger(__name__)


def data_folder() -> Path:
    """Where named data sets live."""
    return Path(os.environ.get("D2T_DATA") or "data")


def blob_id(data: bytes) -> str:
    """The checksum that git, and so GitHub, publishes for a file."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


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

        log.info("downloading %s", self.url)
        by_hand = f"download {self.url} yourself and put it at {path}"
        try:
            with urllib.request.urlopen(self.url, timeout=30) as response:
                data = response.read(MAX_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise UserError(f"the download failed ({error}); {by_hand}") from None
        if blob_id(data) != self.blob_id:
            raise UserError(f"the download was cut short or altered; try again, or {by_hand}")
        write_atomic(path, data)
        return path
