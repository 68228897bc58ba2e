"""Lists the keys that the main screen names in its last row. Each has a label, and perhaps an action for a click."""

from collections.abc import Sequence

Keys = Sequence[tuple[str, ...]]

_DIALOGS = (
    ("F1", "help", "help"),
    ("F2", "context", "context"),
    ("F3", "sessions", "sessions"),
    ("F4", "model", "model"),
    ("F5", "commands", "commands"),
    ("F6", "find", "find"),
)
_MODE = ("Shift+Tab", "mode", "mode")
_NEWLINE = ("Ctrl+J", "newline")
_PICKED = (("Space", "select"), ("Shift+↑↓", "more"), ("a", "all between", "key a"), ("Esc", "none"))
_ROWS = (("↑↓", "row"), ("← →", "action"), ("Enter", "take it"), ("Space", "select"), ("Esc", "back to the input"))
PANEL = (("↑↓", "line"), ("PgUp PgDn", "section"), ("Enter", "fold or open"), ("Esc", "back to the input"))
MAP = (("← →", "go along the map"), ("Enter", "stay there"), ("↑↓", "line"), ("Esc", "back to the input"))
FINDER = (("Enter ↑", "earlier"), ("↓", "later"), ("Esc", "back to the input"))


def of_rows(*, picked: bool, has_panel: bool) -> Keys:
    if picked:
        return _PICKED
    return [*_ROWS, ("Tab", "panel")] if has_panel else _ROWS


def of_suggestions(*, enter_completes: bool) -> Keys:
    enter = ("Enter", "complete" if enter_completes else "send")
    return (("Tab", "complete"), ("↑↓", "choose"), enter, ("Esc", "hide"))


def of_input(*, busy: bool, has_banner: bool, can_take_back: bool, is_writing: bool) -> Keys:
    keys: list[tuple[str, ...]] = []
    if busy:
        keys.append(("Esc", "interrupt"))
    elif has_banner:
        keys.append(("Esc", "dismiss"))
    if can_take_back:
        keys.append(("↑", "take back"))
    # Beside the panel there is room for only one of these.
    return [*keys, *_DIALOGS, *((_NEWLINE, _MODE) if is_writing else (_MODE, _NEWLINE))]
