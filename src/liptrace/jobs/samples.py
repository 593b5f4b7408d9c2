"""The synthetic sample media that the walkthroughs use."""

import shutil
from pathlib import Path

from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile

SAMPLES = Path(__file__).parent.parent / "samples"


def copy_samples(folder: AnyPath, *, force: bool = False) -> None:
    """Copy the samples into a folder. A file that is already there stays, unless forced."""
    for sample in sorted(path for path in SAMPLES.rglob("*") if path.is_file()):
        target = Path(folder) / sample.relative_to(SAMPLES)
        if force or not target.exists():
            with OutputFile(target, None, inputs=[sample], force=force).writing() as scratch:
                shutil.copyfile(sample, scratch)
