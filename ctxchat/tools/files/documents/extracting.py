"""Takes the text out of a document. Only the worker process imports this."""

import csv
import io
import zipfile
from collections.abc import Iterator

from ctxchat.tools.files.documents.kinds import LARGEST_UNPACKED, MOST_CHARACTERS, OLE, Kind, Unreadable

TOO_LARGE = "unpacks to more than can be read. Save the part that matters as a file of its own."
_LOCKED = "is locked with a password. Save a copy without one."


def extract(kind: Kind, data: bytes) -> str:
    parts, size = [], 0
    try:
        _check_container(data)
        for part in {"PDF": _pdf, "Word": _word, "Excel": _excel}[kind](data):
            parts.append(part)
            if (size := size + len(part)) > MOST_CHARACTERS:
                raise Unreadable(TOO_LARGE)
    except (Unreadable, MemoryError, ImportError):
        raise
    except Exception as error:  # each library has many ways to fail on a broken file
        if "limit exceeded" in str(error):  # calamine, of a sheet whose cells lie far apart
            raise Unreadable(TOO_LARGE) from None
        raise Unreadable(f"is damaged, or is no {kind} file. Open it and save it again.") from None
    return "".join(parts).strip("\n") + "\n"


def _check_container(data: bytes) -> None:
    if data.startswith(OLE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable(_LOCKED)
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.infolist()) > LARGEST_UNPACKED:
                raise Unreadable(TOO_LARGE)


def _pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable(_LOCKED) from None
        raise
    any_text = False
    for number, page in enumerate(document, 1):
        # PDFium writes \x02 for a hyphen that ends a line.
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
        page.close()
        any_text |= bool(text)
        yield f"[Page {number}]\n{text}\n\n" if text else f"[Page {number} has no text. It may be a scan.]\n\n"
    if not any_text:
        raise Unreadable("has no text, so it is probably a scan. Run OCR on it, or attach its pages as images.")


def _word(data: bytes) -> Iterator[str]:
    import mammoth
    from markdownify import markdownify

    if data.startswith(OLE):
        raise Unreadable("is in Word's old format. Save it as .docx or PDF.")
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=mammoth.images.img_element(lambda _: {})).value
    text = markdownify(
        html,
        heading_style="ATX",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sup_symbol="<sup>",  # or 10 squared would read as 102
        sub_symbol="<sub>",
    )
    if not text.replace("![]()", "").strip():
        raise Unreadable("has no text. If it holds pictures, attach them as images.")
    yield text.replace("![]()", "[picture]")


def _excel(data: bytes) -> Iterator[str]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Unreadable(_LOCKED) from None
    any_values = False
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name)
        hidden = ", hidden" * (about.visible != SheetVisibleEnum.Visible)
        if sheet.start is None:
            yield f"[Sheet {about.name}{hidden}, empty]\n\n"
            continue
        any_values = True
        yield f"[Sheet {about.name}{hidden}, as CSV from cell A1]\n"
        for row in sheet.to_python(skip_empty_area=False):
            line = io.StringIO()
            csv.writer(line, lineterminator="\n").writerow(map(_cell, row))
            yield line.getvalue()
        yield "\n"
    if not any_values:
        raise Unreadable("has no values in any sheet. If it has formulas, open it and save it again.")


def _cell(value: object) -> str:
    """Excel keeps 15 digits, and has no whole numbers of its own."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    return str(value).upper() if isinstance(value, bool) else str(value)
