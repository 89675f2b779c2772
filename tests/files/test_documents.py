import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from textkin.errors import InputError
from textkin.files.documents import read_document
from textkin.files.records import Fields, read_records
from textkin.files.source import Source


def text_of(path):
    return read_document(Source(path, path.name)).text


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


def test_a_title_that_is_also_the_heading_is_read_once(tmp_path):
    (tmp_path / "a.html").write_text("<title>VPN</title><h1> VPN</h1><p>Install it")
    assert text_of(tmp_path / "a.html") == "VPN\nInstall it"


def test_html_that_nests_without_end_is_refused_and_a_long_page_is_read(tmp_path):
    (tmp_path / "open.html").write_text("<div>a" * 70_000)
    with pytest.raises(InputError, match="nest 70,000 deep"):
        text_of(tmp_path / "open.html")
    (tmp_path / "closed.html").write_text("<div>a</div>" * 70_000)
    assert text_of(tmp_path / "closed.html").split() == ["a"] * 70_000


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


def test_a_wrap_in_html_source_parts_no_chinese_word(tmp_path):
    (tmp_path / "a.html").write_text("<p>如何重置密\n   码，\n请 看</p>\n<p>下文</p>", encoding="utf-8")
    assert text_of(tmp_path / "a.html") == "如何重置密码，请 看\n下文"


def test_a_pdf_joins_wrapped_lines_and_not_headings(browser, tmp_path):
    body = "发票可以在订单完成之后申请，电子发票会在三个工作日之内发送到您填写的邮箱。"
    markup = f"<h3>第二章 发票</h3><p style='width: 20em'>{body}</p><p>It is a well-<br>known rule.</p>"
    print_pdf(browser, markup, tmp_path / "a.pdf")
    assert text_of(tmp_path / "a.pdf") == f"第二章 发票\n{body}\nIt is a well-known rule."


def test_a_pdf_that_hyphenates_has_its_words_mended(browser, tmp_path):
    markup = "Some infor-<br>mation is well-<br>known, and information is known well by every-<br>body."
    print_pdf(browser, markup, tmp_path / "a.pdf")
    assert text_of(tmp_path / "a.pdf") == (
        "Some information is well-known, and information is known well by everybody."
    )
