"""Whatever a document holds is given, or its place is marked."""

import io
import zipfile
from pathlib import Path

import pytest

from ctxchat.tools.files.documents.extracting import extract
from ctxchat.tools.files.documents.kinds import kind_of
from ctxchat.tools.files.documents.pdf import pdf_text

SAMPLES = Path(__file__).parent / "documents"
KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
EXPECTED = {
    "form.pdf": """\
[Page 1]
Name:
Amount:
[Field n (after "Name:"): Jane Filled]
[Field a (after "Amount:"): 4711]
""",
    "marked.pdf": """\
[Page 1]
Rent is due monthly
Terms
Pets
Smoker
Cash
Card
[1 picture, not read]
[Link "Terms": https://example.com/terms]
[Field c1 (before "Pets"): checked (Yes)]
[Field c2 (before "Smoker"): not checked]
[Field pay (before "Cash"): not checked]
[Field pay (before "Card"): checked (card)]
[Field city (Your city): Bern]
[Field phone: not filled in]
[Comment by Ana: Zu hoch für uns]
[Added text: Paid]
[Highlight of "Rent"]

[Attached file invoice.xml, not read]
""",
    "contract.docx": """\
# Contract

1. First clause
2. Second clause

An interruption.

3. Third clause

The fee is [deleted: 100][inserted: 200]

Pay in ~~30~~ 60 days

Moved: MOVEDTEXT

Formula: $E=mc2$

Field: ACME Ltd

Shown [hidden: HIDDENTEXT]

| r0c0 | a\\|b | r0c2 |
| --- | --- | --- |
| Germany | r1c1 | r1c2 |
| [merged with above] | r2c1 | r2c2 |
""",
    "marked.docx": "Pay 10[comment by Ana: Too low]\n\n[Page header]\n\nConfidential\n\n[Page footer]\n\nACME Ltd\n",
    "sheet.xlsx": """\
[Sheet Sheet, as CSV from cell A1]
zip,pct,date,time,dur,money,err,thousands
2134,0.15,2026-03-04,09:30:00,"1 day, 13:30:00",1234.5,#DIV/0!,1500000
"[=A2+1, no saved value]",#N/A,#REF!,,,,,"[=SUM(H2:H2), no saved value]"
[Shown as 00000: A2]
[Shown as 0%: B2]
[Shown as "€"#,##0.00: F2]
""",
    "marked.xlsx": """\
[Sheet S, as CSV from cell A1]
Title,
0.1,"[=A2*2, no saved value]"
0.2,0.4
site,
[Link in A4: https://example.com/]
[Page header: Draft Page &P]
[Merged cells: A1:B1]
[Shown as 0%: A2:A3]
[Comment on A2 by Bo: Check this]
[Picture at D9: logo]
[Chart at H2, not read]
[Text box at D2: In thousands]

[Sheet C holds a chart, not read]
""",
    "marked.ods": """\
[Sheet S, as CSV from cell A1]
,,
,,
7,#DIV/0!,"[=1+1, no saved value]"
[Comment on A3 by Bo: Check this]
[Picture at D3, not read]
""",
}


def read(name):
    data = (SAMPLES / name).read_bytes()
    return extract(kind_of(name, data), data)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_document_is_given_whole(name):
    assert read(name) == EXPECTED[name]


def test_an_old_workbook_gives_its_errors_and_says_what_it_may_lack():
    text = read("errors.xls")
    assert "\n,a,#DIV/0!\n" in text
    assert "Save it as .xlsx" in text


def word_with(body, **parts):
    """Return the text of contract.docx with another body, and with further parts by their kind."""
    packed = io.BytesIO()
    with zipfile.ZipFile(SAMPLES / "contract.docx") as sample, zipfile.ZipFile(packed, "w") as changed:
        for name in sample.namelist():
            data = sample.read(name)
            if name == "word/document.xml":
                data = data.partition(b"<w:body>")[0] + f"<w:body>{body}</w:body></w:document>".encode()
            if name == "word/_rels/document.xml.rels":
                added = "".join(
                    f'<Relationship Id="{kind}" Type="{KINDS}/{kind}" Target="{kind}.xml"/>' for kind in parts
                )
                data = data.replace(b"</Relationships>", f"{added}</Relationships>".encode())
            changed.writestr(name, data)
        for kind, part in parts.items():
            changed.writestr(f"word/{kind}.xml", part)
    return extract("Word", packed.getvalue()).strip()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def field(instruction, settings="", value=""):
    start = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar></w:r>'
    saved = f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{run(value)}' if value else ""
    end = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    return f"{start}<w:r><w:instrText>{instruction}</w:instrText></w:r>{saved}{end}"


def shape(inside):
    return f"<w:r><w:pict><v:shape>{inside}</v:shape></w:pict></w:r>"


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


CHOICES = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Oslo"/><w:listEntry w:val="Bern"/></w:ddList>'
IN_A_PARAGRAPH = {
    "10<sup>2</sup>": run("10") + run("2", '<w:vertAlign w:val="superscript"/>'),
    "✓α": '<w:r><w:sym w:font="Wingdings" w:char="F0FC"/><w:sym w:font="Symbol" w:char="F061"/></w:r>',
    "[symbol F001 of the font Rare]": '<w:r><w:sym w:font="Rare" w:char="F001"/></w:r>',
    "漢(かん)": f"<w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>",
    "☒": field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>"),
    "☐": field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/></w:checkBox>'),
    "Bern": field("FORMDROPDOWN", CHOICES),
    "1 May": field("DATE", value="1 May") + field('XE "dates"'),
    "[field DATE, no saved value]": field("DATE"),
    "[field AUTHOR, no saved value]": '<w:fldSimple w:instr="AUTHOR"/>',
    r"x$\frac{a}{b}$": run("x") + f"<m:oMath><m:f><m:num>{math('a')}</m:num><m:den>{math('b')}</m:den></m:f></m:oMath>",
    "x$a$": run("x") + f"<m:oMath>{math('a')}<w:del>{math('+b')}</w:del></m:oMath>",
    "x$a+b$": run("x") + f"<m:oMath>{math('a')}<w:ins>{math('+b')}</w:ins></m:oMath>",
    "[text box]\n\nNote": shape(f"<v:textbox><w:txbxContent><w:p>{run('Note')}</w:p></w:txbxContent></v:textbox>"),
    "[drawing: DRAFT]": shape('<v:textpath string="DRAFT"/>'),
    "[embedded object]": "<w:r><w:object><o:OLEObject/></w:object></w:r>",
    "[chart]": '<w:r><w:drawing><wp:inline><c:chart xmlns:c="urn:chart"/></wp:inline></w:drawing></w:r>',
}


@pytest.mark.parametrize("expected", IN_A_PARAGRAPH)
def test_word_gives_or_marks_what_a_paragraph_holds(expected):
    assert word_with(f"<w:p>{IN_A_PARAGRAPH[expected]}</w:p>") == expected


def test_word_marks_a_deleted_row_and_an_embedded_document():
    deleted = "<w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
    row = f"<w:tr><w:trPr><w:del/></w:trPr><w:tc><w:p>{deleted}</w:p></w:tc></w:tr>"
    text = word_with(f"<w:tbl>{row}</w:tbl><w:altChunk/>")
    assert "[deleted: old]" in text
    assert text.endswith("[embedded document, not read]")


def test_a_numbered_heading_keeps_its_number():
    style = '<w:pPr><w:pStyle w:val="Heading1"/><w:numPr><w:ilvl w:val="0"/><w:numId w:val="5"/></w:numPr></w:pPr>'
    text = word_with(f"<w:p>{style}{run('Scope')}</w:p><w:p>{style}{run('Fees')}</w:p>")
    assert text == "# 1. Scope\n\n# 2. Fees"


def test_a_footnote_is_given_as_fully_as_the_body():
    area = run("5 m") + run("2", '<w:vertAlign w:val="superscript"/>')
    notes = f'<w:footnotes xmlns:w="{WORD}"><w:footnote w:id="2"><w:p>{area}</w:p></w:footnote></w:footnotes>'
    text = word_with(f'<w:p>{run("Small")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>', footnotes=notes)
    assert text == "Small[^1]\n\n[^1]: 5 m<sup>2</sup>"


@pytest.mark.parametrize(
    ("drawn", "is_marked"),
    [
        ("100 100 m 150 180 l 200 140 l 250 220 l S", True),  # a line chart
        ("0 0 1 rg 100 100 20 80 re f 130 100 20 50 re f", True),  # a bar chart
        ("100 100 80 20 re S 180 100 80 20 re S 50 90 m 500 90 l S", False),  # a table's cells and a rule
        ("90 600 430 4 re f", False),  # a thick rule
        ("0.9 g 60 690 300 30 re f", False),  # shading behind the text
    ],
)
def test_a_pdfs_chart_is_marked_and_its_tables_are_not(drawn, is_marked):
    content = f"{drawn} BT /F 12 Tf 72 700 Td (Sales) Tj ET"
    pdf = f"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length {len(content)}>> stream
{content}
endstream endobj
trailer <</Root 1 0 R>>"""
    text = "".join(pdf_text(pdf.encode()))
    assert "Sales" in text and ("[A chart" in text) == is_marked
