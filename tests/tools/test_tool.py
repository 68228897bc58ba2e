import json
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from ctxchat.core.tool import ToolError
from ctxchat.core.traits import Traits
from ctxchat.tools.tool import PreparedCall, built_in


class Order(Struct, forbid_unknown_fields=True):
    dish: Annotated[str, Meta(description="From the menu")]
    count: Annotated[int, Meta(ge=1)] | None = None
    size: Literal["large", "small"] = "small"
    extras: list[str] = []


async def prepare(order):
    async def run():
        return f"{order.count!r} {order.size} {order.dish}"

    return PreparedCall(run)


TOOL = built_in(Traits("order"), "Order food.", Order, prepare)


def test_the_definition_holds_only_what_a_model_needs():
    properties = {
        "dish": {"type": "string", "description": "From the menu"},
        "count": {"type": "integer"},
        "size": {"type": "string", "enum": ["large", "small"]},
        "extras": {"type": "array", "items": {"type": "string"}},
    }
    parameters = {"type": "object", "properties": properties, "required": ["dish"]}
    function = {"name": "order", "description": "Order food.", "parameters": parameters}
    assert TOOL.definition == {"type": "function", "function": function}


async def test_nulls_are_left_out_and_numbers_may_be_strings():
    prepared = await TOOL.prepare({"dish": "soup", "count": "2", "size": None})
    assert await prepared.run() == "2 small soup"


@pytest.mark.parametrize("given", [{}, {"dish": None}, {"dish": "x", "count": 0}, {"dish": "x", "hot": True}])
async def test_bad_arguments_become_a_result_that_names_the_right_ones(given):
    with pytest.raises(ToolError) as caught:
        await TOOL.prepare(given)
    result = json.loads(caught.value.result)
    assert result.pop("error").endswith("order takes: dish, count, size, extras.")
    assert result == {"success": False, "error_type": "bad_arguments", "retryable": False}
