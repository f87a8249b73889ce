"""The input of topology.yaml, and the comparison of its outputs."""
import shutil
from collections import Counter
from pathlib import Path

NAME = "chaos"
SPOUTS = ["numbers", "records"]
SCALABLE = [*SPOUTS, "totals", "history", "folder", "buckets"]
MOST_TASKS = 4
FOLDERS = ["history", "buckets"]

GENERATED_PER_S = 1000
READ_PER_TASK_S = 100
FILES = 16  # so few that some tasks run out
KEYS_PER_FILE = 64


class Job:
    """Its input lasts for `seconds` at least, when paced."""

    def __init__(self, folder, seconds, file_is_shared):
        self.folder = folder
        self.rows = {"numbers": GENERATED_PER_S * seconds, "records": READ_PER_TASK_S * MOST_TASKS * seconds}
        self.settings = {"count": self.rows["numbers"], "file_is_shared": str(file_is_shared).lower()}
        shutil.copy(Path(__file__).with_name("topology.yaml"), folder)
        for name in "input", "expected", "output":
            (folder / name).mkdir()
        for file in range(FILES):
            lines = (f"{10000 + n % (FILES * KEYS_PER_FILE)},{n},{n * 7919 % 1000}\n"
                     for n in range(file, self.rows["records"], FILES))
            (folder / "input" / f"{file:03}.csv").write_text("key,id,amount\n" + "".join(lines))

    def words(self, out, is_paced=False):
        pace = {"rate": GENERATED_PER_S, "file_rate": READ_PER_TASK_S} if is_paced else {}
        settings = {**self.settings, **pace, "out": out}
        return ["topology.yaml", *(word for item in settings.items() for word in ("-D", "%s=%s" % item))]

    def compare_outputs(self):
        """Returns the number of rows in each sink."""
        expected, output, count = self.folder / "expected", self.folder / "output", sum(self.rows.values())
        wanted, found = read_rows(expected / "history.csv"), read_rows(output / "history.csv")
        assert_same_rows("history.csv", wanted, found, count)
        # The sort is stable, so it keeps each key's order.
        for one, other in zip(sorted(wanted, key=key_of), sorted(found, key=key_of)):
            assert one == other, f"history.csv has {other} where {one} should come first"
        for name in FOLDERS:
            assert_same_rows(f"{name}/", read_parts(expected / name), read_parts(output / name), count)
        strays = set(output.iterdir()) - {output / name for name in ("history.csv", *FOLDERS)}
        assert not strays, f"left in the output: {strays}"
        return count


def key_of(row):
    return row.partition(",")[0]


def read_rows(path):
    text = path.read_text()
    assert text.startswith(("account,", "bucket,")), f"{path} has no header"
    assert text.endswith("\n"), f"{path} ends within a line"
    return text.splitlines()[1:]


def read_parts(folder):
    parts = list(folder.glob("part-*.csv"))
    strays = [path for path in set(folder.rglob("*")) - set(parts) if path.is_file()]
    assert not strays, f"uncommitted files were left: {strays[:10]}"
    return [row for part in parts for row in read_rows(part)]


def assert_same_rows(name, wanted, found, count):
    assert len(wanted) == count, f"the undisturbed run wrote {len(wanted)} rows to {name}, not {count}"
    if sorted(wanted) != sorted(found):
        lost, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
        raise AssertionError(f"{name} lacks {lost.total()} rows, such as {list(lost)[:5]}, and has "
                             f"{extra.total()} too many, such as {list(extra)[:5]}")
