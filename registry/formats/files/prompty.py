"""Prompty (`.prompty`), in whichever version its keys belong to."""

from registry.formats.conversations import SourceFile
from registry.formats.files import prompty_v1, prompty_v2
from registry.formats.files.prompty_file import PromptyFile
from registry.formats.rendered import RenderedVersion


def read_version(source: SourceFile) -> RenderedVersion:
    is_v1 = PromptyFile(source.tree, source.path).is_v1
    return prompty_v1.read_version(source) if is_v1 else prompty_v2.read_version(source)
