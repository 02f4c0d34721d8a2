import pytest

from imagebatch import BadInput
from imagebatch.engine.supported import check_versions, java_version, version_problem


@pytest.mark.parametrize(
    ("spark", "java", "has_distutils", "cause"),
    [
        ("3.5.0", 17, True, None),
        ("3.5.1-amzn-0", 8, True, None),
        ("4.0.0", 21, False, None),
        ("4.3.0", 25, False, None),
        ("4.1.0", None, False, None),
        ("3.4.4", 17, True, "needs Spark 3.5"),
        ("3.5.10", 21, True, "needs Java 8 to 17, and this is Java 21"),
        ("3.5.10", 17, False, "use Spark 4 or Python 3.11"),
        ("4.1.4", 25, True, "needs Java 17 to 21"),
        ("4.3.0", 11, True, "needs Java 17 or later"),
    ],
)
def test_what_works_together(spark, java, has_distutils, cause):
    problem = version_problem(spark, java, has_distutils)
    assert cause in problem if cause else problem is None


def test_the_java_that_spark_would_start_is_the_one_checked(tmp_path, monkeypatch):
    check_versions()
    (java := tmp_path / "bin" / "java").parent.mkdir()
    java.write_text("""#!/bin/sh\necho 'openjdk version "1.7.0_80"' >&2\n""")
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert java_version() == 7
    check_versions(needs_java=False)
    with pytest.raises(BadInput, match="this is Java 7"):
        check_versions()
