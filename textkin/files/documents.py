"""A whole file as one text, with its outline."""

from textkin.files.builder import cleaned
from textkin.files.epub import read_epub
from textkin.files.html import read_html
from textkin.files.markdown import read_markdown, read_plain
from textkin.files.office import read_docx, read_pptx
from textkin.files.outline import Document
from textkin.files.pdf import read_pdf
from textkin.files.source import MAX_TEXT_CHARACTERS, Source

_TEXT_READERS = {"text": read_plain, "markdown": read_markdown, "html": read_html}
_FILE_READERS = {"pdf": read_pdf, "docx": read_docx, "pptx": read_pptx, "epub": read_epub}
DOCUMENT_FORMATS = (*_TEXT_READERS, *_FILE_READERS)

_MAX_MARKUP, _MAX_TAGS = 5 * MAX_TEXT_CHARACTERS, 1_000_000


def read_document(source: Source) -> Document:
    """The file's text; an error if it has none. Formats with columns are read as they are written."""
    document = extract(source)
    if not document.text:
        raise source.fault(None, "it has no text. If it is a scan, run OCR on it first.")
    return document


def extract(source: Source) -> Document:
    if source.path.is_dir() or source.format in ("workbook", "parquet"):
        raise source.fault(
            None, "it is not one document. Give a text, Markdown, HTML, PDF, docx, pptx or EPUB file."
        )
    if source.format in _FILE_READERS:
        document = _FILE_READERS[source.format](source)
    else:
        document = _TEXT_READERS.get(source.format or "", read_plain)(_markup(source))
    document = cleaned(document)
    source.check_text(len(document.text))
    return document


def _markup(source: Source) -> str:
    pieces, size, has_markup = [], 0, source.format in ("markdown", "html")
    for piece in source.pieces():
        pieces.append(piece)
        source.check_text(size := size + len(piece), _MAX_MARKUP if has_markup else MAX_TEXT_CHARACTERS)
    markup = "".join(pieces)
    source.check_tags(markup.count("<") * has_markup, _MAX_TAGS)
    return markup
