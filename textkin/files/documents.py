"""A whole file as one text: plain text, Markdown, HTML, PDF and docx."""

import re
import threading
from itertools import accumulate
from zipfile import BadZipFile

from textkin.errors import require
from textkin.files.markdown import outline_of, read_markdown, read_plain
from textkin.files.outline import Document, Outline
from textkin.files.source import MAX_TEXT_CHARACTERS, Source
from textkin.files.wrapping import join_chinese

DOCUMENT_FORMATS = ("text", "markdown", "html", "pdf", "docx")
_MAX_MARKUP = 5 * MAX_TEXT_CHARACTERS
_MAX_HTML_TAGS, _MAX_DOCX_TAGS = 1_000_000, 2_000_000
_MAX_DOCX_BYTES = 300_000_000
_MAX_HTML_STEPS = 4_000_000_000
"""Tags times depth: at a tag, the parser may look through all the elements that are open."""

_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dt,figcaption,footer,form,h1,h2,h3,h4,h5,h6,"
    "header,hr,li,main,nav,option,p,pre,section,summary,td,th,title,tr"
)
_CONTAINER = re.compile(r"<(/?)(?:article|aside|blockquote|center|div|dl|ol|section|ul)[\s/>]", re.IGNORECASE)
_BREAK = "\u2029"
_BROKEN_WORD = re.compile(r"(?<!\w)(\w++)[\x02\ufffe]\n?(\w+)")
"""PDFium marks a hyphen at the end of a line with one of these two."""
_PDFIUM = threading.Lock()
"""PDFium is not thread-safe, even across documents."""


def read_document(source: Source) -> Document:
    """The file's text; an error if it has none. Formats with columns are read as they are written."""
    document = extract(source)
    if not document.text:
        raise source.fault(None, "it has no text. If it is a scan, run OCR on it first.")
    return document


def extract(source: Source) -> Document:
    if source.path.is_dir() or source.format in ("workbook", "parquet"):
        raise source.fault(None, "it is not one document. Give a text, Markdown, HTML, PDF or docx file.")
    if reader := {"html": _html, "pdf": _pdf, "docx": _docx}.get(source.format or ""):
        text = reader(source).strip()
        document = Document(text, Outline(blocks=outline_of(text).blocks))
    else:
        document = (read_markdown if source.format == "markdown" else read_plain)(_plain(source))
    if len(document.text) > MAX_TEXT_CHARACTERS:
        raise source.fault(None, f"it has over {MAX_TEXT_CHARACTERS:,} characters. Split it.")
    return document


def _plain(source: Source) -> str:
    lines, size = [], 0
    for line in source.lines(1 << 20):
        lines.append(line)
        if (size := size + len(line)) > _MAX_MARKUP:
            raise source.fault(None, f"it has over {_MAX_MARKUP:,} characters. Split it.")
    return "".join(lines)


def _check_tags(source: Source, count: int, limit: int) -> None:
    if count > limit:
        raise source.fault(None, f"it has over {limit:,} tags. Split it, or save it as plain text.")


def _depth(markup: str) -> int:
    closers = _CONTAINER.findall(markup)
    return max(
        accumulate(closers, lambda depth, closes: max(depth - 1, 0) if closes else depth + 1, initial=0)
    )


def _html(source: Source) -> str:
    markup = _plain(source)
    _check_tags(source, tags := markup.count("<"), _MAX_HTML_TAGS)
    if tags * tags > _MAX_HTML_STEPS and tags * (depth := _depth(markup)) > _MAX_HTML_STEPS:
        raise source.fault(None, f"its blocks nest {depth:,} deep. Close its tags, or save it as plain text.")
    page = require("selectolax.lexbor", extra="documents", purpose="Reading HTML").LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "template", "noscript"])
    title, heading = page.css_first("head > title"), page.css_first("h1")
    if title and heading and title.text().split() == heading.text().split():
        title.decompose()
    # Only blocks part words: a separator around every tag would cut <b>密</b>码 in two.
    for node in page.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    text = join_chinese(page.root.text(), only_wrapped=False)
    blocks = (" ".join(block.split()) for block in text.split(_BREAK))
    return "\n".join(filter(None, blocks))


def _pdf(source: Source) -> str:
    pdfium = require("pypdfium2", extra="documents", purpose="Reading PDF")
    pages, size = [], 0
    with source.binary() as file, _PDFIUM:
        try:
            with pdfium.PdfDocument(file) as document:
                for page in document:
                    pages.append(page.get_textpage().get_text_bounded())
                    page.close()
                    if (size := size + len(pages[-1])) > 2 * MAX_TEXT_CHARACTERS:
                        break
        except pdfium.PdfiumError as error:
            raise source.fault(
                None, f"this is not a whole PDF, or it has a password ({error}). Save an open copy."
            ) from None
    text = _mend_words("\n".join(pages).replace("\r\n", "\n").replace("\0", ""))
    return join_chinese(text, only_wrapped=True)


def _mend_words(text: str) -> str:
    """`infor-mation` loses its hyphen and `well-known` keeps it. The rest of the text tells which."""
    broken = _BROKEN_WORD.findall(text.lower())
    words = set(re.findall(r"\w+", _BROKEN_WORD.sub(" ", text).lower())) if broken else set()
    hyphenates = any(head + tail in words for head, tail in broken)

    def mended(match: re.Match[str]) -> str:
        head, tail = match[1].lower(), match[2].lower()
        is_one = head + tail in words or (hyphenates and not {head, tail} <= words)
        return ("" if is_one else "-").join(match.groups())

    return re.sub("[\x02\ufffe]", "-", _BROKEN_WORD.sub(mended, text))


def _docx(source: Source) -> str:
    docx = require("docx", extra="documents", purpose="Reading docx")
    with source.binary() as file:
        source.check_archive(file, _MAX_DOCX_BYTES)
        _check_tags(source, sum(block.count(b"<") for _, block in source.xml_blocks(file)), _MAX_DOCX_TAGS)
        try:
            body = docx.Document(file).element.body
        except BadZipFile, KeyError, ValueError, SyntaxError:
            raise source.fault(
                None, "this is not a whole docx file, or it has a password. Save it again from Word."
            ) from None
    # Document.paragraphs would leave out tables, text boxes and tracked insertions.
    shown = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])"
    parts = (
        "\n" if node.tag.endswith("}p") else node.text
        for node in body.xpath(f"descendant::*[self::w:p or self::w:r][{shown}]")
    )
    return re.sub(r"\n{2,}", "\n", "".join(parts))
