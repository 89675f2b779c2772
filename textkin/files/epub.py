"""EPUB: a book's chapters, in reading order."""

from xml.etree.ElementTree import ParseError

from textkin.files.builder import Builder
from textkin.files.css import Styles
from textkin.files.html import HtmlReader
from textkin.files.outline import Document
from textkin.files.package import Package, beside, open_package
from textkin.files.source import Source, detect_encoding


def read_epub(source: Source) -> Document:
    builder, styles = Builder(), Styles()
    with open_package(source) as package:
        index = package.xml("META-INF/container.xml").findall(".//rootfile")[0].attrib["full-path"]
        book = package.xml(index)
        items = {item.get("id"): item for item in book.iter("item")}
        locked = _encrypted_parts(package)
        for item in items.values():
            part = beside(index, item.get("href", ""))
            is_contents = "nav" in item.get("properties", "").split() or part.endswith(".ncx")
            if part not in package or part in locked:
                continue
            if is_contents:
                builder.contents |= _contents(package, part)
            elif item.get("media-type") == "text/css":
                styles.read(package.read(part).decode(errors="replace"))
        for item in dict.fromkeys(items[each.get("idref")] for each in book.iter("itemref")):
            if (part := beside(index, item.attrib["href"])) in locked:
                raise source.fault(None, "it is locked with DRM. Use a copy that is not.")
            if "html" in item.get("media-type", "html"):
                data = package.read(part)
                HtmlReader(builder, styles, has_lines=False).read(data.decode(detect_encoding(source, data)))
                builder.end_row()
        builder.title = book.findtext("metadata/title", "")
    return builder.finish()


def _encrypted_parts(package: Package) -> set[str]:
    listing = "META-INF/encryption.xml"
    ciphers = package.xml(listing).iter("CipherReference") if listing in package else ()
    return {beside("", cipher.get("URI", "")) for cipher in ciphers}


def _contents(package: Package, part: str) -> dict[str, int]:
    """Many books mark their headings only by style. Their table of contents still names them."""
    try:
        root = package.xml(part)
    except ParseError:
        return {}
    levels: dict[str, int] = {}
    entries, level = root.findall("navMap/navPoint") or root.findall(".//nav[1]/ol/li"), 1
    while entries:
        levels |= {" ".join("".join(entry[0].itertext()).split()): level for entry in entries if len(entry)}
        entries = [each for entry in entries for each in entry.findall("navPoint") + entry.findall("ol/li")]
        level = min(level + 1, 6)
    return levels
