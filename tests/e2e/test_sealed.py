"""Key files, and sealed rows that go from a provider's topology to another through a file."""
import base64
import ctypes
import stat

import pytest

from support import wait_until

SEAL = """
params: {policy: doctor, count: 6, out: sealed.txt, key: clinic.key}
operators:
  rows:
    use: generate
    with:
      count: ${count}
      splits: 1
      fields: {id: n, name: "repeat('é', n % 6)", ward: "nullif(n % 3, 2)", pulse: 60 - 20 * n,
               steps: n * n, cost: n / 4.0}
  seal:
    use: encrypt
    from: rows
    with:
      key: ${key}
      authority: authority.pub
      policy: ${policy}
      fields: {name: rnd, ward: det, pulse: ope, steps: hom, cost: {scheme: paillier, decimals: 2}}
      clear: [id]
  out: {use: write, from: seal, with: {path: "${out}", format: sealed}}
"""
READ = """
operators:
  rows:
    use: read
    with:
      path: sealed.txt
      format: sealed
      fields: {id: int, name: rnd(string), ward: det(int), pulse: ope(int), steps: hom(int),
               cost: paillier(float)}
"""
OPEN = """
  open: {use: decrypt, from: %s, with: {key: doctor.key, providers: [clinic.key.pub]}}
  out: {use: write, from: open, with: {path: "-", format: csv}}
"""
SHOW_REJECTED = """
  reasons: {use: map, from: rows.rejected, with: {keep: [reason]}}
  bad: {use: write, from: reasons, with: {path: rejected.csv}}
"""
PLAIN = ['0,"",0,60,0,0', "1,é,1,40,1,0.25", "2,éé,,20,4,0.5", "3,ééé,0,0,9,0.75", "4,éééé,1,-20,16,1",
         "5,ééééé,,-40,25,1.25"]


@pytest.fixture
def sealed(spate, keys):
    """The lines of sealed.txt: a header, a punctuation and rows."""
    return seal(spate)


def seal(spate, *words):
    spate("run", spate.write("seal.yaml", SEAL), *words)
    return spate.read("sealed.txt").splitlines()


def opened(spate, lines=None):
    """The rows that the doctor reads, and the reasons why lines were rejected."""
    if lines is not None:
        spate.write("sealed.txt", "\n".join(lines) + "\n")
    result = spate("run", spate.write("open.yaml", READ + OPEN % "rows" + SHOW_REJECTED))
    return result.stdout.splitlines()[1:], spate.read("rejected.csv")


def with_content(line, change):
    """Changes what a line holds, and mends its checksum, as someone who knows the format would."""
    word, text = line.split()
    content = change(base64.b64decode(text)[:-8])
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, (ctypes.c_char_p, ctypes.c_size_t)
    return f"{word} {base64.b64encode(content + xxh3(content, len(content)).to_bytes(8, 'little')).decode()}"


def test_key_files_are_private_and_never_replaced(spate, keys):
    spate("keys", "domain", "-o", "domain.key")
    for name in ("authority.key", "clinic.key", "doctor.key", "domain.key", "snapshot.key"):
        assert stat.S_IMODE((spate.folder / name).stat().st_mode) == 0o600
    before = spate.read("clinic.key")
    assert "clinic.key already exists" in spate("keys", "provider", "x", "-o", "clinic.key", status=2).stderr
    assert "already exists" in spate("keys", "authority", "-o", ".", status=2).stderr
    assert spate.read("clinic.key") == before


@pytest.mark.parametrize("name, change, message", [
    ("doctor.key", str, "is a consumer's key, where a provider's secret key is needed"),
    ("clinic.key", lambda text: text[:60], "is not a whole key file"),
    ("clinic.key", lambda text: text[:50] + text[50:70].swapcase() + text[70:], "is damaged"),
])
def test_a_wrong_key_file_is_named(spate, keys, name, change, message):
    spate.write("wrong.key", change(spate.read(name)))
    result = spate("run", spate.write("seal.yaml", SEAL), "-D", "key=wrong.key", status=1)
    assert f"wrong.key {message}" in result.stderr


def test_every_scheme_comes_back_through_a_file(spate, sealed):
    assert [line.split()[0] for line in sealed[:3]] == ["spate-sealed", "keys", "rows"]
    assert opened(spate) == (PLAIN, "reason\n")


def test_files_that_went_through_windows_or_a_clipboard_still_open(spate, sealed):
    for name in ("sealed.txt", "doctor.key", "clinic.key.pub"):
        spate.write(name, "\ufeff" + spate.read(name).replace("\n", " \r\n") + "\r\n")
    assert opened(spate)[0] == PLAIN


def test_a_topology_without_keys_computes_between_two_files(spate, sealed):
    spate("run", spate.write("cloud.yaml", READ + """
  totals: {use: aggregate, from: rows, key: ward,
           with: {emit: end, compute: {peak: max(pulse), steps: sum(steps), cost: avg(cost)}}}
  out: {use: write, from: totals, with: {path: totals.txt, format: sealed}}
"""))
    result = spate("run", spate.write("open.yaml", """
operators:
  rows: {use: read, with: {path: totals.txt, format: sealed,
         fields: {ward: det(int), peak: ope(int) of pulse, steps: hom(int), cost: avg paillier(float)}}}
""" + OPEN % "rows"))
    assert sorted(result.stdout.splitlines()[1:]) == [",20,29,0.875", "0,60,9,0.375", "1,40,17,0.625"]


def test_ciphertext_in_another_format_gets_a_warning(spate, keys):
    result = spate("run", spate.write("seal.yaml", SEAL.replace("format: sealed", "format: csv")))
    assert "nobody can decrypt what it writes" in result.stderr


def test_a_wrong_type_is_named(spate, sealed):
    spate.write("open.yaml", READ.replace("det(int)", "ope(int)") + OPEN % "rows")
    result = spate("run", "open.yaml", status=1)
    assert "its field 'ward' is det(int), not ope(int)" in result.stderr


def test_an_altered_punctuation_is_refused(spate, sealed):
    header, punctuation, *rows = sealed
    assert opened(spate, [header, with_content(punctuation, bytes), *rows])[0] == PLAIN
    altered = with_content(punctuation, lambda content: content.replace(b"doctor", b"anyone"))
    read, reasons = opened(spate, [header, altered, *rows])
    assert read == []
    assert "forged or altered" in reasons and "no valid security punctuation announces" in reasons


def test_a_punctuation_that_is_forged_under_a_known_name_is_refused(spate, sealed):
    forged = seal(spate, "-D", "key=impostor.key")
    assert opened(spate)[0] == []
    read, reasons = opened(spate, [forged[0], forged[1], *sealed[2:]])
    assert read == [] and "no valid security punctuation announces" in reasons


def test_a_replayed_punctuation_is_refused(spate, clinic):
    clinic.submit("name: seal" + SEAL.replace("count: ${count}", "rate: 200"))
    clinic.wait_for_rows("seal", "out", 5)
    clinic("set", "seal", "seal", "policy=doctor or nurse", "--key", "clinic.key")
    wait_until(lambda: spate.read("sealed.txt").count("\nkeys ") == 2, "the second punctuation")
    clinic("stop", "seal")
    lines = spate.read("sealed.txt").splitlines()
    everything, reasons = opened(spate)
    assert everything[:6] == PLAIN and reasons == "reason\n"

    read, reasons = opened(spate, lines + [lines[1]])
    assert read == everything and "punctuation was replayed: version 1 of provider 'clinic'" in reasons
    read, reasons = opened(spate, lines + lines[:3])
    assert read == everything and "the rows were replayed" in reasons


@pytest.mark.parametrize("old, new, message", [
    ("clear: [id]", "clear: []", "'id' is in neither 'fields' nor 'clear'"),
    ("clear: [id]", "clear: [id, name]", "'name' is in both"),
    ("name: rnd", "name: hom", "hom takes an int or a float, but 'name' is string"),
    ("name: rnd", "name: aes", "a field's scheme is rnd, det, ope, hom or paillier, not 'aes'"),
    ("name: rnd", "nam: rnd", "unknown field 'nam'"),
    ("policy: ${policy}", "policy: doctor or", "policy: "),
])
def test_check_refuses_what_could_leak_or_not_be_opened(spate, old, new, message):
    said = spate("check", spate.write("seal.yaml", SEAL.replace(old, new)), status=2).stderr
    assert "seal.yaml:" in said and message in said


def test_sums_of_many_rows_from_several_tasks_are_combined_exactly(spate, keys):
    """Each key fills many partials, and the tasks of `seal` have keys of their own."""
    result = spate("run", spate.write("sums.yaml", """
operators:
  rows: {use: generate, with: {count: 30000, fields: {ward: "nullif(n % 7, 0)", steps: "nullif(n, 5)"}}}
  seal:
    use: encrypt
    from: rows
    parallelism: 2
    with: {key: clinic.key, authority: authority.pub, policy: doctor, fields: {ward: det, steps: hom}}
  relay: {use: map, from: seal, parallelism: 1, with: {keep: [ward, steps]}}
  totals: {use: aggregate, from: relay, key: ward, parallelism: 2,
           with: {emit: end, compute: {n: count(), steps: sum(steps)}}}
""" + OPEN % "totals"))
    numbers = [range(ward, 30000, 7) for ward in range(7)]
    assert sorted(result.stdout.splitlines()[1:]) == [
        f"{ward or ''},{len(own)},{sum(own) - 5 * (5 in own)},false" for ward, own in enumerate(numbers)]
