"""Tells whether a page of a PDF has a chart or a diagram that is drawn in lines and shapes.

Tables, underlines and frames are drawn in the same way, and say nothing that their text does not. So a path counts only
if it has a slanted line, or if it has no text in it and is more than an empty frame, as a bar or a curve is.
"""

import ctypes
from itertools import islice
from typing import Any

from pypdfium2 import raw

_LEAST_AREA = 1500  # square points, of all the paths together; less would also mark a page for its bullets
_THINNEST = 3  # points; a thinner shape is a rule
_MOST_SLENDER = 50  # times as long as it is broad; a more slender one is a rule too
_FRAME = 6  # segments, which a plain rectangle never exceeds
_LEAST_SLANT = 0.01  # in a path's own units
_MOST_PATHS = 2000  # of a page, and segments of a path, which bounds the time


def has_drawing(page: Any, text_page: Any) -> bool:
    area = 0.0
    for path in islice(page.get_objects([raw.FPDF_PAGEOBJ_PATH]), _MOST_PATHS):
        left, bottom, right, top = box = _box_on_page(path)
        breadth, length = sorted((right - left, top - bottom))
        if breadth < _THINNEST or length > _MOST_SLENDER * breadth:
            continue
        slants = _slanted_segments(path)
        is_curved = raw.FPDF_SEGMENT_BEZIERTO in slants
        is_shape = is_curved or raw.FPDFPath_CountSegments(path) > _FRAME or _is_coloured(path)
        if raw.FPDF_SEGMENT_LINETO in slants or (is_shape and not text_page.get_text_bounded(*box).strip()):
            area += breadth * length
        if area >= _LEAST_AREA:
            return True
    return False


def _box_on_page(path: Any) -> tuple[float, float, float, float]:
    """A figure that was made in another program lies in a container, which has coordinates of its own."""
    box: tuple[float, float, float, float] = path.get_bounds()
    container = path.container
    while container:
        box = container.get_matrix().on_rect(*box)
        container = container.container
    return box


def _slanted_segments(path: Any) -> set[int]:
    """Return the kinds of the path's segments that are neither level nor upright."""
    kinds = set()
    x = ctypes.c_float()
    y = ctypes.c_float()
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_PATHS)):
        from_x, from_y = x.value, y.value
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if min(abs(x.value - from_x), abs(y.value - from_y)) > _LEAST_SLANT:
            kinds.add(raw.FPDFPathSegment_GetType(segment))
    return kinds


def _is_coloured(path: Any) -> bool:
    """Return whether the path is filled with anything but white."""
    fill_mode = ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill_mode, ctypes.c_int())
    red, green, blue, opacity = (ctypes.c_uint() for _ in range(4))
    raw.FPDFPageObj_GetFillColor(path, red, green, blue, opacity)
    return bool(fill_mode.value and opacity.value) and min(red.value, green.value, blue.value) < 255
