"""The `iconic` command. Each subcommand is imported only when it runs, so that --help is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from crop.settings import CropSettings, CropTraining, ThumbnailSettings
from iconic.cli.options import EVERY_CLASS, Options, add_flags, suggestion
from iconic.settings import ClusterSettings, RankSettings, SaliencyTraining
from imagebatch.errors import BadInput, BadPhoto, Problem
from imagebatch.settings import RunSettings, Settings, SourceSettings

SOURCE = "a folder, a table, shards, picks or table:NAME, at any fsspec URL"
INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see {self.prog} --help")


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"iconic-crop {import_module('importlib.metadata').version('iconic-crop')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = Parser(
        prog="iconic",
        description="Pick the photos that best show each tag, and make thumbnails that keep the subject.",
        epilog="examples:\n  iconic run --input photos/ --output out/\n  iconic crop portrait.jpg --size 256x256",
        **style,
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, example: str, *settings: type[Settings]) -> Any:
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=f"example:\n  iconic {name} {example}", **style
        )
        added.set_defaults(handler=handler, parser=added)
        add_flags(added, *settings)
        return added

    def on_spark(added: Any, input_help: str | None, output_help: str = "the output folder, at any fsspec URL") -> Any:
        if input_help:
            added.add_argument("--input", required=True, help=input_help)
        added.add_argument("--output", required=True, help=output_help)
        spark = added.add_argument_group("Spark (under spark-submit, use its own flags)")
        spark.add_argument("--master", help="the Spark master (default: every core of this machine)")
        spark.add_argument("--conf", action="append", metavar="NAME=VALUE", help="a Spark property")
        spark.add_argument("--verbose", action="store_true", help="show Spark's log")
        return added

    stage = SourceSettings, RunSettings
    example = "--input photos/ --output out/ --size 256x256 --size 320x180"
    on_spark(
        command(
            "run",
            "stages.run",
            "rank, pick, and make the picks' thumbnails",
            example,
            ClusterSettings,
            ThumbnailSettings,
            *stage,
        ),
        SOURCE,
    )
    on_spark(
        command(
            "rank",
            "stages.rank",
            "rank each tag's photos",
            "--input photos.csv --output out/ranked",
            RankSettings,
            *stage,
        ),
        SOURCE,
    )
    summary, example = "remove junk, cluster and pick", "--input out/ranked --output out/iconic"
    on_spark(command("cluster", "stages.cluster", summary, example, ClusterSettings, RunSettings), "the output of rank")
    summary, example = (
        "refresh a source's thumbnails",
        "--input s3://shop/photos --output s3://shop/thumbs --size 320x180",
    )
    on_spark(command("thumbnails", "stages.thumbnails", summary, example, ThumbnailSettings, *stage), SOURCE)

    crop = command(
        "crop", "photos.crop", "make thumbnails at once, with no Java", "a.jpg b.heic --size 256x256", CropSettings
    )
    crop.add_argument("photos", nargs="+", metavar="PHOTO")
    crop.add_argument("--output", default=".", metavar="DIR", help="where to write NAME-SIZE.jpg (default: here)")
    crop.add_argument("--json", action="store_true", help="print each box as a line of JSON")
    crop.add_argument("--boxes-only", action="store_true", help="print the JSON and write nothing")
    explain = command(
        "explain",
        "photos.explain",
        "draw why a photo gets its crop",
        "a.jpg --size 320x180",
        CropSettings,
        RankSettings,
    )
    explain.add_argument("photo", metavar="PHOTO")
    explain.add_argument("--output", metavar="FILE", help="the picture to write (default: NAME-explained.png)")
    for added in (crop, explain):
        added.add_argument("--size", action="append", default=argparse.SUPPRESS, help="WIDTHxHEIGHT (default: 256x256)")
        added.add_argument("--category", help="selects a category's crop model")

    labels, example = "a table of photos with x, y, w, h", "--input labels.csv --output model.npz"
    for name, settings in (("saliency", SaliencyTraining), ("crop", CropTraining)):
        added = command(
            f"train-{name}",
            f"models.train_{name}",
            f"train a {name} model on your labels",
            example,
            settings,
            SourceSettings,
        )
        on_spark(added, labels, "the model file to write")
    summary, example = "measure models on your labels", "crops --input labels.csv --output quality/"
    evaluate = on_spark(
        command("evaluate", "models.evaluate", summary, example, CropSettings, RankSettings, SourceSettings),
        "the labels",
    )
    evaluate.add_argument("what", choices=("crops", "subjects", "picks"))
    evaluate.add_argument("--picks", metavar="DIR", help="for picks: the output of cluster")
    evaluate.add_argument(
        "--refit", action="store_true", help="for crops: also refit without each cue group, and by category"
    )

    prune = on_spark(
        command("prune", "upkeep.prune", "delete old runs and their thumbnails", "--output out/ --keep 7 --dry-run"),
        None,
    )
    prune.add_argument("--keep", type=int, default=7, metavar="N", help="how many runs to keep (default: 7)")
    prune.add_argument("--dry-run", action="store_true", help="count, and delete nothing")
    forget = on_spark(command("forget", "upkeep.forget", "take photos down for good", "--output out/ cats/1.jpg"), None)
    forget.add_argument("ids", nargs="+", metavar="IMAGE_ID")
    rollback = command("rollback", "upkeep.rollback", "publish an earlier run again", "--output out/thumbnails")
    rollback.add_argument("--output", required=True, help="the output folder")
    rollback.add_argument("--to", default="", metavar="RUN", help="a run's name (default: the one before the latest)")
    command(
        "settings", "main.settings", "print the resolved settings as TOML", "--config conf/settings.toml", *EVERY_CLASS
    )
    command("compile", "compile.compile_all", "compile the inner loops now, rather than on first use", "")
    return parser


def settings(options: Options) -> None:
    print(options.as_toml())


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop releases the lease, as Ctrl-C does
    try:
        arguments, unknown = build_parser().parse_known_args(argv)
        if unknown:
            flags = arguments.parser._option_string_actions
            raise BadInput(f"unknown argument {unknown[0]}{suggestion(unknown[0].partition('=')[0], flags)}")
        module, _, function = arguments.handler.partition(".")
        return getattr(import_module(f"iconic.cli.{module}"), function)(Options(arguments)) or 0
    except (Problem, BadPhoto) as problem:
        print(f"iconic: {problem}", file=sys.stderr)
        return getattr(problem, "exit_code", BadInput.exit_code)
    except KeyboardInterrupt:
        print("iconic: interrupted; the same command resumes from the finished work", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as when the output goes to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
