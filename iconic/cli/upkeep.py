"""iconic prune, forget and rollback."""

import sys
from contextlib import ExitStack

from iconic.cli.jobs import job_from
from iconic.cli.options import Options
from imagebatch.engine import retention
from imagebatch.errors import BadInput
from imagebatch.storage import runs
from imagebatch.storage.lease import Lease
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute


def _outputs(options: Options) -> list[runs.Output]:
    return runs.stage_outputs(Storage(options.storage()), absolute(options.arguments.output))


def prune(options: Options) -> None:
    job, keep, dry_run = job_from(options), options.arguments.keep, options.arguments.dry_run
    if keep < 1:
        raise BadInput("--keep must be 1 or more")
    for output in _outputs(options):
        counts = retention.prune(job.session, output, keep, dry_run)
        verb = "would delete" if dry_run else "deleted"
        print(f"{output.url}: {verb} {counts['runs']:,} runs and {counts['thumbnails']:,} thumbnails")


def forget(options: Options) -> None:
    """Standard output is the list to purge, and nothing else."""
    job, ids, found = job_from(options), frozenset(options.arguments.ids), set()
    for output in reversed(_outputs(options)):  # what is public goes first
        found |= retention.forget(job.session, output, ids, lambda url: print(url, flush=True))
    print(f"forgot {len(found):,} photos", file=sys.stderr)
    if unknown := sorted(ids - found):
        print(f"in no kept run, but barred from now on: {', '.join(unknown)}", file=sys.stderr)


def rollback(options: Options) -> None:
    outputs, name = _outputs(options), options.arguments.to
    if name and len(outputs) > 1:
        raise BadInput(f"--to names one stage's run, so pass that stage's folder, such as {outputs[-1].url}")
    with ExitStack() as leases:
        for output in outputs:
            leases.enter_context(Lease(output))
        for output, run in [(output, output.earlier_run(name)) for output in outputs]:
            output.publish(run)
            print(f"{output.url}: published {run.name}")
