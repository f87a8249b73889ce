"""How contenders are compared: a trial of each setting, a checked run, and then rounds in turn."""
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from host import await_returned_memory
from support import BenchFailed, Figures

ROUNDS, FEW_ROUNDS = 5, 3
QUICK_TRIALS = 3  # one run of under a second is too noisy to choose by, so the median of these counts
# A peer's trial has lost once its process has run this much longer than the best one's. Their starts, which
# are not timed, differ by less.
TRIAL_MARGIN_S = 5

Settings = dict[str, str | int]


@dataclass
class Outcome:
    figures: Figures
    rows: int | None = None  # of the output, where all contenders must have as many
    checksum: int | None = None


@dataclass
class Contender:
    name: str
    run: Callable[[Settings], Outcome]
    check: Callable[[Settings], Outcome] | None = None  # the same job into a sink that takes its digest
    choices: Sequence[Settings] = ({},)
    rounds: int = ROUNDS  # unless the user asks for another number
    # A slow contender has this: `run` with a limit in seconds. Its best trial stands for its first round,
    # which saves time and favours it.
    run_within: Callable[[Settings, float], Outcome] | None = None
    is_large: bool = False  # in memory


@dataclass
class Turns:
    """Keeps the end of a large process out of a small one's run. For a large one it falls into the start,
    which is not timed."""
    follows_large: bool

    def begin(self, contender: Contender) -> None:
        if self.follows_large and not contender.is_large:
            await_returned_memory()
        self.follows_large = contender.is_large


@dataclass
class Result:
    """Of one contender at one job."""
    settings: Settings
    trials: dict[str, float | None] = field(default_factory=dict)  # in seconds, or None if it was cut short
    runs: list[Figures] = field(default_factory=list)

    def values(self, figure: str) -> list[float]:
        return [run[figure] for run in self.runs]

    def median(self, figure: str) -> float:
        return statistics.median(self.values(figure))


@dataclass
class Comparison:
    results: dict[str, Result]
    rows: int | None = None
    checksum: int | None = None


def spell(settings: Settings) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def run_trial(contender: Contender, settings: Settings, best: Outcome | None) -> Outcome | None:
    if not contender.run_within:
        outcomes = [contender.run(settings) for _ in range(QUICK_TRIALS)]
        return sorted(outcomes, key=lambda outcome: outcome.figures["seconds"])[QUICK_TRIALS // 2]
    if not best:
        return contender.run(settings)
    try:
        return contender.run_within(settings, best.figures["process_s"] + TRIAL_MARGIN_S)
    except subprocess.TimeoutExpired:
        return None


def try_choices(contender: Contender) -> tuple[Result, list[Outcome]]:
    """Returns the fastest settings, and the outcomes of the trials that ended."""
    result, outcomes, best = Result(contender.choices[0]), list[Outcome](), None
    if len(contender.choices) == 1:
        return result, outcomes
    for settings in contender.choices:
        outcome = run_trial(contender, settings, best)
        result.trials[spell(settings)] = outcome.figures["seconds"] if outcome else None
        if outcome:
            outcomes.append(outcome)
            if not best or outcome.figures["seconds"] < best.figures["seconds"]:
                result.settings, best = settings, outcome
    if best and contender.run_within:
        result.runs.append(best.figures)
    print(f"  trials of {contender.name}:",
          ", ".join(f"{text} {f'{seconds:.2f} s' if seconds else 'cut short'}"
                    for text, seconds in result.trials.items()))
    return result, outcomes


def check_rows(contender: Contender, outcome: Outcome, comparison: Comparison) -> None:
    if outcome.rows != comparison.rows:
        raise BenchFailed(f"a run of {contender.name} had {outcome.rows} rows, and not {comparison.rows}")


def check_digest(contender: Contender, comparison: Comparison) -> None:
    """The first contender's digest is the one that the others must have."""
    if not contender.check:
        return
    outcome = contender.check(comparison.results[contender.name].settings)
    if not outcome.rows or outcome.checksum is None:
        raise BenchFailed(f"the checked run of {contender.name} had no rows or no checksum")
    if comparison.checksum is None:
        comparison.rows, comparison.checksum = outcome.rows, outcome.checksum
    if (outcome.rows, outcome.checksum) != (comparison.rows, comparison.checksum):
        raise BenchFailed(f"{contender.name} had {outcome.rows} rows with the checksum {outcome.checksum},"
                          f" and those before it {comparison.rows} with {comparison.checksum}")


def run_round(number: int, contenders: Sequence[Contender], comparison: Comparison, turns: Turns) -> None:
    # Every other round goes backwards, so that a drift in the machine's speed favours none.
    for contender in contenders[::1 if number % 2 else -1]:
        result = comparison.results[contender.name]
        if len(result.runs) < min(number, contender.rounds):
            turns.begin(contender)
            outcome = contender.run(result.settings)
            check_rows(contender, outcome, comparison)
            result.runs.append(outcome.figures)


def compare(contenders: Sequence[Contender], rounds: int | None = None) -> Comparison:
    contenders = [replace(contender, rounds=rounds or contender.rounds) for contender in contenders]
    comparison = Comparison({})
    turns = Turns(follows_large=any(contender.is_large for contender in contenders))
    for contender in contenders:
        turns.begin(contender)
        comparison.results[contender.name], trials = try_choices(contender)
        check_digest(contender, comparison)
        for outcome in trials:
            check_rows(contender, outcome, comparison)
    for number in range(1, max(contender.rounds for contender in contenders) + 1):
        run_round(number, contenders, comparison, turns)
    return comparison
