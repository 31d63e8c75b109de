"""The one judge of whether a command failed, which its exit code alone does not say."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import takewhile

from reflexion.terminal import answers
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.terminal.signals import Signal, SignalType, read_signals
from reflexion.text.causes import CauseKind, causes_of
from reflexion.text.errors import read_lines
from reflexion.text.lines import is_epilogue, severity, unprefixed
from reflexion.text.regex import regex

LAST_LINES, SHORTEST_LOG = 20, 3
SHOWS_THE_END = ("tail", "tee", "cat", "echo", "true")
MEASURES = (SignalType.COVERAGE_DELTA, SignalType.PERF_METRIC)

_COULD_NOT_START = regex(
    r": (?:command not found|No module named|cannot execute|bad interpreter|Unknown command)"
    r"|: (?:not found|No such file or directory|Permission denied)$|is not recognized as "
    r"|: (?:未找到命令|找不到命令|コマンドが見つかりません|명령어?를 찾을 수 없|команда не найдена"
    r"|(?:Befehl|Kommando) nicht gefunden|commande introuvable|(?:orden|comando) no encontrad"
    r"|no se encontró la orden|comando não encontrado|comando non trovato)"
)
_GIVES_UP = regex(
    r"g?make(?:\[\d++\])?: \*\*\* .*Error \d++$|ninja: build stopped|Result: FAIL$"
    r"|npm (?:error|ERR!) A complete log|ELIFECYCLE "
)
"""As a runner's last line, this says that it failed, whatever passed before."""
_CRASH = regex(
    r"Traceback \(most recent call last\)|Exception in thread |panic: |goroutine \d+ \[running\]"
    r"|thread '.{0,200}' (?:\(\d+\) )?panicked at|Node\.js v\d|.{0,200}\(core dumped\)"
    r"|(?:.{0,200}\d )?(?:Segmentation fault|Bus error|Killed)\b|terminate called "
)
# `text.lines` knows English alone, and cannot learn more: stored signatures depend on it.
_FOREIGN_ERROR = (
    r"错误|錯誤|エラー|오류|에러|ошибка|помилка|грешка|σφάλμα|خطأ|שגיאה|त्रुटि|ข้อผิดพลาด"
    r"|\b(?:fehler|erreur|errore|erro|fout|fel|fejl|feil|virhe|błąd|chyba|hiba|eroare|hata|lỗi"
    r"|galat|kesalahan)(?: fatale?)?"
)
_FOREIGN_HEADLINE = regex(rf"(?i)(?<!\d )(?:{_FOREIGN_ERROR}) ?(?:\w{{1,3}}\d+ ?)?[:：](?! ?0\b)")
_MORE_TROUBLE = regex(
    rf"(?i)(?:{_FOREIGN_ERROR})(?![a-z])|失败|失敗|无法|無法|找不到|没有那个|できません|見つかりません|실패"
    r"|не удал|не найден|нет такого|fehlgeschlagen|nicht gefunden|échec|échoué|introuvable"
    r"|impossib(?:le|ile) d|aucun fichier|\bfall[óo]\b|fallit[oa]|falh(?:a|ou)\b|no se pu(?:do|ede)"
    r"|no existe|mislukt|unbound variable|would (?:be )?reformat"
    r"|(?-i:[A-Z_]{3}): (?:is |parameter (?:null or )?)?not set"
    # Refusals that use no word for an error.
    r"|^g?make(?:\[\d++\])?: \*\*\* |^! \[rejected\]|ignored by one of|: no matches found: "
    r"|provided but not defined: |: no required module provides "
    r"|^go: (?:updates to go\.mod|\S++ requires go)"
    # A compiler's diagnostic, in a language that is not listed.
    r"|^\S+:\d+: ?(?:\d+: )?[^\s\d\0-\x7f]"
)
_NOTHING_WRONG = regex(
    r"(?i)\b(?:0|no|zero|without) ?(?:个|件の?)?(?:errors?|fail\w*|fehler|erreurs?|错误|エラー)"
    r"|(?:errors?|fail\w{0,4}|fehler|错误|失败)[:=：] ?0\b"
)
_SUCCESS = regex(
    r"(?i)^\W{0,4}(?:\[?info\]?:? |[\d:.,TZ-]++ |\[[^]]{0,40}\] ){0,3}"
    r"(?:done|ok|success|finished(?! in )|completed?|recovered|all\b.{0,40}(?:done|ok|passed))\b"
    r"|\b(?:successfully|succeeded)\b|\b(?:completed?|finished|successful)[.!]?$"
)
_TRIES_AGAIN = regex(r"(?i)\b(?:retrying|will retry|trying again|falling back|reconnecting)")
_LOGGED = regex(r"\b(?:ERROR|WARN(?:ING)?)\b")
_PRINTS_A_LOG = regex(
    r"(?s)\S++(?: [a-z][\w-]*+){0,2}? logs?(?: |$)|(?:gh api|curl) .*(?:/logs?|\.log|Text)(?: |$)"
    r"|unzip -p |(?:python -c|node -e) .*(?:open|readFileSync)\("
    r".[^)]{0,300}\.(?:log|jsonl|output)\b"
)
_OWN_CRASH = regex(r'File "<string>"|\[eval\]|(?m:^Usage:)')
_PASSED_TEST = regex(r"(?:\S++ )?\(pass\) ")
_COMPLAINT = regex(r"(?m)^(?:[efz]?grep|rg|find|fd|xargs|fatal): (?!.*[bB]inary file)")


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NO = "no"  # An answer, as from a search that finds nothing.
    DOUBTFUL = "doubtful"  # The exit code is hidden, and the output tells of some trouble.
    UNKNOWN = "unknown"  # The exit code is hidden, and so is what the output ended with.


@dataclass(frozen=True, slots=True)
class Ending:
    """How a command ended. Only a failure is stored, and only a pass is evidence."""

    verdict: Verdict = Verdict.UNKNOWN
    exit_code: int | None = None
    signals: Sequence[Signal] = ()
    timed_out: bool = False

    @property
    def failed(self) -> bool:
        return self.verdict is Verdict.FAILED

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASSED

    def of_a_check(self) -> "Ending":
        """A check is a question of yes or no, so an answer of no fails it, as does a doubt."""
        is_unmet = self.exit_code or self.verdict in (Verdict.NO, Verdict.DOUBTFUL)
        return replace(self, verdict=Verdict.FAILED) if is_unmet else self


def judge(command: str, output: str, exit_code: int | None, *, timed_out: bool = False) -> Ending:
    """How a command really ended, of which the exit code is only its shell's last word."""
    calls = calls_of(command)
    is_hidden = _hides_exit_code(calls)
    if exit_code == 0 and not timed_out and _only_repeats(calls, output, is_hidden=is_hidden):
        signals = [e for e in read_signals(command, output, exit_code) if not e.is_problem]
        return Ending(Verdict.UNKNOWN if is_hidden else Verdict.PASSED, exit_code, signals)
    is_probe = answers.is_probe(command, calls, output, exit_code)
    if is_hidden and (echoed := _echoed_exit_code(calls, output)) is not None:
        exit_code, is_hidden = echoed, False
        is_probe = bool(echoed) and _was_expected(command, calls, output, echoed)
    signals = read_signals(command, output, exit_code)
    output, is_merged = answers.without_absences(calls, output), "2>&1" in command
    if is_probe and not timed_out and not any(signal.is_problem for signal in signals):
        # The work before a probe may have crashed all the same.
        is_broken = _by_its_words(calls, output, signals, is_merged=is_merged) is Verdict.FAILED
        verdict = Verdict.FAILED if is_broken or _COMPLAINT.search(output) else Verdict.NO
    elif timed_out or is_failure(command, exit_code, signals):
        verdict = Verdict.FAILED
    elif exit_code and exit_code != answers.BROKEN_PIPE:
        verdict = Verdict.FAILED if _COMPLAINT.search(output) else Verdict.NO
    elif is_hidden or exit_code is None:
        verdict = _by_its_words(calls, output, signals, is_merged=is_merged)
    else:
        verdict = Verdict.PASSED
    return Ending(verdict, exit_code, signals, timed_out)


def is_failure(command: str, exit_code: int | None, signals: Iterable[Signal]) -> bool:
    """What `judge` can tell with no output: failed tests are a failure, and an answer is not."""
    problems = {signal.type for signal in signals if signal.is_problem}
    if problems == {SignalType.LINT_ERROR} and exit_code == 0:
        # A linter may let its findings pass; but after `| head`, the 0 is not the linter's.
        return any(map(programs.looks, calls_of(command)[-1:]))
    return bool(problems) or (
        bool(exit_code) and not answers.is_answer(calls_of(command), exit_code)
    )


def _only_repeats(calls: list[Call], output: str, *, is_hidden: bool) -> bool:
    """Whether a command that exited 0 printed an old log, whose errors are not its own."""
    working = [call for call in calls if not _only_shows(call)]
    if working and all(map(_prints_a_log, working)):
        return output.strip().count("\n") >= SHORTEST_LOG and not _OWN_CRASH.search(output)
    # In `make && head old.log`, the work has passed, or the file would not have been shown.
    shows_a_log = any(programs.shows_text(call) and call.line.endswith(".log") for call in calls)
    is_trusted = all(programs.checks(call) or programs.builds(call) for call in working)
    is_plain = not (is_hidden or any(call.writes_file or call.piped for call in calls))
    return shows_a_log and is_trusted and is_plain


def _prints_a_log(call: Call) -> bool:
    return bool(_PRINTS_A_LOG.match(call.line)) and not programs.checks(call)


def _hides_exit_code(calls: list[Call]) -> bool:
    """Whether the code is that of a `| tail`, a `; echo` or a `|| true` after the real work."""
    working = [at for at, call in enumerate(calls) if not _only_shows(call)]
    if not working:
        return False
    after = calls[working[-1] + 1 :]
    if any(programs.asserts(call) or programs.declares_failure(call) for call in after):
        return False
    feeds_another = calls[working[-1]].piped and len(working) > 1
    return feeds_another or any(call.operator != "&&" for call in after)


def _only_shows(call: Call) -> bool:
    return programs.looks(call) or programs.filters(call)


def _echoed_exit_code(calls: list[Call], output: str) -> int | None:
    """What a final `; echo "exit: $?"` printed, or 1 if a final `|| echo FAILED` ran."""
    before, last = calls[-2:]
    last_line = output.rstrip().rpartition("\n")[2]
    if last.program != "echo" or before.piped:
        return None
    if last.operator == "||":
        spellings = (last_line, re.sub(r"\d{1,3}$", "$?", last_line))
        return 1 if last_line and " ".join(last.arguments) in spellings else None
    code = re.search(r"\d{1,3}$", last_line[-3:])
    return (
        int(code[0]) if code and last.line.endswith("$?") and not programs.looks(before) else None
    )


def _was_expected(command: str, calls: list[Call], output: str, exit_code: int) -> bool:
    """Whether the exit code that a final `echo` told of is an answer."""
    *asked, echo = calls
    if echo.operator != "||":
        return answers.is_probe(command, asked, output, exit_code)
    last = next((call for call in reversed(asked) if call.program != "echo"), echo)
    said = output.rstrip().rpartition("\n")[0]
    is_quiet = not any(map(_tells_of_trouble, read_lines(answers.without_absences(calls, said))))
    return is_quiet and answers.expects_to_fail(command, last, echo.line)


def _by_its_words(
    calls: list[Call], output: str, signals: Sequence[Signal], *, is_merged: bool
) -> Verdict:
    """Unless stderr is merged into the pipe, it comes before all that the filter prints."""
    lines = list(map(unprefixed, read_lines(output)))
    if any(signal.type is SignalType.TEST_PASS for signal in signals):
        lines = lines[-1:]  # Tests that pass may log anything.
    echoed = {" ".join(call.arguments) for call in calls if call.program == "echo"}
    lines = [line for line in lines if line not in echoed and not _PASSED_TEST.match(line)]
    if not any(programs.checks(call) or "test" in call.line for call in calls):
        lines = [line.removeprefix("●").lstrip() for line in lines]  # Only Jest means harm by it.
    ending = lines[-LAST_LINES:]
    shows_a_file = any(programs.shows_text(call) and not call.piped for call in calls)
    is_its_own = any(
        programs.can_report(call) and (call.writes_file or not shows_a_file) for call in calls
    )
    has_result = any(signal.type not in MEASURES for signal in signals)
    is_fatal = any(map(_is_fatal, ending if is_merged else lines))
    # What a program printed before its crash may be flushed after it.
    recovered = _recovered(ending) and (not is_fatal or _logged_its_crash(lines))
    is_fatal |= any(map(_GIVES_UP.match, lines[-1:]))
    is_broken = is_fatal or (not has_result and any(map(_states_an_error, ending)))
    if is_broken and is_its_own and not recovered:
        return Verdict.FAILED
    if has_result:
        return Verdict.PASSED
    if not recovered and any(map(_tells_of_trouble, ending)):
        cause = causes_of(output)[0]
        is_refused = cause.stage == 0 or cause.kind is CauseKind.GIT
        is_named = cause.kind is not CauseKind.SIGNATURE and (is_its_own or is_refused)
        return Verdict.FAILED if is_named and not shows_a_file else Verdict.DOUBTFUL
    filters = [call for call in calls if call.piped and programs.looks(call)]
    return Verdict.PASSED if all(_shows_the_end(e, output) for e in filters) else Verdict.UNKNOWN


def _shows_the_end(filter: Call, output: str) -> bool:
    """A `head` that printed less than it might cut nothing. A `grep` may have hidden anything."""
    if filter.program != "head":
        return filter.program in SHOWS_THE_END
    lines = re.fullmatch(r"head(?: -(?:n ?)?(\d{1,9}))?", filter.line)
    return len(output.strip().splitlines()) < (int(lines[1] or 10) if lines else 1)


def _recovered(lines: list[str]) -> bool:
    """Whether it ended by reporting success, whatever it had logged on the way."""
    lines = [line for line in lines if not _TRIES_AGAIN.search(line)]
    if not lines or _tells_of_trouble(lines[-1]):
        return False
    return bool(_SUCCESS.search(lines[-1]) or _NOTHING_WRONG.search(lines[-1]))


def _logged_its_crash(lines: list[str]) -> bool:
    before = list(takewhile(lambda line: not _is_fatal(line), lines))[-1:]
    return any(_LOGGED.search(line) or _TRIES_AGAIN.search(line) for line in before)


def _is_fatal(line: str) -> bool:
    return bool(_CRASH.match(line) or _COULD_NOT_START.search(line))


def _states_an_error(line: str) -> bool:
    is_headline = severity(line) == 2 or _FOREIGN_HEADLINE.search(line)
    return bool(is_headline) and not _TRIES_AGAIN.search(line)


def _tells_of_trouble(line: str) -> bool:
    line = _NOTHING_WRONG.sub("", line)
    return bool(
        severity(line) or is_epilogue(line) or _MORE_TROUBLE.search(line) or _is_fatal(line)
    )
