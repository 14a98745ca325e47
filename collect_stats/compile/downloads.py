"""Gets the models that a suite names by their origin. A download is checked, and then kept."""

import importlib.util
import os
import threading
from collections.abc import Callable
from pathlib import Path

from benchmark_defs.origins import Download, HubFile, Origin, PackageFile, RemoteFile, WebFile
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.digests import digest_of, file_digest
from collect_stats.errors import FileError, Progress
from collect_stats.files import as_text, naming

_SILENCE_SECONDS = 60
_CHUNK_BYTES = 1 << 20


class ModelStore:
    def __init__(self, cache: Cache, say: Callable[[str], None], progress: Progress) -> None:
        self._cache, self._say, self._progress = cache, say, progress

    def path_of(self, origin: Origin) -> Path:
        """The model's file, with its external data beside it."""
        if isinstance(origin, PackageFile):
            return _installed(origin)
        return self._downloaded(origin)

    def _downloaded(self, download: Download) -> Path:
        files = (download.model, *download.external_data)
        key = digest_of(sorted((file.name, file.sha256) for file in files))
        folder = self._cache.downloads / key
        with naming(self._cache.downloads, "written"):
            for file in files:
                if (folder / file.name).is_file():
                    continue
                with self._cache.locked(key, threading.Event()):
                    if not (folder / file.name).is_file():  # Another process may have been first.
                        self._download(file, folder / file.name)
        return folder / download.name

    def _download(self, file: RemoteFile, target: Path) -> None:
        """`target` appears by one rename, once it is whole and right."""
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
            target.parent.mkdir(parents=True, exist_ok=True)
            received.replace(target)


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
            raise _failed(address, f"the server answers {error.code} {error.reason}") from error
        except urllib.error.URLError as error:
            raise _unreachable(address, error.reason) from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _failed(address, error) from error
        finally:
            progress(0, 0)
        if file.tell() < promised:
            raise _failed(address, f"the connection ended after {file.tell()} of {promised} bytes")
    return path


def _from_hub(address: HubFile, folder: Path) -> Path:
    """The client shows its own progress, and heeds HF_TOKEN and HF_ENDPOINT."""
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError as error:
        cause = "needs the Hugging Face client; install it with `pip install 'collect-stats[hub]'`"
        raise FileError(address, cause) from error
    try:
        return Path(
            hf_hub_download(
                address.repository, address.path, revision=address.revision, local_dir=folder
            )
        )
    except errors.LocalEntryNotFoundError as error:
        raise _unreachable(address, _first_line(error.__cause__ or error)) from error
    except errors.RepositoryNotFoundError as error:
        raise _failed(address, "there is no such repository, or it needs an HF_TOKEN") from error
    except errors.RevisionNotFoundError as error:
        raise _failed(address, "the repository has no such revision") from error
    except errors.EntryNotFoundError as error:
        raise _failed(address, "the repository has no such file") from error
    except Exception as error:  # Its HTTP library, and so its errors, change with its version.
        raise _failed(address, _first_line(error)) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _failed(address: HubFile | WebFile, cause: object) -> FileError:
    return FileError(address, f"cannot be downloaded: {cause}")


def _unreachable(address: HubFile | WebFile, cause: object) -> FileError:
    advice = "it is not in the cache yet, so run once with a network"
    return _failed(address, f"the server cannot be reached ({cause}); {advice}")
