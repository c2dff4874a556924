"""Run a job a block of columns at a time, here or on a cluster.

1. If the source would be read too often, it is split once into a file for each block.
2. A task takes one block through every hop. Its result is named after all that went into it, so a job that is
   run again finds its own finished blocks, and never those of another.
3. The blocks are joined into the output.
"""

import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.graph import Operator
from polyhop.kernels import dense
from polyhop.progress import track
from polyhop.scale.arrays import Blocks, Npy
from polyhop.scale.budget import Budget
from polyhop.scale.outputs import BLOCKS, Output, require_disk, workspace
from polyhop.scale.plan import WRITER, Plan, Work, plan_job
from polyhop.scale.sources import Held, Source, cut, span
from polyhop.scale.streaming import Sink, as_dense, load, parts, reader_count, visit
from polyhop.scale.tiles import TiledOperator, operator_bytes
from polyhop.scale.workers import Workers
from polyhop.types import Array

STAGE = "Blocks of columns"
SHARE = "Workers read and write shared storage: put the features, the output and POLYHOP_SCRATCH there."


@dataclass(frozen=True)
class Job:
    """What the tasks share. For a cluster it holds paths in place of arrays, so that it is small to send."""

    S: Operator | TiledOperator
    source: Source
    work: Work
    readers: int
    rows_file: Path | None = None

    def compute(self, block: Array) -> Array:
        rows = np.load(self.rows_file) if self.rows_file else self.work.rows
        return self.work.function(self.S, block, rows)

    def load(self, columns: range) -> Array:
        return load(self.source, [columns], self.readers, finite=True)[0]

    def save(self, prefix: Path, scratch: Path, blocks: Iterable[range]) -> list[Npy]:
        """The file of each block of the result, computed now unless an earlier run left it."""
        paths: list[Path] = []
        with ThreadPoolExecutor(1) as writer:
            writing = None
            for columns in blocks:
                block = self.load(columns)  # Into the memory of one hop, while the other is written.
                paths.append(Path(f"{prefix}-{_digest(block)}.npy"))
                if writing:
                    writing.result()
                if not _is_whole(paths[-1]):
                    draft = scratch / uuid.uuid4().hex
                    writing = writer.submit(_store, [self.compute(block)], draft, paths[-1])
                del block
            if writing:
                writing.result()
        return list(map(Npy, paths))


def _store(results: list[Array], draft: Path, path: Path) -> None:
    """Write a block. It is taken out of its list, so that the thread does not keep it after it reports."""
    result = results.pop()
    Npy.create(draft, result.shape, result.dtype).write(0, result)
    draft.replace(path)


def _is_whole(path: Path) -> bool:
    try:
        Npy(path)
    except (OSError, InputError):  # Absent, or cut short by a power failure.
        return False
    return True


def run_blocks(
    S: Operator, source: Source, work: Work, budget: Budget, client: Any, out: Output | None
) -> Any:
    """The result of `work`: an array, or what `Output.open` gives."""
    workers = Workers.survey(budget, source.dtype, client)
    shape = work.height, source.shape[1]
    size = shape[0] * shape[1] * source.dtype.itemsize
    plan = plan_job(S, source, work, workers, budget, 0 if out else size)
    job = Job(S, source, work, plan.readers)
    in_memory = client is None and (out is None or plan.width >= shape[1])
    needs_files = out is not None or client is not None or plan.split

    with workspace(out) if needs_files else nullcontext((Path(), Path())) as (folder, scratch):
        if not in_memory:
            plan, prefix = _resumed(plan, folder, _settings(S, source, work))
        if needs_files:
            require_disk(folder, _disk_bytes(S, source, plan, workers, folder, size, in_memory, out))
            for path in filter(None, [scratch, source.path if source.shared else None]):
                workers.check_sees(path, SHARE)
        if plan.split:
            job = replace(job, source=_split(source, plan, workers, budget, scratch))
        if client is not None:
            job = _stored(job, S, plan, scratch)

        if in_memory:
            result = _in_memory(job, plan.blocks(source), shape)
            if out is None:
                return result
            joined: Source = Held(result)
        else:
            joined = _in_files(partial(job.save, prefix, scratch), plan.blocks(source), workers)
            for path in scratch.glob("split-*"):
                path.unlink()
        if out is None:
            return load(joined, [range(shape[1])], reader_count(WRITER, budget.room() - size))[0]
        _write(joined, out, scratch / "unfinished", workers, budget, plan.readers)
    return out.open()


def _in_memory(job: Job, blocks: list[range], shape: tuple[int, int]) -> Array:
    if len(blocks) == 1:
        return job.compute(job.load(blocks[0]))
    result = dense.empty(*shape, job.source.dtype)
    for columns in track(blocks, STAGE):
        result[:, span(columns)] = job.compute(job.load(columns))
    return result


def _in_files(save: Callable[[Iterable[range]], list[Npy]], blocks: list[range], workers: Workers) -> Blocks:
    if workers.client is None:
        return Blocks(save(track(blocks, STAGE)))
    return Blocks([file for (file,) in workers.map(save, [[columns] for columns in blocks], STAGE)])


def _split(source: Source, plan: Plan, workers: Workers, budget: Budget, scratch: Path) -> Blocks:
    n, dtype, columns = len(source), source.dtype, plan.blocks(source)
    blocks = Blocks([Npy.create(scratch / f"split-{b.start}", (n, len(b)), dtype) for b in columns])
    if source.shared or workers.client is None:
        _copy(source, blocks, workers, plan.readers, "Splitting the columns")
    else:
        here = Workers.survey(budget, dtype)
        readers = reader_count(source.overhead(source.shape[1]), here.room)
        _copy(source, blocks, here, readers, "Sharing the features")
    return blocks


def _stored(job: Job, S: Operator, plan: Plan, scratch: Path) -> Job:
    job = replace(job, S=TiledOperator.store(S, scratch, plan.tiles))
    if job.work.rows is None:
        return job
    np.save(rows_file := scratch / "rows.npy", job.work.rows)
    return replace(job, work=replace(job.work, rows=None), rows_file=rows_file)


def _write(result: Source, out: Output, draft: Path, workers: Workers, budget: Budget, readers: int) -> None:
    if out.format == ".parquet":
        from polyhop.scale.parquet import write_parquet

        write_parquet(result, draft, out.names, out.ids, budget.room())
    else:
        _copy(result, out.create(draft, result.shape, result.dtype), workers, readers, "Writing")
    out.publish(draft)


def _copy(source: Source, sink: Sink, workers: Workers, readers: int, stage: str) -> None:
    pieces = parts(source, range(len(source)), sink.write_stride)
    together = max(readers, len(pieces) // (8 * workers.count))
    ranges = cut(range(len(source)), together * len(pieces[0])) if pieces else []
    workers.map(partial(_copy_rows, source, sink, readers), ranges, stage)


def _copy_rows(source: Source, sink: Sink, readers: int, rows: range) -> None:
    def write(at: int, chunk: Any) -> None:
        sink.write(at, as_dense(chunk))

    visit(source, write, rows, range(source.shape[1]), readers, sink.write_stride)


def _digest(*parts: Any) -> str:
    from xxhash import xxh3_128

    digest = xxh3_128()
    for part in parts:
        data = np.frombuffer(part, np.uint8) if isinstance(part, bytes) else np.ravel(part).view(np.uint8)
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data.data)
    return digest.hexdigest()


def _settings(S: Operator, source: Source, work: Work) -> str:
    """A digest of everything but the features that decides a block of the result."""
    sizes = repr((source.shape, source.dtype, work.height, work.rows is None)).encode()
    matrix = S.matrix.indptr, S.matrix.indices, S.matrix.stored_values()
    return _digest(sizes, work.key, *matrix, b"" if work.rows is None else work.rows)


def _resumed(plan: Plan, folder: Path, settings: str) -> tuple[Plan, Path]:
    """The plan of an earlier run if it fits, and how the names of its blocks start. Others are deleted."""
    earlier = [int(path.name.split("-")[2]) for path in folder.glob(f"block-{settings}-*")]
    plan = replace(plan, width=next((width for width in earlier if width <= plan.widest), plan.width))
    prefix = f"block-{settings}-{plan.width}"
    for path in folder.glob(BLOCKS):
        if not path.name.startswith(f"{prefix}-"):
            path.unlink()
    return plan, folder / prefix


def _disk_bytes(
    S: Operator,
    source: Source,
    plan: Plan,
    workers: Workers,
    folder: Path,
    size: int,
    in_memory: bool,
    out: Output | None,
) -> int:
    """The most that the job's files hold at one time. The split is deleted before the output is written."""
    split = len(source) * source.shape[1] * source.dtype.itemsize * plan.split
    blocks = 0 if in_memory else max(0, size - sum(path.stat().st_size for path in folder.glob(BLOCKS)))
    graph = 0 if workers.client is None else operator_bytes(S)
    return graph + blocks + max(split, size if out else 0)
