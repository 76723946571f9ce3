"""Importing a file into a store, and exporting its rows."""

from anyio import from_thread
from starlette.datastructures import UploadFile
from starlette.responses import Response

from rowkeep.console.row_form import split_list
from rowkeep.console.view import View
from rowkeep.console.visit import Visit
from rowkeep.model.errors import Invalid
from rowkeep.server.transfer import export_response
from rowkeep.transfer.importing import import_rows
from rowkeep.transfer.messages import ExportOptions, ImportOptions, ImportSummary, parse_types, read_options

_ON_EXISTING = {
    "replace": "Replace its row",
    "merge": "Merge into its row",
    "skip": "Skip the line",
    "fail": "Refuse the file",
}


def show(visit: Visit, summary: ImportSummary | None = None) -> Response:
    info = visit.db.describe_store(visit.slug)
    return visit.page("transfer.html", info=info, summary=summary, on_existing=_ON_EXISTING)


def import_file(visit: Visit) -> Response:
    visit.caller.require_scope("read", "importing in the console")  # the page of results needs it
    upload = visit.form.get("file")
    if not (isinstance(upload, UploadFile) and upload.filename):
        raise Invalid("choose a file first")
    given = {name: visit.field(name).strip() or None for name in ImportOptions.__struct_fields__}
    options = read_options(ImportOptions, given | {"types": parse_types(split_list(visit.field("types")))})
    summary = import_rows(visit.engine, visit.caller, visit.slug, upload.file, options, name=upload.filename)
    return show(visit, summary)


def export(visit: Visit) -> Response:
    kind = visit.query.get("format", "jsonl")
    given = View.read(visit.slug, visit.query).selection() | {"format": kind, "bom": kind == "csv"}
    options = read_options(ExportOptions, given)
    return from_thread.run(export_response, visit.engine, visit.caller, visit.slug, options)
