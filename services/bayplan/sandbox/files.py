"""Files that hold credentials."""

import os
import tempfile
from pathlib import Path


def write_private(path: Path, content: bytes) -> Path:
    """Replace `path` in one step with a file that only this user could ever read."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
    return Path(draft).replace(path)
