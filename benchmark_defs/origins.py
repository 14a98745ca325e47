"""Where a model comes from, when it is not one of the user's files. Nothing here fetches one."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from benchmark_defs.definitions import DefinitionError
from benchmark_defs.enums import SOURCE_TYPES

_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


class HubFile(NamedTuple):
    repository: str
    path: str
    revision: str | None

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"hf://{self.repository}{revision}/{self.path}"


class WebFile(NamedTuple):
    url: str

    def __str__(self) -> str:
        """The address without its query and fragment, which may hold a secret."""
        return re.split("[?#]", self.url)[0]

    def __repr__(self) -> str:
        return f"WebFile({str(self)!r})"


class RemoteFile(NamedTuple):
    name: str  # Its path from the model's folder.
    address: HubFile | WebFile
    sha256: str


class Download(NamedTuple):
    model: RemoteFile
    external_data: tuple[RemoteFile, ...]

    @property
    def name(self) -> str:
        return self.model.name


class PackageFile(NamedTuple):
    """A file of an installed Python package."""

    package: str
    path: str

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


Origin = Download | PackageFile


def from_package(package: str, path: str) -> PackageFile:
    if not package.isidentifier():
        raise DefinitionError(f"package takes a name as Python imports it, not {package!r}")
    return PackageFile(package, _inner_path(path))


def from_hub(
    repository: str, path: str, revision: str | None, sha256: str | None, data: Mapping[str, str]
) -> Download:
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", repository):
        raise DefinitionError(f"hugging_face takes a repository, as owner/name, not {repository!r}")
    folder, model = posixpath.split(_inner_path(path))

    def address(name: str) -> HubFile:
        return HubFile(repository, posixpath.join(folder, name), revision)

    others = (_remote(name, address(_inner_path(name)), digest) for name, digest in data.items())
    return Download(_remote(model, address(model), sha256), tuple(others))


def from_url(url: str, name: str | None, sha256: str | None, data: Mapping[str, str]) -> Download:
    url = quote(url.strip(), _URL_PUNCTUATION)
    # No message quotes a url that is refused, since any part of it may be a password.
    try:
        parts = urlsplit(url)
        _ = parts.port  # Only reading it checks it.
    except ValueError:
        raise DefinitionError("a model's url is not valid: check its host and port") from None
    if "@" in parts.netloc:
        raise DefinitionError("a model's url cannot hold a user name or password")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise DefinitionError("a model's url must be an http or https address")
    model = posixpath.basename(name or unquote(parts.path))
    if not model.lower().endswith(tuple(SOURCE_TYPES)):
        raise DefinitionError(
            f'{WebFile(url)} does not say what kind of model it is; add path = "net.onnx", '
            f"or a name in another of {', '.join(SOURCE_TYPES)}"
        )
    others = (
        _remote(each, WebFile(urljoin(url, quote(_inner_path(each)))), digest)
        for each, digest in data.items()
    )
    return Download(_remote(model, WebFile(url), sha256), tuple(others))


def _remote(name: str, address: HubFile | WebFile, sha256: str | None) -> RemoteFile:
    if sha256 is None:
        raise DefinitionError(f"{address} needs a sha256, so that the download can be checked")
    if not re.fullmatch(r"[0-9a-f]{64}", digest := sha256.strip().lower()):
        raise DefinitionError(f"the sha256 of {address} should be 64 hexadecimal digits")
    return RemoteFile(_inner_path(name), address, digest)


def _inner_path(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or re.search("[:\0]", text):
        raise DefinitionError(f"{text!r} should be a relative path that stays in its folder")
    return str(path)
