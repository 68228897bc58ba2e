"""PDF, Word and Excel files. The samples were written by fpdf2, python-docx, openpyxl and msoffcrypto-tool."""

import io
import subprocess
import zipfile
from pathlib import Path

import pytest

from ctxchat.core.tool import ToolError
from ctxchat.tools.files import deadline
from ctxchat.tools.files.documents import converting
from ctxchat.tools.files.documents.kinds import OLE
from tests.tools.desk import Desk

SAMPLES = {path.name: path.read_bytes() for path in (Path(__file__).parent / "documents").iterdir()}
TEXTS = {
    "report.pdf": "[Page 1]\nCafé report\nThe port is 8443.\n\n[Page 2 has no text. It may be a scan.]\n\n"
    "[Page 3]\nThe end.\n",
    "plan.docx": "# Plan\n\nShip my_app in März.\n\n- first\n\n| who | when |\n| --- | --- |\n| Ana | May |\n\n"
    "[picture]\n",
    "sales.xlsx": '[Sheet Sales, as CSV from cell A1]\nitem,count,price,day\n"Café, large",3,0.3,2024-02-01\n'
    "007,12000,1.25,2024-12-31\n\n[Sheet Old, hidden, as CSV from cell A1]\n,\n,TRUE\n",
}


@pytest.fixture
def desk(workspace, monkeypatch):
    monkeypatch.setattr(converting, "_outcomes", {})
    desk = Desk(workspace)
    desk.write(SAMPLES)
    return desk


async def refusal(desk, name):
    with pytest.raises(ToolError, match=f"^{name} ") as caught:
        await desk.call("read_file", path=name)
    return caught.value.text


@pytest.mark.parametrize("name", TEXTS)
async def test_a_document_is_read_as_text_but_never_changed(desk, name):
    assert await desk.call("read_file", path=name) == TEXTS[name]
    edit = await desk.refusal("edit_file", path=name, old="a", new="b")
    write = await desk.refusal("write_file", path=name, content="b")
    assert "can be read but not changed" in edit.text and write.text == edit.text
    assert (desk.root / name).read_bytes() == SAMPLES[name]


async def test_paging_converts_once(desk, monkeypatch):
    await desk.call("read_file", path="report.pdf", limit=1)
    monkeypatch.delattr(subprocess, "Popen")
    page = await desk.call("read_file", path="report.pdf", offset=3, limit=1)
    assert page == "The port is 8443.\n\n[Lines 3-3 of 8. Continue with offset=4.]"


async def test_content_counts_for_more_than_the_name(desk):
    desk.write({"export.xls": "a\tb\n", "download": SAMPLES["report.pdf"], "SALES.XLS": SAMPLES["sales.xlsx"]})
    assert await desk.call("read_file", path="export.xls") == "a\tb\n"
    assert await desk.call("read_file", path="download") == TEXTS["report.pdf"]
    assert await desk.call("read_file", path="SALES.XLS") == TEXTS["sales.xlsx"]


async def test_each_unreadable_document_names_its_cause(desk):
    desk.write({f"cut-{name}": SAMPLES[name][:600] for name in TEXTS})
    desk.write({"old.doc": OLE + bytes(600), "locked.docx": SAMPLES["locked.xlsx"]})
    causes = {"scan.pdf": "probably a scan", "old.doc": "old format"}
    causes |= dict.fromkeys(("locked.pdf", "locked.xlsx", "locked.docx"), "locked with a password")
    causes |= {f"cut-{name}": "is damaged" for name in TEXTS}
    for name, cause in causes.items():
        assert cause in await refusal(desk, name)


async def test_a_small_file_that_unpacks_to_something_huge_is_refused(desk):
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as part,
    ):
        part.writelines([bytes(1_000_000)] * 201)
    desk.write({"bomb.docx": packed.getvalue()})
    for name in ("bomb.docx", "sparse.xlsx"):  # that has a value in A1 and one in XFD1048576
        assert "unpacks to more than can be read" in await refusal(desk, name)


async def test_a_conversion_is_stopped_when_time_runs_out(desk, monkeypatch):
    monkeypatch.setattr(deadline, "SECONDS", 0)
    assert "takes too long" in await refusal(desk, "plan.docx")
