"""Turns a PDF into text. What is no part of a page's text, such as a form's values, follows it in brackets."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from ctxchat.core.text import plural
from ctxchat.tools.files.documents.kinds import LOCKED, Unreadable
from ctxchat.tools.files.documents.pdf_drawings import has_drawing

_LABEL_REACH = 200  # points from a field in which its label is looked for: about a third of a page's width
_MARKINGS = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlight",
    raw.FPDF_ANNOT_UNDERLINE: "Underline",
    raw.FPDF_ANNOT_SQUIGGLY: "Underline",
    raw.FPDF_ANNOT_STRIKEOUT: "Strikeout",
    raw.FPDF_ANNOT_REDACT: "Planned redaction",
}
_NOTES = {
    raw.FPDF_ANNOT_TEXT: "Comment",
    raw.FPDF_ANNOT_FREETEXT: "Added text",
    raw.FPDF_ANNOT_CARET: "Insertion",
    raw.FPDF_ANNOT_STAMP: "Stamp",
    raw.FPDF_ANNOT_INK: "Handwriting",
    raw.FPDF_ANNOT_FILEATTACHMENT: "Attached file",
    raw.FPDF_ANNOT_SOUND: "Sound",
    raw.FPDF_ANNOT_MOVIE: "Video",
}


def pdf_text(data: bytes) -> Iterator[str]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise
    document.init_forms()
    any_text = False
    for number, page in enumerate(document, 1):
        text_page = page.get_textpage()
        # PDFium writes \x02 for a hyphen that ends a line.
        text = text_page.get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
        notes = list(_annotations(document, page, text_page))
        any_text = any_text or bool(text or notes)
        lines = [f"[Page {number}]", text] if text else [f"[Page {number} has no text. It may be a scan.]"]
        pictures = sum(1 for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        if text and pictures:
            lines.append(f"[{plural(pictures, 'picture')}, not read]")
        if text and has_drawing(page, text_page):
            lines.append("[A chart or other drawing, of which only the words are read]")
        page.close()
        yield "\n".join([*lines, *notes]) + "\n\n"
    if not any_text:
        raise Unreadable("has no text, so it is probably a scan. Run OCR on it, or attach its pages as images.")
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield "[This is an XFA form, whose content is not read. Print it to a new PDF.]\n"
    for index in range(document.count_attachments()):
        yield f"[Attached file {document.get_attachment(index).get_name()}, not read]\n"


def _annotations(document: Any, page: Any, text_page: Any) -> Iterator[str]:
    """Yield a note in brackets for each form field, link and comment on a page."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if not annotation:
            continue
        match raw.FPDFAnnot_GetSubtype(annotation):
            case raw.FPDF_ANNOT_WIDGET:
                note = _field(document.formenv, annotation, text_page)
            case raw.FPDF_ANNOT_LINK:
                note = _link(document, annotation, text_page)
            case raw.FPDF_ANNOT_POPUP:  # the window in which another annotation shows
                note = ""
            case _:
                note = _comment(annotation, text_page)
        raw.FPDFPage_CloseAnnot(annotation)
        if note:
            yield f"[{note}]"


def _field(form: Any, annotation: Any, text_page: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation) or _annotation_value(annotation, b"T")
    # A field's own name is often as telling as "Text7".
    label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation) or _beside(annotation, text_page, kind)
    title = f"Field {name} ({label})" if label else f"Field {name}"
    return f"{title}: {_field_value(form, annotation, kind)}"


def _field_value(form: Any, annotation: Any, kind: int) -> str:
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        if not raw.FPDFAnnot_IsChecked(form, annotation):
            return "not checked"
        return f"checked ({_string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation)})"
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return "a signature, not verified" if raw.FPDFAnnot_HasKey(annotation, b"V") else "not signed"
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [index for index in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, index)]
        if chosen:
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, index) for index in chosen)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation) or _annotation_value(annotation, b"V")
    return value or "not filled in"


def _beside(annotation: Any, text_page: Any, kind: int) -> str:
    """Say which text a field stands beside. A box to tick has its label on the right, and any other on the left."""
    left, bottom, right, top = _box(annotation)
    before = _text_in(text_page, (left - _LABEL_REACH, bottom, left, top))
    after = _text_in(text_page, (right, bottom, right + _LABEL_REACH, top))
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON) and after:
        return f'before "{after}"'
    return f'after "{before}"' if before else ""


def _link(document: Any, annotation: Any, text_page: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    size = raw.FPDFAction_GetURIPath(document, action, None, 0) if action else 0
    if not size:
        return ""
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAction_GetURIPath(document, action, buffer, size)
    address = buffer.value.decode(errors="replace")
    words = _text_in(text_page, _box(annotation))
    return "" if address in words else f'Link "{words}": {address}'


def _comment(annotation: Any, text_page: Any) -> str:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    title = _NOTES.get(kind, "Drawing")
    if kind in _MARKINGS:
        title = f'{_MARKINGS[kind]} of "{_marked_text(annotation, text_page)}"'
    if author := _annotation_value(annotation, b"T"):
        title += f" by {author}"
    contents = _annotation_value(annotation, b"Contents")
    if not contents and kind == raw.FPDF_ANNOT_STAMP:
        contents = _annotation_value(annotation, b"Name")
    return f"{title}: {contents}" if contents else title


def _marked_text(annotation: Any, text_page: Any) -> str:
    boxes = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        corners = raw.FS_QUADPOINTSF()
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners)
        xs = (corners.x1, corners.x2, corners.x3, corners.x4)
        ys = (corners.y1, corners.y2, corners.y3, corners.y4)
        boxes.append((min(xs), min(ys), max(xs), max(ys)))
    return " ".join(_text_in(text_page, box) for box in boxes or [_box(annotation)])


def _box(annotation: Any) -> tuple[float, float, float, float]:
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    left, right = sorted((box.left, box.right))
    bottom, top = sorted((box.bottom, box.top))
    return left, bottom, right, top


def _text_in(text_page: Any, box: tuple[float, float, float, float]) -> str:
    return " ".join(text_page.get_text_bounded(*box).split())


def _annotation_value(annotation: Any, key: bytes) -> str:
    """Return the text under one of PDF's keys. T is a field's name or a comment's author, and V is a field's value."""
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's functions that first tell a text's size and then fill a buffer with it."""
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return "\n".join(buffer.raw.decode("utf-16-le", "replace").rstrip("\0").splitlines())
