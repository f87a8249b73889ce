"""`shell` with pystorm and with Storm's own adapters, all unmodified, in components of ours."""
import json
import sys
import textwrap
import zipfile
from collections import Counter

import pytest

from support import ROOT

SENTENCES = [f"wörd{n % 7} and word{n % 3}" for n in range(400)]
WORDS = Counter(word for sentence in SENTENCES for word in sentence.split())

# Each spout emits conf["sentences"] with ids, and exits once all are acked. Each bolt splits them, and fails
# the sentence "poison".
PYSTORM = """
    import sys
    import pystorm

    class Sentences(pystorm.ReliableSpout):
        def initialize(self, conf, context):
            self.waiting = list(enumerate(conf["sentences"]))

        def next_tuple(self):
            if self.waiting:
                number, sentence = self.waiting.pop()
                self.emit([sentence], tup_id=number, need_task_ids=number % 2 == 0)
            elif not self.unacked_tuples:
                sys.exit()

    Sentences().run()
""", """
    import pystorm

    class Words(pystorm.Bolt):
        def initialize(self, conf, context):
            self.log("splitting")

        def process(self, tup):
            if tup.values.sentence == "poison":
                raise ValueError("poisoned")
            for word in tup.values.sentence.split():
                self.emit([word])

    Words().run()
"""
PYTHON = """
    import sys
    import storm

    class Sentences(storm.Spout):
        def initialize(self, conf, context):
            self.waiting = list(enumerate(conf["sentences"]))
            self.unacked = set(range(len(self.waiting)))

        def ack(self, id):
            self.unacked.remove(id)

        def nextTuple(self):
            if self.waiting:
                number, sentence = self.waiting.pop()
                storm.emit([sentence], id=number)
            elif not self.unacked:
                sys.exit()

    Sentences().run()
""", """
    import storm

    class Words(storm.BasicBolt):
        def initialize(self, conf, context):
            storm.logInfo("splitting")

        def process(self, tup):
            if tup.values[0] == "poison":
                raise ValueError("poisoned")
            for word in tup.values[0].split():
                storm.emit([word])

    Words().run()
"""
JAVASCRIPT = """
    const storm = require('./storm');
    const spout = new storm.Spout();
    let waiting, unacked;
    spout.initialize = (conf, context, done) => {
        waiting = [...conf.sentences];
        unacked = new Set(waiting.map((_, number) => `s${number}`));
        done();
    };
    spout.ack = (id, done) => { unacked.delete(id); done(); };
    spout.nextTuple = done => {
        if (waiting.length > 0)
            spout.emit({tuple: [waiting.pop()], id: `s${waiting.length}`}, done);
        else if (unacked.size > 0)
            done();
        else
            process.exit();
    };
    spout.run();
""", """
    const storm = require('./storm');
    const bolt = new storm.BasicBolt();
    bolt.initialize = (conf, context, done) => { bolt.logInfo('splitting'); done(); };
    bolt.process = (tup, done) => setTimeout(() => {
        if (tup.values[0] === 'poison')
            return done('poisoned');
        for (const word of tup.values[0].split(' '))
            bolt.emit({tuple: [word], anchorTupleId: tup.id}, () => {});
        done();
    }, tup.id % 20);
    bolt.run();
"""
RUBY = """
    require "./storm"

    class Sentences < Storm::Spout
      def open(conf, context)
        @waiting = conf["sentences"]
        @unacked = (0...@waiting.size).to_a
      end

      def ack(id)
        @unacked.delete(id)
      end

      def nextTuple
        exit!(0) if @unacked.empty?
        emit([@waiting.pop], :id => @waiting.size) unless @waiting.empty?
      end
    end

    Sentences.new.run
""", """
    require "./storm"

    class Words < Storm::Bolt
      def prepare(conf, context)
        logInfo("splitting")
      end

      def process(tup)
        raise "poisoned" if tup.values[0] == "poison"
        tup.values[0].split.each { |word| emit([word], :anchor => tup) }
        ack(tup)
      end
    end

    Words.new.run
"""
LANGUAGES = {"pystorm": (sys.executable, "py", None, PYSTORM),
             "python": (sys.executable, "py", "storm.py", PYTHON),
             "javascript": ("node", "js", "storm.js", JAVASCRIPT), "ruby": ("ruby", "rb", "storm.rb", RUBY)}


def shell(spate, language, name, text, **options):
    program, extension, adapter, _ = LANGUAGES[language]
    if adapter:
        [jar] = (ROOT / "build/interop/storm").glob(f"multilang-{language}-*.jar")
        with zipfile.ZipFile(jar) as archive:
            spate.write(adapter, archive.read(f"resources/{adapter}"))
    spate.write(f"{name}.{extension}", textwrap.dedent(text))
    files = [adapter] if adapter else []
    return {"use": "shell", "with": {"command": [program, f"{name}.{extension}"], "files": files, **options}}


def topology(spate, source, bolt):
    sinks = {name: {"use": "write", "from": stream, "with": {"path": f"{name}.jsonl"}}
             for name, stream in (("out", "bolt"), ("bad", "bolt.rejected"))}
    return spate.write("t.json", json.dumps({"name": "t", "checkpoint": "200ms", "operators": {
        "source": source, "bolt": {**bolt, "from": "source"}, **sinks}}, ensure_ascii=False))


def rows(spate, name="out"):
    return [json.loads(line) for line in spate.read(f"{name}.jsonl").splitlines()]


def word_count(spate, language):
    spout, bolt = LANGUAGES[language][-1]
    sentences = [*SENTENCES[:200], "poison", *SENTENCES[200:]]
    source = shell(spate, language, "spout", spout, conf={"sentences": sentences},
                   fields={"sentence": "string"})
    words = shell(spate, language, "bolt", bolt, fields={"word": "string"}, retries=1)
    return topology(spate, source, {**words, "parallelism": 2})


def assert_counted(spate, language):
    assert Counter(row["word"] for row in rows(spate)) == WORDS
    [bad] = rows(spate, "bad")
    assert bad["raw"] == '["poison"]'
    # storm.js drops the error.
    assert ("failed it" if language == "javascript" else "poisoned") in bad["reason"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_spout_and_a_bolt_count_words(spate, language):
    result = spate("run", word_count(spate, language), "--dir", "state")
    assert_counted(spate, language)
    assert "splitting" in result.stderr and "source: error" not in result.stderr


def test_they_do_so_on_a_cluster(spate, cluster):
    for language in LANGUAGES:
        cluster("submit", word_count(spate, language), "--wait")
        assert_counted(spate, language)
        assert cluster.status("t")["restarts"] == 0


NUMBERS = {"use": "generate", "with": {"count": 1000, "rate": 2000, "fields": {"n": "n"}}}


@pytest.mark.parametrize("kind, options", [("BatchingBolt", {"tick": "50ms"}), ("TicklessBatchingBolt", {})])
def test_pystorms_batching_bolts_pass_checkpoints(spate, kind, options):
    bolt = shell(spate, "pystorm", "bolt", f"""
        import pystorm

        class Sums(pystorm.bolt.{kind}):
            secs_between_batches = 0.1

            def group_key(self, tup):
                return tup.values.n % 2

            def process_batch(self, key, tups):
                self.emit([key, sum(tup.values.n for tup in tups)])

        Sums().run()
    """, fields={"key": "int", "sum": "int"}, **options)
    spate("run", topology(spate, NUMBERS, bolt), "--dir", "state")
    sums = rows(spate)
    assert [sum(row["sum"] for row in sums if row["key"] == key) for key in (0, 1)] == [249500, 250000]
    assert len(sums) < 200


def test_a_pystorm_bolt_that_outlives_its_errors_stays_in_step(spate):
    bolt = shell(spate, "pystorm", "bolt", """
        import pystorm

        class Picky(pystorm.Bolt):
            exit_on_exception = False

            def process(self, tup):
                self.emit([100 // (tup.values.n % 100)], need_task_ids=True)

        Picky().run()
    """, fields={"n": "int"})
    result = spate("run", topology(spate, NUMBERS, bolt))
    assert [row["n"] for row in rows(spate)] == [100 // (n % 100) for n in range(1000) if n % 100]
    assert sorted(row["raw"] for row in rows(spate, "bad")) == [f"[{n}]" for n in range(0, 1000, 100)]
    assert all("ZeroDivisionError" in row["reason"] for row in rows(spate, "bad"))
    assert "restarted" not in result.stderr
