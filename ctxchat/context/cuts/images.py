"""Plans the cut that keeps a request within a provider's limits on images and on bytes.

The images that were asked for longest ago give way, each to a line with its handle. The words of their messages stay.
As in any cut, the provider's cache is lost from the first change on, so a quarter of each limit is freed at once. An
image that the model has yet to see, or whose message is pinned, goes only if it must.
"""

from collections.abc import Iterable, Sequence

from ctxchat.context.counting.piece import SentImage
from ctxchat.context.notes import note
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.core.entry import Assistant, Shrink, Stub
from ctxchat.core.handles import image_handle
from ctxchat.core.images import request_bytes
from ctxchat.core.labels import message_label

_BYTES_A_TOKEN = 8  # Text takes no more than about this in JSON, even where each character is escaped.
_FREED_PART = 4  # One part in so many of a limit is freed. More breaks the cache less often, and shows fewer images.


def clear_excess(builder: RequestBuilder, view: View, beside: Sequence[SentImage] = ()) -> Shrink | None:
    """Plan the cut, if the request is over a limit. `beside` are images that go with it, and have to stay."""
    weights = builder.weigh(view)
    if not weights.images:
        return None
    profile = builder.model.profile
    most_bytes = request_bytes(profile)
    count = len(weights.images) + len(beside)
    most_images = profile.max_images or 2 * count  # without a limit, the count must never be what decides
    size = weights.tokens * _BYTES_A_TOKEN + sum(image.form.most_bytes for image in (*weights.images, *beside))
    if count <= most_images and size <= most_bytes:
        return None
    seen, unseen = seen_and_unseen(builder, view)
    seen.sort(key=lambda image: image.entry in view.held)  # those of a pinned message go last
    going = []
    for image in (*seen, *unseen):
        fits = count <= most_images and size <= most_bytes
        has_room = count <= most_images - most_images // _FREED_PART and size <= most_bytes - most_bytes // _FREED_PART
        if has_room or (fits and (image in unseen or image.entry in view.held)):
            break
        going.append(image)
        count -= 1
        size -= image.form.most_bytes
    return clear_images(view, going)


def within_limits(builder: RequestBuilder, view: View, beside: Sequence[SentImage] = ()) -> View:
    """Return the view without its excess of images, for a request that is no part of the conversation."""
    cut = clear_excess(builder, view, beside)
    return view.after(cut) if cut else view


def seen_and_unseen(builder: RequestBuilder, view: View) -> tuple[list[SentImage], list[SentImage]]:
    """Return the request's images from before the latest reply, and those since. A restored one counts as new."""

    def asked_for(image: SentImage) -> int:
        return view.restored_at.get(image.entry, image.entry)

    latest_reply = max((unit.id for unit in view.units.values() if isinstance(unit.head, Assistant)), default=0)
    images = sorted(builder.weigh(view).images, key=asked_for)
    seen = [image for image in images if asked_for(image) < latest_reply]
    return seen, images[len(seen) :]


def clear_images(view: View, images: Iterable[SentImage]) -> Shrink:
    stubs = []
    for image in sorted(images):
        unit = view.unit_of(image.entry)
        assert unit, "an image that is sent belongs to a message in view"
        message = next(each for each in unit.messages if each.id == image.entry)
        text = note(f"image cleared, stored as {image_handle(image.entry, image.index)}: read_stored shows it")
        label = f"image {image.index + 1} of {message_label(message, unit.head)}"
        stubs.append(Stub(image.entry, text, image.tokens, label=label, image=image.index))
    return Shrink(action="clear_images", stubs=tuple(stubs))
