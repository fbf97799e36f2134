"""Exports to EOLE, imports from it, and works out which IDs it gives, without EOLE installed.

`vocab_file`, `config` and `transforms` follow EOLE's own rules. `exporting`, `importing` and
`verifying` are the three jobs, and `cutting` is the part of the last that runs a subword model.
"""

from mtvocab.toolkits.eole.config import is_config
from mtvocab.toolkits.eole.exporting import EoleExportOptions, export
from mtvocab.toolkits.eole.importing import EoleImportOptions, convert
from mtvocab.toolkits.eole.verifying import verify
from mtvocab.toolkits.interface import Toolkit

TOOLKIT = Toolkit(
    title="EOLE",
    file_kind="a config or model of EOLE",
    owns=is_config,
    convert=convert,
    import_options=EoleImportOptions,
    verify=verify,
    verifies=is_config,
    export=export,
    export_options=EoleExportOptions,
)
