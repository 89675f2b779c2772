import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from textkin.errors import InputError
from textkin.files.documents import read_document
from textkin.files.records import Fields, read_records
from textkin.files.source import Source


def text_of(path):
    return read_document(Source(path, path.name))


def print_pdf(browser, markup, path):
    page = browser.new_page()
    page.set_content(markup)
    page.pdf(path=path)


def test_html_gives_what_a_reader_sees(tmp_path):
    markup = (
        "<title>Help</title><style>p {}</style><script>x = 1</script><!-- note -->"
        "<p>如何重置<b>密</b>码 &amp;\n more</p><table><tr><td>a<td>b</table>c<br>d"
    )
    (tmp_path / "a.html").write_text(markup, encoding="gb18030")
    assert text_of(tmp_path / "a.html") == "Help\n如何重置密码 & more\na\nb\nc\nd"


def test_docx_gives_its_tables_and_accepted_changes(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("如何")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>old</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>退款</w:t></w:r></w:ins>"))
    document.add_table(1, 1).cell(0, 0).text = "In a cell"
    document.add_paragraph("The end")
    document.save(tmp_path / "a.docx")
    assert text_of(tmp_path / "a.docx") == "如何退款\nIn a cell\nThe end"


def test_a_pdf_gives_every_page_and_a_scan_is_reported(browser, tmp_path):
    print_pdf(browser, "<p>Page one</p><p style='break-before: page'>Page two</p>", tmp_path / "a.pdf")
    print_pdf(browser, "<svg><circle r='50'/></svg>", tmp_path / "scan.pdf")
    assert [row.text or row.skipped for row in read_records(Source(tmp_path, "here"), Fields())] == [
        "Page one\nPage two",
        "PDFs without text, such as scans",
    ]
    with pytest.raises(InputError, match="OCR"):
        text_of(tmp_path / "scan.pdf")
