"""Install one conda-forge package and its dependencies, with a progress bar on stderr."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import Gateway, VirtualPackage, install, solve
from rattler.exceptions import GatewayError, InstallerError, SolverError
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

from bayplan.model.errors import BayplanError


class _DownloadBar(InstallerReporter):
    """Adds up the concurrent downloads of one installation."""

    def __init__(self, progress: Progress, package: str) -> None:
        self._progress = progress
        self._task = progress.add_task(f"Fetching {package}", total=None)
        self._received: dict[int, int] = {}

    def expect(self, size: int) -> None:
        self._progress.update(self._task, total=size)

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received.values()))


def install_package(package: str, prefix: Path) -> None:
    columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeElapsedColumn())
    loop = asyncio.new_event_loop()
    with (
        Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress,
        # Inside the prefix, so that the next attempt clears up after a killed one.
        TemporaryDirectory(prefix=".download-", dir=prefix, ignore_cleanup_errors=True) as scratch,
        ThreadPoolExecutor(1) as thread,  # The caller's thread may be running a loop of its own.
    ):
        bar = _DownloadBar(progress, package)  # type: ignore[abstract]  # The other callbacks do nothing.
        task = loop.create_task(_install(package, prefix, Path(scratch), bar))
        try:
            thread.submit(loop.run_until_complete, task).result()
        except (GatewayError, InstallerError, SolverError) as error:
            cause = " ".join(str(error).split())[:500]
            raise BayplanError(
                f"cannot fetch {package} from conda-forge ({cause}); try again, or put its programs on PATH"
            ) from error
        finally:
            loop.call_soon_threadsafe(task.cancel)  # Ctrl-C must not wait for the download.
            thread.shutdown()
            loop.close()


async def _install(package: str, prefix: Path, scratch: Path, bar: _DownloadBar) -> None:
    records = await solve(
        ["conda-forge"],
        [package],
        gateway=Gateway(cache_dir=scratch / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    bar.expect(sum(record.size or 0 for record in records))
    await install(records, prefix, cache_dir=scratch / "packages", reporter=bar)
