"""From the command line's options to a `Job`."""

import signal
from functools import cache
from typing import Any

from iconic.cli.options import Options
from imagebatch.engine.job import Job
from imagebatch.engine.session import start_session
from imagebatch.settings import RunSettings, SourceSettings
from imagebatch.storage.store import Storage


def job_from(options: Options) -> Job:
    arguments, properties = options.arguments, options.spark()

    @cache
    def session() -> Any:
        spark = start_session(properties, arguments.verbose)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # PySpark's own handler talks to Java mid-call
        return spark

    source, run = options.get(SourceSettings), options.get(RunSettings)
    return Job(
        getattr(arguments, "input", ""), arguments.output, session, source, run, Storage(options.storage()), True
    )
