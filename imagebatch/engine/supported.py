"""The versions of Spark, Java and Python that work together. Others fail late, with a trace that names no cause."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pyspark

from imagebatch.errors import BadInput

# The oldest and newest Java for each Spark from this release on. On a newer Java, Spark's copy of Arrow cannot
# allocate memory. For the newest Spark no such limit is known.
_JAVA_RANGES = {(3, 5): (8, 17), (4, 0): (17, 21), (4, 2): (17, None)}


def check_versions(needs_java: bool = True) -> None:
    """Raises `BadInput` in one line. A Spark Connect client needs no Java of its own."""
    java = java_version() if needs_java else None
    if problem := version_problem(pyspark.__version__, java, has_distutils=find_spec("distutils") is not None):
        raise BadInput(problem)


def version_problem(spark: str, java: int | None, has_distutils: bool) -> str | None:
    release = tuple(map(int, re.findall(r"\d+", spark)[:2]))
    if release < min(_JAVA_RANGES):
        return f"iconic-crop needs Spark 3.5 or later, and this is {spark}"
    if release < (4, 0) and not has_distutils:
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"Spark {spark} needs distutils, which Python {python} lacks; use Spark 4 or Python 3.11"
    oldest, newest = _JAVA_RANGES[max(first for first in _JAVA_RANGES if first <= release)]
    if java is not None and not oldest <= java <= (newest or java):
        wanted = f"{oldest} to {newest}" if newest else f"{oldest} or later"
        return f"Spark {spark} needs Java {wanted}, and this is Java {java}; point JAVA_HOME at Java {newest or oldest}"
    return None


def java_version() -> int | None:
    """That of the Java which Spark's scripts would start, or None if it cannot be told."""
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which(f"{home}/bin/java" if home else "java")):
        return None
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', said)  # Java 8 calls itself 1.8
    return int(found[1]) if found else None
