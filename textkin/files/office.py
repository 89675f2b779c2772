"""Word documents and PowerPoint decks, whose paragraphs, runs, tables and equations are marked up alike."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from textkin.files.builder import Builder
from textkin.files.numbering import Numbering
from textkin.files.outline import Document
from textkin.files.package import Package, open_package
from textkin.files.source import Source
from textkin.files.wrapping import ITEM, PAUSE, chapter_level, is_callout

_UNSEEN = {"del", "moveFrom", "rt", "Fallback", "pPr", "rPr", "sectPr", "tcPr"}
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_EQUATION_PARTS = {"f": (" ", " "), "num": ("", "/"), "sup": ("^", " "), "sub": ("_", " "), "rad": ("√", " ")}
_EQUATION_PARTS |= {"d": ("(", ")"), "fName": (" ", " ")}
"""What goes before and after each."""
_SYMBOLS = dict(zip("abdglmpsDSW-\xa3\xb0\xb1\xb3\xb4\xb9", "αβδγλμπσΔΣΩ−≤°±≥×≠", strict=True))
"""The Symbol font's signs that are common in quantities."""
_FURNITURE = ("sldNum", "dt", "ftr", "hdr")
_OFF = ("0", "false", "off")
_MAX_STYLE_DEPTH = 20
_LARGE = 28
"""In half points."""


def read_docx(source: Source) -> Document:
    with open_package(source) as package:
        main = package.related("")["officeDocument"]
        reader = _Reader(package, main, Builder())
        reader.read(package.xml(main).findall("body")[0])
    return reader.builder.finish()


def read_pptx(source: Source) -> Document:
    builder = Builder()
    with open_package(source) as package:
        main = package.related("")["officeDocument"]
        parts, deck = package.related(main), package.xml(main)
        if deck.tag != "presentation":
            raise ValueError(deck.tag)
        for listed in deck.findall("sldIdLst/sldId"):
            builder.page()
            slide = package.xml(part := parts[listed.attrib["rid"]])
            if slide.get("show") not in _OFF:
                _Reader(package, part, builder).read_slide(slide)
    return builder.finish()


class _Reader:
    def __init__(self, package: Package, part: str, builder: Builder) -> None:
        self.builder, self._package, self._related = builder, package, package.related(part)
        self._styles = {style.get("styleId"): style for style in self._part("styles").iter("style")}
        self._numbering = Numbering(self._part("numbering"))
        self._notes = {
            (f"{note.tag}Reference", note.get("id")): note
            for note in (*self._part("footnotes"), *self._part("endnotes"))
        }
        self._asides: list[Element] = []
        """Text boxes and notes, which wait for the end of their paragraph or row."""
        self._heights = dict[Element, int]()
        """How many rows each of Word's merged cells covers, which is 0 for those that it covers."""
        self._script = self._depth = 0
        self._has_initial = self._is_struck = False

    def read_slide(self, slide: Element) -> None:
        shapes = [shape for shape in slide.iter("sp") if "".join(shape.itertext()).strip()]
        titles = [shape for shape in shapes if _role(shape) in ("title", "ctrTitle")]
        # Without a title, the first text box does for one, or the slide would fall under the last title.
        for shape in (titles or [shape for shape in shapes if _role(shape) not in _FURNITURE])[:1]:
            self.builder.block(1)
            for paragraph in shape.findall("txBody/p")[: None if titles else 1]:
                self._children(paragraph)
                self.builder.add(" ")
                paragraph.clear()
        self.read(slide)
        self.read(self._part("notesSlide"))

    def read(self, element: Element) -> None:
        builder, tag = self.builder, element.tag
        if tag == "t":
            builder.add(element.text or "", script=self._script, is_struck=self._is_struck)
        elif tag == "r":
            self._run(element)
        elif tag in _UNSEEN or (tag == "sp" and _role(element) in _FURNITURE):
            return
        elif tag in ("p", "tr"):
            self._depth += 1
            self._paragraph(element) if tag == "p" else self._row(element)
            self._depth -= 1
            while self._asides and not self._depth:
                asides, self._asides = self._asides, []
                for aside in asides:
                    self._children(aside)
        elif tag == "tbl":
            self._table(element)
        elif tag == "txbxContent":
            self._asides.append(element)
        elif (tag, element.get("id")) in self._notes:
            self._asides.append(self._notes.pop((tag, element.get("id"))))
        elif tag == "relIds":  # SmartArt.
            self._asides.append(self._part(element.get("dm", "")))
        elif tag == "sym":
            sign = chr(int(element.get("char", "0"), 16) & 0xFF)
            builder.add(_SYMBOLS.get(sign, " ") if element.get("font") == "Symbol" else " ")
        elif tag in _EQUATION_PARTS and len(element):
            before, after = _EQUATION_PARTS[tag]
            builder.add(before)
            self._children(element)
            builder.add(after)
            self._script = 0
        else:
            builder.add(_SIGNS.get(tag, ""))
            self._children(element)

    def _children(self, element: Element) -> None:
        for child in element:
            # SmartArt's points hold their paragraphs in a `t`.
            self._children(child) if child.tag == "t" and len(child) else self.read(child)

    def _paragraph(self, paragraph: Element) -> None:
        formats = self._formats(paragraph, "pPr", "pStyle")
        style = _value(formats, "name").lower()
        if style.startswith("toc "):
            return
        level = _value(formats, "outlineLvl")
        named = style.removeprefix("heading ")
        if not self._has_initial:
            self.builder.block((int(level) + 1) % 10 if level else int(named) if named.isdecimal() else 0)
        if paragraph.find("pPr/rPr/del") is None:
            depth = int(_value(formats, "numPr/ilvl") or 0)
            self.builder.marker = self._numbering.next(_value(formats, "numPr/numId"), depth)
        if style == "title" and not self.builder.title:
            self.builder.title = "".join(text.text or "" for text in paragraph.iter("t"))
        if not self.builder.grid.in_row:
            self._guess_heading(paragraph)
        self._children(paragraph)
        # A dropped capital is a paragraph of its own.
        self._has_initial = paragraph.find("pPr/framePr[@dropCap='drop']") is not None

    def _guess_heading(self, paragraph: Element) -> None:
        """A phrase in large bold type. One with a number such as 一、 lies under one without."""
        runs = paragraph.findall("r[t]")
        for run in runs:
            size = _value([run], "rPr/sz")
            if not (size.isdecimal() and int(size) >= _LARGE and _is_on([run], "rPr/b")):
                return
        text = " ".join((self.builder.marker + "".join(run.findtext("t", "") for run in runs)).split())
        if runs and not (PAUSE.search(ITEM.sub("", f"{text} ", 1)) or is_callout(text)):
            self.builder.contents[text] = chapter_level(text) or (4 if ITEM.match(text) else 3)

    def _table(self, table: Element) -> None:
        rows = [row for row in _members(table, "tr") if row.find("trPr/del") is None]
        tops: dict[int, Element] = {}
        for row in rows:
            above, tops, column = tops, {}, _indent(row)
            for cell in _members(row, "tc"):
                is_covered = _value([cell], "tcPr/vMerge", "continue") == "continue" and column in above
                tops[column] = top = above[column] if is_covered else cell
                if is_covered:
                    self._heights[top], self._heights[cell] = self._heights.get(top, 1) + 1, 0
                column += _width(cell)
        self.builder.table()
        for place, row in enumerate(rows):
            if not place and table.find("tblPr[@firstRow='1']") is not None:
                SubElement(SubElement(row, "trPr"), "tblHeader")  # PowerPoint's mark, as Word puts it.
            self.read(row)
        self.builder.end_table()

    def _row(self, row: Element) -> None:
        is_header = _is_on([row], "trPr/tblHeader")
        self.builder.row()
        if indent := _indent(row):
            self.builder.cell(indent)
        for cell in _members(row, "tc"):
            height = self._heights.get(cell, int(cell.get("rowSpan", 1)))
            if height and all(cell.get(merge, "0") in _OFF for merge in ("hMerge", "vMerge")):
                self.builder.cell(_width(cell), height, is_header=is_header)
                self._children(cell)
        self.builder.end_row()

    def _run(self, run: Element) -> None:
        formats = self._formats(run, "rPr", "rStyle")
        if not _is_on(formats, "vanish"):
            shift = _value(formats, "position") or (formats[0].get("baseline", "") if formats else "")
            self._script = {"superscript": 1, "subscript": -1}.get(_value(formats, "vertAlign")) or (
                -1 if shift.startswith("-") else int(bool(shift.strip("0%pt")))
            )
            strike = formats[0].get("strike", "noStrike") if formats else "noStrike"
            self._is_struck = strike != "noStrike" or _is_on(formats, "strike") or _is_on(formats, "dstrike")
            self._children(run)

    def _formats(self, element: Element, kind: str, link: str) -> list[Element]:
        """The element's own properties, then those of its style and of the styles that this is based on."""
        formats = element.findall(kind)
        name = _value(formats, link)
        for _ in range(_MAX_STYLE_DEPTH):
            if (style := self._styles.get(name)) is None:
                break
            formats += [style, *style.findall(kind)]
            name = _value([style], "basedOn")
        return formats

    def _part(self, key: str) -> Element:
        return self._package.xml(self._related[key]) if key in self._related else Element("none")


def _value(formats: list[Element], path: str, bare: str = "") -> str:
    """The first value that is set. `bare` is that of a property which is there without one."""
    for each in formats:
        if (found := each.find(path)) is not None:
            return found.get("val", bare)
    return ""


def _is_on(formats: list[Element], path: str) -> bool:
    return _value(formats, path, "1") not in ("", *_OFF)


def _members(element: Element, tag: str) -> Iterator[Element]:
    """A table's rows or a row's cells, which content controls may wrap."""
    for child in element:
        yield from [child] if child.tag == tag else _members(child, tag)


def _width(cell: Element) -> int:
    return int(cell.get("gridSpan") or _value([cell], "tcPr/gridSpan") or 1)


def _indent(row: Element) -> int:
    """How many columns are left out before its first cell."""
    return int(_value([row], "trPr/gridBefore") or 0)


def _role(shape: Element) -> str | None:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return None if placeholder is None else placeholder.get("type")
