"""A list to choose from."""

from collections.abc import Sequence

from ctxchat.tui.draw.block import Block
from ctxchat.tui.widgets.pager import Pager


class Menu(Pager):
    """Never has the focus, so that a search box can. Its dialog hands it the keys."""

    ALLOW_SELECT = False

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        super().__init__(blocks)
        self.cursor = next((block for block in blocks if block.actions), None)

    def show(self, blocks: Sequence[Block]) -> None:
        super().show(blocks)
        self.point_at(next((block for block in blocks if block.actions), None))

    def renew(self, blocks: Sequence[Block], at: int) -> None:
        """Other blocks, without scrolling further than the cursor needs."""
        self.blocks = list(blocks)
        self.point_at(self.blocks[at] if self.blocks else None)

    def press(self, key: str) -> bool:
        page, whole = max(self.size.height // (self.cursor.height if self.cursor else 1) - 1, 1), len(self.blocks)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -whole, "end": whole}.get(key)
        if steps is not None:
            self.move_cursor(steps)
        elif key == "enter" and self.cursor is not None:
            self.choose(self.cursor, self.action)
        return steps is not None or key == "enter"
