"""Gets the models that a suite names by their origin. A download is checked, and then kept."""

import importlib.util
import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

from benchmark_defs.origins import HubFile, Origin, PackageFile, RemoteFile, WebFile
from collect_stats.compile.cache.store import DOWNLOAD_MARK, Cache, download_key
from collect_stats.digests import file_digest
from collect_stats.errors import FileError, Progress, without_url_secrets
from collect_stats.extras import how_to_install
from collect_stats.files import as_text, naming

_SILENCE_SECONDS = 60
_CHUNK_BYTES = 1 << 20
# Libraries also quote parts of a request: a path with its query, a host with its user, a header.
_SECRET_PART = r"""\?[^\s=]+=\S*|(?<=[\s'"])[^\s'"/]+@|(?<=Bearer )\S+"""


class ModelStore:
    def __init__(self, cache: Cache, say: Callable[[str], None], progress: Progress) -> None:
        self._cache, self._say, self._progress = cache, say, progress

    def path_of(self, origin: Origin) -> Path:
        """The model's file, with its external data beside it."""
        if isinstance(origin, PackageFile):
            return _installed(origin)
        files = (origin.model, *origin.external_data)
        key = download_key({file.name: file.sha256 for file in files})
        folder = self._cache.downloads / key
        with naming(self._cache.downloads, "written"):
            for file in files:
                if (folder / file.name).is_file():
                    continue
                with self._cache.locked(key, threading.Event()):
                    if not (folder / file.name).is_file():  # Another process may have been first.
                        self._download(file, folder)
        return folder / origin.name

    def _download(self, file: RemoteFile, folder: Path) -> None:
        """The file appears by one rename, once it is whole and right."""
        with self._cache.draft() as draft:
            self._say(f"downloading {file.address}")
            if isinstance(file.address, HubFile):
                received = _from_hub(file.address, draft)
            else:
                received = _from_web(file.address, draft, self._progress)
            if (found := file_digest(received)) != file.sha256:
                cause = f"has the SHA-256 {found}, but the suite expects {file.sha256}"
                raise FileError(file.address, cause)
            with open(received, "rb+") as written:
                os.fsync(written.fileno())
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / DOWNLOAD_MARK).touch()
            received.replace(folder / file.name)


def _installed(file: PackageFile) -> Path:
    spec = importlib.util.find_spec(file.package)
    if spec is None:
        raise FileError(file.path, f"is in the Python package {file.package}; install that")
    for folder in spec.submodule_search_locations or ():
        if (path := Path(folder, file.path)).is_file():
            return path
    raise FileError(as_text(file.path), f"is not in the installed version of {file.package}")


def _from_web(address: WebFile, folder: Path, progress: Progress) -> Path:
    import http.client
    import urllib.error
    import urllib.request

    path = folder / "download"
    with open(path, "wb") as file:
        try:
            with urllib.request.urlopen(address.url, timeout=_SILENCE_SECONDS) as response:
                promised = getattr(response, "length", None) or 0
                while chunk := response.read1(_CHUNK_BYTES):
                    file.write(chunk)
                    progress(file.tell(), promised)
        except urllib.error.HTTPError as error:
            reason = http.client.responses.get(error.code, "")  # Its own may quote the request.
            raise _failed(address, f"the server answers {error.code} {reason}".strip()) from None
        except http.client.InvalidURL:
            raise _failed(
                address, "a redirect or a proxy has an address that is not valid"
            ) from None
        except urllib.error.URLError as error:
            raise _unreachable(address, error.reason) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _failed(address, error) from None
        finally:
            progress(0, 0)
        if file.tell() < promised:
            raise _failed(address, f"the connection ended after {file.tell()} of {promised} bytes")
    return path


def _from_hub(address: HubFile, folder: Path) -> Path:
    """The client shows its own progress, and heeds HF_TOKEN and HF_ENDPOINT."""
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        cause = f"needs the Hugging Face client; {how_to_install('hub')}"
        raise FileError(address, cause) from None
    for handler in logging.getLogger("huggingface_hub").handlers:
        handler.addFilter(_log_without_secrets)
    try:
        return Path(
            hf_hub_download(
                address.repository, address.path, revision=address.revision, local_dir=folder
            )
        )
    except errors.LocalEntryNotFoundError as error:
        raise _unreachable(address, _first_line(error.__cause__ or error)) from None
    except errors.RepositoryNotFoundError:
        raise _failed(address, "there is no such repository, or it needs an HF_TOKEN") from None
    except errors.RevisionNotFoundError:
        raise _failed(address, "the repository has no such revision") from None
    except errors.EntryNotFoundError:
        raise _failed(address, "the repository has no such file") from None
    except Exception as error:  # Its HTTP library, and so its errors, change with its version.
        raise _failed(address, _first_line(error)) from None


def _without_secrets(text: str) -> str:
    return re.sub(_SECRET_PART, "", without_url_secrets(text))


def _log_without_secrets(record: logging.LogRecord) -> bool:
    """The hub's client logs the address of each request that it tries again."""
    record.msg, record.args, record.exc_info = _without_secrets(record.getMessage()), None, None
    return True


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _failed(address: HubFile | WebFile, cause: object) -> FileError:
    """Raise it `from None`, since a traceback would show the library's error in full."""
    return FileError(address, f"cannot be downloaded: {_without_secrets(str(cause))}")


def _unreachable(address: HubFile | WebFile, cause: object) -> FileError:
    advice = "it is not in the cache yet, so run once with a network"
    return _failed(address, f"the server cannot be reached ({cause}); {advice}")
