"""Someone at the screen, who can only press keys, use the mouse and read."""

import asyncio
import re

from rich.cells import cell_len
from textual import events
from textual._context import visible_screen_stack


class Person:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def draft(self):
        return self.app.main.composer.draft

    @property
    def screen(self):
        # Textual sets this as it paints. Without it, reading a dialog before its first paint hides the chat behind it.
        visible_screen_stack.set(self.app._background_screens)
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def settle(self):
        """Wait for the frame that is due."""
        await self.pilot.pause(0)
        while self.app.main.frames.is_due:
            await asyncio.sleep(0.01)
        await self.pilot.pause(0)
        await self.pilot.pause(0)

    async def press(self, *keys):
        """All at once, as from a fast typist."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def enter(self, text):
        self.app.post_message(events.Paste(text))
        await self.press("enter")

    async def send(self, *texts):
        for text in texts:
            await self.enter(text)
            await self.idle()

    async def idle(self):
        await self.until(lambda: not self.app.inbox.busy)
        await self.settle()

    async def until(self, condition):
        try:
            async with asyncio.timeout(60):
                while not condition():
                    await asyncio.sleep(0.02)
        except TimeoutError:
            raise AssertionError(f"It never happened. The screen:\n{self.screen}") from None

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    def find(self, text):
        for y, line in enumerate(self.screen.split("\n")):
            if text in line:
                return cell_len(line[: line.index(text)]), y
        raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}")

    async def click(self, text, times=1):
        await self.pilot.click(offset=self.find(text), times=times)
        await self.settle()

    async def hover(self, text):
        await self.pilot.hover(offset=self.find(text))
        await self.settle()

    async def keys(self, *keys):
        """One at a time, for keys that move the focus."""
        for key in keys:
            await self.press(key)

    async def drag(self, first, last):
        x, y = self.find(last)
        await self.pilot.mouse_down(offset=self.find(first))
        await self.pilot.hover(offset=(x + cell_len(last), y))
        await self.pilot.mouse_up(offset=(x + cell_len(last), y))

    def picture(self):
        """The screen without what differs from run to run."""
        text = re.sub(r"\b\d\d:\d\d\b", "hh:mm", self.screen)
        return re.sub(r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]", "⠿", text)
