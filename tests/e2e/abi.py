"""The binary interface of spate.h, a fact a line. Run this file to renew tests/abi/interface.txt."""
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LISTED = ROOT / "tests/abi/interface.txt"


def declarations():
    """The text of the headers, preprocessed and without that of the system's."""
    text = subprocess.check_output(["cc", "-E", ROOT / "include/spate.h"], text=True)
    parts = re.split(r'^# \d+ "(.*)".*$', text, flags=re.MULTILINE)
    own = " ".join(part for path, part in zip(parts[1::2], parts[2::2]) if path.startswith(str(ROOT)))
    own = re.sub(r"^#pragma.*$|__attribute__\(\(format\(.*?\)\)\)", "", own, flags=re.MULTILINE)
    return " ".join(own.replace("_Bool", "bool").split())


def functions(text):
    """Each exported function's name and prototype."""
    while "{" in text:
        text = re.sub(r"\{[^{}]*\}", ";", text)
    found = (re.fullmatch(r"(?!static|typedef)[\w *]*?(spate_\w+)\(.*", part.strip())
             for part in text.split(";"))
    return {match[1]: match[0].replace("( ", "(") for match in found if match}


def measurements(text):
    """Pairs of a label and an expression in C."""
    text = re.sub(r"union \{(.*?)\};", r"\1", text)
    for name, body in re.findall(r"struct (spate_\w+) \{(.*?)\}", text):
        yield f"{name}: size", f"sizeof({name})"
        for member in filter(None, map(str.strip, body.split(";"))):
            for field in re.findall(r"\(\*(\w+)\)", member)[:1] or re.findall(r"(\w+)(?=,|$)", member):
                yield f"{name}.{field}: {member}: at", f"offsetof({name}, {field})"
    for body in re.findall(r"enum \w* ?\{(.*?)\}", text):
        for constant in re.findall(r"(?:^|,) ?(SPATE_\w+)", body):
            yield f"{constant} =", constant
    yield "SPATE_ABI_VERSION =", "SPATE_ABI_VERSION"


def describe():
    text = declarations()
    lines = "".join(f'printf("%s %lld\\n", "{label}", (long long){value});\n'
                    for label, value in measurements(text))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-I", ROOT / "include", "-o", f"{folder}/measure", "-xc", "-"], text=True,
                       input=f"#include <spate.h>\n#include <stdio.h>\nint main(void) {{ {lines} }}",
                       check=True)
        measured = subprocess.check_output([f"{folder}/measure"], text=True).splitlines()
    return sorted(measured) + [prototype for _, prototype in sorted(functions(text).items())]


if __name__ == "__main__":
    LISTED.write_text("\n".join(describe()) + "\n")
