"""The copy of this package that a saved model carries, so that it serves without the package.

The first import of a name wins for a whole process. The copy is therefore named after its
content: it never takes the place of the installed package, nor of another release's copy. Its
modules import one another by relative imports, which work under any name.
"""

import hashlib
from pathlib import Path

from ipr_mlflow.version import __version__

CARRIED = (
    "columns",
    "conformal",
    "core",
    "decisions",
    "errors.py",
    "forecasts",
    "learners",
    "model",
    "novelty",
    "regressor.py",
    "reliability",
    "serving",
    "storage",
    "targets",
    "updates",
    "version.py",
)
PREFIX = "ipr_mlflow"


def write_package(parent: Path, *, networks: bool) -> Path:
    """Write the modules that answer requests into `parent`, and return the package's folder."""
    root, wanted = Path(__file__).parents[1], {*CARRIED, *(["networks"] if networks else [])}
    files = sorted(file.relative_to(root) for file in root.rglob("*.py"))
    sources = {
        file: (root / file).read_bytes()
        for file in files
        if file.parts[0] in wanted and "format_1" not in file.parts
    }
    sources[Path("__init__.py")] = f'__version__ = "{__version__}"\n'.encode()
    name = f"{PREFIX}_{hashlib.sha256(b''.join(sources.values())).hexdigest()[:12]}"
    for file, source in sources.items():
        (path := parent / name / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)
    return parent / name
