import json
import time
import zipfile

import docx
import pytest

from textkin.errors import InputError
from textkin.files.documents import read_document
from textkin.files.markdown import outline_of
from textkin.files.outline import Outline
from textkin.files.records import Fields, read_records
from textkin.files.source import Source
from textkin.text.folding import fold_words
from textkin.text.passages import context, split_passages, word_starts

TRANSITIONAL = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
STRICT = "http://purl.oclc.org/ooxml/officeDocument/relationships"


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        """Of a text, of bytes, or of a zip archive's parts."""
        if isinstance(content, dict):
            with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
                for part, text in content.items():
                    archive.writestr(part, text)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(Source(tmp_path / name, name))

    return read


def cite(document, words):
    offset = document.text.index(words)
    outline = document.outline
    return outline.headings_at(offset), outline.page_at(offset), outline.line_at(offset)


def blocks(document):
    starts = document.outline.blocks
    return [document.text[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True)]


MARKDOWN = """---
title: "Staff guide"
layout: post
---
# Leave

Ask [your **man**ager](https://example.com/x?token=1) or 请**假**.
![photo](data:image/png;base64,AAAA)
<!-- a note
of two lines -->

## Sick days

3. Call in
4. Rest

| Code | Days |
|---|---|
| E1 | 10<sup>3</sup> |

```sh
# no heading

ls
```

<h1 align="center">
Pay</h1>

A `List<T>` is no Map<String>, a <script> hides nothing later.

The end ~~100~~80.
"""


def test_markdown_is_read_without_its_markup(read):
    document = read("a.md", MARKDOWN)
    assert blocks(document) == [
        *("Staff guide", "Leave", "Ask your manager or 请假.", "Sick days", "3. Call in", "4. Rest"),
        *("Code | Days", "E1 | 10^3", "# no heading\n\nls", "Pay"),
        *("A List<T> is no Map<String>, a <script> hides nothing later.", "The end ~~100~~ 80."),
    ]
    assert document.outline.title == "Staff guide"
    assert cite(document, "manager") == (("Leave",), None, 7)
    assert cite(document, "E1") == (("Leave", "Sick days", "Code | Days"), None, 19)
    assert cite(document, "ls") == (("Leave", "Sick days"), None, 24)
    assert cite(document, "The end") == (("Pay",), None, 32)
    assert Outline.from_json(json.loads(json.dumps(document.outline.to_json()))) == document.outline


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        (
            "- [x] laptops\n- [ ] phones\n\n1. [x] desks\n\n2. chairs",
            "[x] laptops\n[ ] phones\n1. [x] desks\n2. chairs",
        ),
        ("~~It is **50**.~~ It is 80, <s>9</s>\n\n3~5 or 7~10", "~~It is 50.~~ It is 80, ~~9~~\n3~5 or 7~10"),
        (
            "**注意：**请先断电，按**“确定”**键。**Note：**see `**“甲”**乙`",
            "注意：请先断电，按“确定”键。Note：see **“甲”**乙",
        ),
        (
            '!!! warning "Back up"\n\n    It erases **all**.\n\n    ??? tip\n\t\tSee [this](x).'
            "\n\nEnd\n\n    **code**",
            "Warning: Back up\nIt erases all.\nTip\nSee this.\nEnd\n**code**",
        ),
        ("```\n!!! note\n    **a**\n```", "!!! note\n    **a**"),
    ],
)
def test_markdown_keeps_only_the_marks_that_change_its_meaning(read, markup, seen):
    assert read("a.md", markup).text == seen


def test_a_string_has_an_outline_as_it_stands():
    text = "# A\n\none\nruns on\n\n```\n# code\n```\n## B\n- x\n- y\n\n第一段。\n第二段。"
    outline = outline_of(text)
    assert [text[start : start + 3] for start in outline.blocks] == [
        *("# A", "one", "```", "## ", "- x", "- y", "第一段", "第二段")
    ]
    assert (outline.headings_at(text.index("y")), outline.line_at(text.index("y"))) == (("A", "B"), 11)


@pytest.mark.parametrize("name", ["a.text", "a.md"])
def test_wrapped_chinese_is_joined_and_keeps_its_lines(read, name):
    lines = ["员工出差期间发生的交通费用应当在返回以后报", "销完毕，并且由部门主管签字确认之后交给财务。"]
    document = read(name, "\n".join(["", "第二章 费用", "", *lines, "", "张三", "李四"]))
    assert "报销" in document.text
    assert "张三\n李四" in document.text
    assert cite(document, "销完毕") == (("第二章 费用",), None, 5)


@pytest.mark.parametrize("name", ["a.text", "a.md", "a.html"])
def test_what_cannot_be_seen_parts_no_word(read, name):
    saved = (
        f"\x1b[1minter\xadnational 报\u200b销, ⻓江⼤桥, 通　　知 data:image/png;base64,{'QUJD' * 99}\n\nend"
    )
    document = read(name, saved)
    assert document.text.split() == ["international", "报销,", "长江大桥,", "通知", "end"]
    assert cite(document, "end")[2] == 3


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        (
            "<style>p {}</style><script>x = '<p>'</script><!-- a --><p>重置<b>密</b>码 &amp;\n more",
            "重置密码 & more",
        ),
        ("<p>如何重置密\n   码，\n请看</p>\n<p>下文<br>and", "如何重置密码，请看\n下文\nand"),
        ("<table><tr><td>a<td><p>b<p>c<tr><td>d</table>e", "a | b c\nd\ne"),
        ("<ruby>春<rp>(<rt>chūn<rp>)</ruby><ruby>天<rt>tiān</rt></ruby>来了", "春天来了"),
        (
            "10<sup>3</sup>, 25<sup><a href='#n'>1</a></sup>, 1<sup>st</sup>, H<sub>2</sub>O",
            "10^3, 25, 1st, H2O",
        ),
        ("<del>100</del>80 <s>20</s>15", "80 ~~20~~ 15"),
        ("<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>x</annotation></math>", "3 1/2"),
        ("<nav>Home</nav><p hidden>a<p>报<i style='display: none'><i>x</i>y</i>销", "报销"),
        (
            "<style>/* a */ i.up, p {vertical-align: super}</style>10<i class='a up'>3</i>, 2<b class=up>5",
            "10^3, 25",
        ),
        (
            "<style>.a {display: none} @media print {.x {} .b {display: none}}</style>"
            "1<span class=a>9</span><span class=b>2</span><div class=a>Answer</div>",
            "12\nAnswer",
        ),
        ("10<span style='position: relative; top: -0.33em'>3</span>", "10^3"),
        ("<p style='display: flex'><a>Ho<b>me</b></a><a>12</a>34", "Home 12 34"),
        ("<p style='text-decoration: line-through'>a<p>b", "~~a~~\nb"),
        (
            "<a href='#m'>Skip to content</a><header><h1>Site</h1><ul><li>Home</ul></header>"
            "<div class='a toc'>Index</div>"
            "<blockquote>Be<footer>Ann</footer></blockquote><footer>Legal</footer>",
            "Site\nBe\nAnn",
        ),
        ("<h2>Title<a href='#title'>¶</a></h2><svg><title>icon</title></svg>", "Title"),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol><pre>if x:\n  y</pre>", "3. a\nb\n4. c\nif x:\n  y"),
    ],
)
def test_html_gives_what_a_reader_sees(read, markup, seen):
    assert read("a.html", markup).text == seen


def test_html_has_headings_and_lines_even_inside_a_table(read):
    markup = "<title>Help</title>\n<script>\n\n</script>\n"
    markup += "<table><tr><td><h1>VPN</h1><h3><p>Mac</h3>\n<p\nid=a>One\nTwo"
    document = read("a.html", markup)
    assert document.outline.title == "Help"
    assert cite(document, "Two") == (("VPN", "Mac"), None, 8)


@pytest.mark.parametrize(
    ("text", "declared", "encoding"),
    [
        ("返品は商品到着後", "Shift_JIS", "cp932"),
        ("да", "koi8-r", "koi8-r"),
        ("朱镕基", "gb2312", "gbk"),
        ("如何重置密码", "gb2312", "utf-8"),
        ("如何重置密码", "", "gb18030"),
    ],
)
def test_html_is_read_in_its_charset(read, text, declared, encoding):
    meta = f'<meta charset="{declared}">' * bool(declared)
    assert read("a.html", f"{meta}<p>{text}".encode(encoding)).text == text


@pytest.mark.parametrize(
    "before",
    ["<p " + " ".join(f"a{n}=1" for n in range(100_000)) + ">", "<div>" * 30_000, "<pre>a" + "\n" * 500_000],
    ids=["wide", "deep", "blank"],
)
def test_html_of_any_shape_is_read_quickly(read, before):
    start = time.process_time()
    assert read("a.html", f"{before}words").text.endswith("words")
    assert time.process_time() - start < 3


def links(*targets, kinds=TRANSITIONAL):
    listed = (f'<Relationship Id="{to}" Type="{kinds}/{kind}" Target="{to}"/>' for kind, to in targets)
    return f"<Relationships>{''.join(listed)}</Relationships>"


def word(body, kinds=TRANSITIONAL, **parts):
    return {
        "_rels/.rels": links(("officeDocument", "word/main.xml"), kinds=kinds),
        "word/_rels/main.xml.rels": links(("image", "NULL"), *((name, name) for name in parts), kinds=kinds),
        "word/main.xml": f'<document xmlns="{kinds}/main"><body>{body}</body></document>',
        **{f"word/{name}": f"<{name}>{markup}</{name}>" for name, markup in parts.items()},
    }


def run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


BOX = f"<txbxContent><p>{run('Draft')}</p></txbxContent>"


@pytest.mark.parametrize("kinds", [TRANSITIONAL, STRICT])
@pytest.mark.parametrize(
    ("paragraph", "seen"),
    [
        (f"{run('如何')}<del>{run('old')}</del><ins>{run('退款')}</ins>{run('x', '<vanish/>')}", "如何退款"),
        (
            f"{run('War')}<r><Choice>{BOX}</Choice><Fallback>{BOX}</Fallback></r>{run('ranty')}",
            "Warranty\nDraft",
        ),
        (f"<r><ruby><rt>{run('chūn')}</rt><rubyBase>{run('春')}</rubyBase></ruby></r>{run('天')}", "春天"),
        (f"<oMath>{run('cost=3')}<f><num>{run(1)}</num><den>{run(2)}</den></f></oMath>", "cost=3 1/2"),
        (
            run(10) + run(3, "<vertAlign val='superscript'/>") + run(" 2") + run(5, "<position val='8'/>"),
            "10^3 2^5",
        ),
        (f"{run(25)}<r><footnoteReference id='2'/></r>{run(' each')}", "25 each\nWith tax"),
        (
            f"{run('5 ')}<r><sym font='Symbol' char='F06D'/><t>g e</t><noBreakHyphen/><t>mail</t></r>",
            "5 μg e-mail",
        ),
        (f"<r><instrText>HYPERLINK x</instrText></r>{run(100, '<strike/>')}{run(80)}", "~~100~~ 80"),
        (f"<r><rPr strike='sngStrike'/><t>100</t></r>{run(80)}", "~~100~~ 80"),
        (f"<pPr><framePr dropCap='drop'/></pPr>{run('O')}</p><p>{run('nce')}", "Once"),
    ],
)
def test_docx_gives_what_a_reader_sees(read, kinds, paragraph, seen):
    footnotes = f"<footnote id='2'><p>{run('With tax')}</p></footnote>"
    assert read("a.docx", word(f"<p>{paragraph}</p>", kinds, footnotes=footnotes)).text == seen


def test_docx_has_headings_rows_and_list_numbers(read, tmp_path):
    saved = docx.Document()
    for text, style in (
        ("Guide", "Title"),
        ("Leave", "Heading 1"),
        ("Sick", "Heading 2"),
        ("a", "List Bullet"),
    ):
        saved.add_paragraph(text, style)
    saved.add_paragraph("Call", "List Number")
    saved.add_paragraph("Rest", "List Number")
    for cell, text in zip(saved.add_table(1, 2).row_cells(0), ("E1", "12\n34"), strict=True):
        cell.text = text
    saved.sections[0].header.paragraphs[0].text = "Running header"
    saved.save(tmp_path / "saved")
    document = read("a.docx", (tmp_path / "saved").read_bytes())
    assert blocks(document) == ["Guide", "Leave", "Sick", "a", "1. Call", "2. Rest", "E1 | 12\n34"]
    assert (document.outline.title, cite(document, "E1")) == ("Guide", (("Leave", "Sick"), None, None))


def test_docx_spells_out_the_numbers_of_its_clauses(read):
    level = "<lvl ilvl='{}'><start val='{}'/><numFmt val='{}'/><lvlText val='{}'/></lvl>"
    levels = level.format(0, 10, "chineseCounting", "第%1章") + level.format(1, 1, "lowerRoman", "(%2)")
    numbering = (
        f"<abstractNum abstractNumId='0'>{levels}</abstractNum><num numId='1'><abstractNumId val='0'/></num>"
    )
    item = "<p><pPr><numPr><ilvl val='{}'/><numId val='1'/></numPr></pPr>" + run("总则") + "</p>"
    document = read("a.docx", word("".join(map(item.format, (0, 1, 1, 0, 1))), numbering=numbering))
    assert document.text.split()[::2] == ["第十章", "(i)", "(ii)", "第十一章", "(i)"]
    assert document.outline.headings_at(len(document.text) - 1) == ("第十一章 总则",)


def test_docx_without_styles_has_headings_in_large_bold_type(read):
    large = ("用车规定", "一、申请", "警告", "请提前申请。", "2. Fuel")
    body = "".join(f"<p>{run(text, '<b/><sz val="32"/>')}</p><p>{run('Text')}</p>" for text in large)
    headings = read("a.docx", word(body)).outline.headings
    assert [each[1:] for each in headings] == [(3, "用车规定"), (4, "一、申请"), (4, "2. Fuel")]


def shape(text, role="body"):
    return f"<sp><nvSpPr><nvPr><ph type='{role}'/></nvPr></nvSpPr><txBody><p>{run(text)}</p></txBody></sp>"


def test_a_slide_is_a_page_under_its_title(read):
    cells = "".join(f"<tc><txBody><p>{run(text)}</p></txBody></tc>" for text in "ab")
    slides = {
        "z": f"<sld>{shape('Up by half')}{shape(1, 'sldNum')}{shape('Sales', 'title')}<tr>{cells}</tr></sld>",
        "blank": "<sld/>",
        "hidden": f"<sld show='0'>{shape('Old')}</sld>",
        "a": f"<sld>{shape('Costs')}<grpSp>{shape('Down')}</grpSp><relIds dm='art'/><p/></sld>",
    }
    listed = "".join(f'<sldId id="1" r:id="{name}"/>' for name in slides)
    parts = {
        "_rels/.rels": links(("officeDocument", "deck")),
        "deck": f'<presentation xmlns:r="{TRANSITIONAL}"><sldIdLst>{listed}</sldIdLst></presentation>',
        "_rels/deck.rels": links(*(("slide", name) for name in slides)),
        "_rels/z.rels": links(("notesSlide", "notes")),
        "_rels/a.rels": links(("diagramData", "art")),
        "notes": f"<notes>{shape('Say why')}</notes>",
        "art": f"<dataModel><pt><t><p>{run('Step')}</p></t></pt></dataModel>",
    }
    document = read("a.pptx", parts | slides)
    assert blocks(document) == ["Sales", "Up by half", "a | b", "Say why", "Costs", "Down", "Step"]
    assert cite(document, "Say why") == (("Sales",), 1, None)
    assert cite(document, "Down") == (("Costs",), 4, None)


def cell(text="", properties="", attributes=""):
    return f"<tc {attributes}><tcPr>{properties}</tcPr><p>{run(text)}</p></tc>"


def table(*rows):
    return f"<tbl>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbl>"


TOP, BELOW = "<vMerge val='restart'/>", "<vMerge/>"
HEAD = cell() + cell("Grade") + cell("Hotel")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "||Grade|Hotel|\n|-|-|-|\n|York|Staff|120|\n|York|Chief|120|\n|Other||90|\n\nEnd"),
        (
            "a.html",
            "<table><thead><tr><td><td>Grade<td rowspan=2>Hotel<tbody><tr><td rowspan=3>York<td>Staff"
            "<td rowspan=3>1<b>20</b><tr></tr><tr><td>Chief<tr><td colspan=2>Other<td>90</table>End",
        ),
        (
            "a.docx",
            word(
                table(
                    f"<trPr><gridBefore val='1'/></trPr>{cell('Grade')}{cell('Hotel')}",
                    cell("York", TOP) + f"<sdt>{cell('Staff')}{cell(120, TOP)}</sdt>",
                    cell("", BELOW) + cell("Chief") + cell("", BELOW),
                    cell("Other", "<gridSpan val='2'/>") + cell(90),
                )
                + f"<p>{run('End')}</p>"
            ),
        ),
        (
            "a.docx",  # As PowerPoint marks merges.
            word(
                table(
                    HEAD,
                    cell("York", "", "rowSpan='2'") + cell("Staff") + cell(120, "", "rowSpan='2'"),
                    cell("", "", "vMerge='1'") + cell("Chief") + cell("", "", "vMerge='1'"),
                    cell("Other", "", "gridSpan='2'") + cell("", "", "hMerge='1'") + cell(90),
                )
                + f"<p>{run('End')}</p>"
            ),
        ),
    ],
    ids=["markdown", "html", "word", "powerpoint"],
)
def test_cells_stay_in_their_columns_under_their_header(read, name, content):
    document = read(name, content)
    assert blocks(document) == [
        "| Grade | Hotel",
        "York | Staff | 120",
        "York | Chief | 120",
        "Other |  | 90",
        "End",
    ]
    assert [cite(document, words)[0] for words in ("Hotel", "York", "90", "End")] == [
        *((), ("| Grade | Hotel",), ("| Grade | Hotel",), ())
    ]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ("<th rowspan=2>City<th colspan=2>Limit<tr><th>Day<th>Night", ("City | Limit / City | Day | Night",)),
        ("<td colspan=3>Prices<tr><td>City<td>Day<td>Night", ("City | Day | Night",)),
        ("<th>A<th>B<tr><td><table><tr><th>C<th>D<tr><td>1<td>2</table><td>3", ("A | B",)),
        ("<th>Name<td>Ann", ()),
        ("<td>Leeds<td>Staff<td>120", ()),
        ("<td>Home<td>Shop<td>Help<tr><td><h1>Title</h1>", ("Title",)),
    ],
)
def test_only_a_row_that_names_columns_is_a_header(read, rows, header):
    assert cite(read("a.html", f"<table><tr>{rows}<tr><td>York<td>5"), "York")[0] == header


def test_huge_merges_cost_little(read):
    merged = f"<td rowspan=0 colspan=999999999>{'word ' * 99}"
    text = read("a.html", f"<table><tr>{merged * 200}{'<tr><td>x' * 2000}").text
    assert len(text) < 2_000_000
    assert text.count("x") == 2000


@pytest.mark.parametrize("is_file", [True, False])
def test_every_passage_of_a_long_table_has_its_header(read, is_file):
    markup = "# Faults\n\nCode | Covered\n-|-\n" + "E1 | No\n" * 29 + "\nAsk us."
    text, outline = read("a.md", markup) if is_file else (markup, outline_of(markup))
    outline = Outline.from_json(json.loads(json.dumps(outline.to_json())))
    first, *later, last = split_passages(text, word_starts([text])[0], 40, outline)
    assert "Covered" in text[slice(*first)]
    assert "E1" in text[slice(*first)]
    assert {context(text, span, outline) for span in later} == {"Faults\nCode | Covered\n"}
    assert {outline.headings_at(end - 1) for _, end in later} == {("Faults", "Code | Covered")}
    assert (text[slice(*last)], context(text, last, outline)) == ("Ask us.", "Faults\n")


BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="book/index.opf"/></container>',
    "book/index.opf": """<package><metadata><title>Tales</title></metadata><manifest>
        <item id="a" href="a.xhtml"/><item id="b" href="b%20b.xhtml"/><item id="n" href="toc.ncx"/>
        <item id="s" href="s.css" media-type="text/css"/></manifest>
        <spine><itemref idref="b"/><itemref idref="a"/></spine></package>""",
    "book/toc.ncx": "<ncx><navMap><navPoint><navLabel>Spring</navLabel></navPoint></navMap></ncx>",
    "book/b b.xhtml": "<html><head><title/></head><body><p>Spring</p><p>春天来了</p></body></html>",
    "book/a.xhtml": '<p>Ra<span epub:type="pagebreak">7</span>i<span class="x">8</span>n</p>',
    "book/s.css": ".x { display: none }",
}


def test_a_book_is_read_in_the_order_of_its_spine(read):
    document = read("a.epub", BOOK)
    assert (document.outline.title, blocks(document)) == ("Tales", ["Spring", "春天来了", "Rain"])
    assert cite(document, "Rain") == (("Spring",), None, None)


@pytest.mark.parametrize(
    ("name", "parts", "message"),
    [
        ("a.epub", BOOK | {"META-INF/encryption.xml": '<e><CipherReference URI="book/a.xhtml"/></e>'}, "DRM"),
        ("a.epub", word(""), "not a whole epub"),
        ("a.pptx", word(""), "not a whole pptx"),
        ("a.docx", word("<p>"), "not a whole docx"),
        (
            "a.docx",
            word("") | {"word/main.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a><body/></a>'},
            "not a whole",
        ),
        ("a.docx", word("<a>" * 5000 + "</a>" * 5000), "nest too deep"),
        ("a.docx", word("<p/>" * 2_000_000), "over 2,000,000 tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_package_is_refused(read, name, parts, message):
    with pytest.raises(InputError, match=message):
        read(name, parts)


def test_a_package_may_unpack_only_so_far(read, monkeypatch):
    monkeypatch.setattr("textkin.files.package._MAX_BYTES", 5000)
    assert read("a.epub", BOOK | {"book/photo.jpg": "x" * 9000}).text
    with pytest.raises(InputError, match="unpacks to over 5,000 bytes"):
        read("a.epub", BOOK | {"book/a.xhtml": "x" * 9000})


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


@pytest.fixture
def printed(page, read):
    def printed(markup, **options):
        page.set_content(markup)
        return read("a.pdf", page.pdf(**options))

    return printed


def test_a_pdf_gives_every_page_and_a_scan_is_reported(printed, tmp_path):
    document = printed("<p>Page one</p><p style='break-before: page'>Page two</p>")
    assert (document.text, cite(document, "two")) == ("Page one\nPage two", ((), 2, None))
    with pytest.raises(InputError, match="OCR"):
        printed("<svg><circle r='50'/></svg>")
    assert [row.skipped for row in read_records(Source(tmp_path, "here"), Fields())] == [
        "PDFs without text, such as scans"
    ]


PROSE = "员工出差期间发生的交通费用应当在返回以后报销完毕，并且由部门主管签字确认之后交给自己的财务人员。"


@pytest.mark.parametrize(
    "style", ["width: 13em", "columns: 2; text-align: justify", "letter-spacing: .3em; text-indent: 2em"]
)
def test_a_pdf_paragraph_runs_on_over_lines_columns_and_pages(printed, style):
    wide = "摘要：本文件说明各项规定，请认真阅读。"
    document = printed(
        f"<h1>员工手册</h1>{wide}<h2>第二章 发票</h2><div style='{style}'><p>{PROSE * 16}<p>The end.</div>",
        width="12cm",
        height="12cm",
        margin={"top": "2cm", "bottom": "2cm"},
        display_header_footer=True,
        header_template="<p style='font-size: 9px'>内部资料</p>",
        footer_template="<p style='font-size: 9px'>Acme, <span class=pageNumber></span></p>",
    )
    assert blocks(document) == ["员工手册", wide, "第二章 发票", PROSE * 16, "The end."]
    assert len(document.outline.pages) > 1
    assert cite(document, "The end") == (("员工手册", "第二章 发票"), len(document.outline.pages), None)


@pytest.mark.parametrize(
    "markup",
    [
        "<table cellpadding=20><tr valign=top><td>E1<td width=80>{}<td>12</table>",
        "<table><tr><td width=80>{}<td>12</table>",
        "<p style='writing-mode: vertical-rl; height: 10em'>{}",
    ],
)
def test_a_pdf_joins_the_lines_of_a_cell_or_of_vertical_text(printed, markup):
    assert PROSE[:23] in printed(markup.format(PROSE[:23])).text


@pytest.mark.parametrize("align", ["top", "middle", "bottom"])
def test_a_pdf_keeps_a_row_whole_under_its_header(printed, align):
    long = "The relay draws too much current and has been switched off"
    rows = [("E1", long, "Call us", "No"), ("E2", "Blocked", long, "Yes"), ("E3", long, long, "No")]
    rows += [("E4", "It leaks in the base of the lower tray", "Call us", "No")]
    cells = "".join(f"<tr valign={align}><td>{'<td>'.join(row)}" for row in rows)
    document = printed(
        f"<table width=480 cellpadding=4><tr><th>Code<th>Cause<th>Remedy<th>Covered{cells}</table>"
        "<p><b>Warning</b><p>Never work alone."
    )
    assert blocks(document)[1:5] == [*map(" ".join, rows)]
    assert (cite(document, "E3")[0], cite(document, "Never")[0]) == (("Code Cause Remedy Covered",), ())


def test_a_pdf_in_narrow_columns_with_footnotes_and_larger_latin_type(printed):
    latin = "<span style='font-size: 18.5px'>{}</span>".format
    document = printed(
        f"<p style='width: 20em'>{(PROSE[:22] + latin('Sky')) * 5}<br>{latin('Sky Box Office')}</p>"
        "<div style='display: flex; gap: 2em; text-align: justify; text-align-last: justify'>"
        f"<div style='width: 14em'>{PROSE[:42]}<p style='font-size: 10px'>1 A note.</div>"
        f"<div style='width: 14em; text-align-last: left'>{PROSE[42:]}</div></div>"
    )
    assert not document.outline.headings
    assert PROSE in document.text


def test_a_pdf_keeps_rows_that_only_look_alike(printed):
    rows = [f"E{number} costs {number * 7}" for number in range(100, 130)]
    assert blocks(printed("".join(f"<p style='margin: 2em'>{row}" for row in rows), height="8cm")) == rows


def test_a_pdf_gives_what_a_reader_sees(printed):
    document = printed(
        "<p>It is 10<sup>3</sup> of H<sub>2</sub>O.<p><ruby>春<rt>chūn</ruby><ruby>天<rt>tiān</ruby>来了。"
        "<p style='letter-spacing: .5em'>WARRANTY TERMS<p>苹果<br>香蕉<p>Tea ............ 3"
        "<p style='position: fixed; top: 0; rotate: -30deg; font-size: 60px'>DRAFT"
    )
    assert blocks(document) == ["It is 10^3 of H2O.", "春天来了。", "WARRANTY TERMS", "苹果", "香蕉", "Tea 3"]


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        ("It is a well-<br>known and full-<br>time rule.", "It is a well-known and full-time rule."),
        (
            "Some infor-<br>mation is well-<br>known in 2019-<br>2020.",
            "Some information is well-known in 2019-2020.",
        ),
    ],
)
def test_a_pdf_keeps_only_the_hyphens_that_were_typed(printed, markup, seen):
    assert printed(markup).text == seen


@pytest.mark.parametrize(
    ("typed", "folded"),
    [
        ("⻓江⻔票⻄安⻋站", "长江门票西安车站"),
        ("报\u200b销\u202c单", "报销单"),
        ("10³ 6½ m² ①2", "10 3 6 1⁄2 m2 1 2"),
    ],
)
def test_keywords_are_folded_as_they_look(typed, folded):
    assert fold_words([typed]) == [folded]
