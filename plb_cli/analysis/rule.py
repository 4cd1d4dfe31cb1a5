"""The lines above a comparison's table. They state what was really done, and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from plb_cli.analysis.results import Comparison, Contest, Freedom, Result
from plb_cli.families.fixed import UsersFunction

STEPS = {
    "scanned": "step scanned to a quarter of a decade",
    "listed": "step chosen among those given",
    "fixed": "step as given",
    "none": "no step",
}


def lines(comparison: Comparison, names: Sequence[str], with_verdicts: bool = True) -> list[str]:
    """The tuning, the results and the verdict. A line that differs between the problems is given for each."""
    sentences = {"Tuning": _tuning, "Results": _results}
    if with_verdicts:
        sentences["Verdicts"] = _verdicts
    found = []
    for heading, sentence in sentences.items():
        problems = defaultdict(list)
        for contests, name in zip(comparison, names, strict=True):
            problems[sentence(contests[-1])].append(name)
        for text, own in problems.items():
            where = f" on {' and on '.join(own)}" if len(problems) > 1 else ""
            if text:
                found.append(f"{heading}{where}: {text}.")
    return found


def _for_each(results: Sequence[Result], words: Callable[[Freedom], str]) -> str:
    """Some words on the methods' freedom. Where the methods differ in it, they are named."""
    groups = defaultdict(list)
    for result in results:
        groups[words(result.freedom)].append(result.name)
    if len(groups) == 1:
        return next(iter(groups))
    return ", ".join(f"{text} ({'; '.join(names)})" for text, names in groups.items() if text)


def _batch(freedom: Freedom) -> str:
    return f"batch {' or '.join(freedom.batches)}" if freedom.batches else "the method's own batch"


def _schedule(freedom: Freedom) -> str:
    if not freedom.schedules:
        return "no schedule of ours"
    if len(freedom.schedules) == 1:
        return f"schedule {freedom.schedules[0]}"
    return f"schedules {' and '.join(freedom.schedules)}"


def _step(freedom: Freedom) -> str:
    shifted = f" on {freedom.scans} shifted grids" if freedom.scans > 1 else ""
    return STEPS[freedom.step] + shifted


def _others(freedom: Freedom) -> str:
    return f"{' and '.join(freedom.others)} chosen among those given" if freedom.others else ""


def _tuning(contest: Contest) -> str:
    results = contest.results
    has_batches = any(result.freedom.batches not in ((), ("1",)) for result in results)
    batch = _for_each(results, _batch) if has_batches or not contest.instance.exact else "exact gradients"
    parts = [batch, *(_for_each(results, words) for words in (_schedule, _step, _others))]
    seeds = max(result.freedom.seeds for result in results)
    if seeds == 0:
        parts.insert(0, "none")
    elif seeds > 1 and all(result.freedom.step != "scanned" for result in results):
        parts.append(f"on {seeds} seeds of its own")
    elif seeds > 1:
        parts.append(f"on {seeds} seeds of its own, or on 1 where a setting was hopeless")
    elif contest.is_random:
        parts.append("on 1 seed of its own")
    return "; ".join(filter(None, parts))


def _seed_matters(contest: Contest) -> bool:
    """A user's method may draw random numbers even where the instance draws none."""
    return contest.is_random or any(len(set(result.errors)) > 1 for result in contest.results)


def _start(contest: Contest) -> str:
    if contest.instance.objective.draws_function:
        return "; each seed draws a start of its own, and a function too, as what is not trained differs"
    if contest.starts.are_drawn:
        return "; each seed draws a start of its own"
    if isinstance(contest.instance.family, UsersFunction):
        return "; all runs have the one given start, and another start may rank the methods otherwise"
    return ""


def _results(contest: Contest) -> str:
    if not _seed_matters(contest):
        return f"no run depended on a seed{_start(contest)}"
    count = max(len(result.rows) for result in contest.results)
    if count == 1:
        return f"1 seed, the same for all methods{_start(contest)}"
    return f"the mean of {count} seeds with its 95% interval, on the same seeds for all{_start(contest)}"


def _verdicts(contest: Contest) -> str:
    results = [result for result in contest.results if not result.has_diverged]
    if len(results) < 2:
        return ""
    text = "worse means a larger error than the best"
    if _seed_matters(contest):
        if max(len(result.rows) for result in results) == 1:
            return "one seed cannot show a method to be worse"
        text += " by a paired t-test, at 5% over all pairs"
    if any(result.freedom.scans > 1 for result in results):
        return f"{text}, and by more than the best one's five scans differ"
    if not contest.instance.exact and any(result.freedom.step in ("scanned", "listed") for result in results):
        return f"{text}, even when its step is chosen with hindsight on the reported seeds"
    return text
