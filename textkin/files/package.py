"""The zip archives of XML in which docx, pptx and EPUB files come."""

import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from textkin.errors import InputError
from textkin.files.source import Source

_MAX_BYTES, _MAX_TAGS = 300_000_000, 2_000_000


class Package:
    """Only the parts that are read count towards the limits, so images and video cost nothing."""

    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source, self._archive = source, archive
        self._members = {each.filename.lower().replace("\\", "/"): each for each in archive.infolist()}
        self._bytes = self._tags = 0

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def read(self, part: str) -> bytes:
        member = self._members[part.lower()]
        self._bytes += member.file_size
        self._source.check_size(self._bytes, _MAX_BYTES)
        with self._archive.open(member) as file:
            data = file.read(member.file_size)  # A false size must not let more be unpacked.
        self._tags += data.count(b"<") + 1
        self._source.check_tags(self._tags, _MAX_TAGS)
        return data

    def xml(self, part: str) -> Element:
        """Names lose their namespaces, in which Strict Open XML differs. A relationship's id is `rid`."""
        if b"<!ENTITY" in (data := self.read(part)):
            raise ParseError("it defines entities")
        root, short = fromstring(data), dict[str, str]()
        for element in root.iter():
            for name in (element.tag, *element.attrib):
                if name not in short:
                    short[name] = "rid" if name.endswith("/relationships}id") else name.rpartition("}")[2]
            element.tag = short[element.tag]
            if element.attrib:
                element.attrib = {short[name]: value for name, value in element.attrib.items()}
        return root

    def related(self, part: str) -> dict[str, str]:
        """The parts that an Office part refers to, both by id and by type."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            key: target
            for link in (self.xml(listing) if listing in self else ())
            if (target := beside(part, link.get("Target", ""))) in self
            for key in (link.get("Id", ""), link.get("Type", "").rpartition("/")[2])
        }


def beside(part: str, address: str) -> str:
    """The part that an address in this part names."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(address.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


@contextmanager
def open_package(source: Source) -> Iterator[Package]:
    with source.binary() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield Package(source, archive)
        except InputError:
            raise
        except RecursionError:
            raise source.fault(None, "its elements nest too deep. Save it as PDF or plain text.") from None
        except zipfile.BadZipFile, ParseError, LookupError, ValueError, RuntimeError:
            raise source.fault(
                None, t"this is not a whole {source.format} file, or it has a password. Save an open copy."
            ) from None
