"""How coverage tools and benchmarks state their figures."""

from reflexion.terminal.signals.formats import DEVELOPING, MEASURING, NUMBER, Coverage, Metric

PERCENT = r"(?P<percent>100(?:\.0++)?|\d\d?+(?:\.\d++)?)"
VALUE = rf"(?P<value>{NUMBER})"
TIME = rf"{VALUE} ?(?P<unit>[nuµμm]?s(?:ecs?|econds)?)\b"
RATE = r"(?P<unit>(?:ops?|req(?:uests)?|it|i|[kKMG]i?B)/s(?:ec)?)\b"
GAP = r"[ :=|]{1,80}+"

KNOWN_COVERAGE = (
    Coverage("coverage.py", rf"(?:FAIL )?Required test coverage .* Total coverage: {PERCENT}%"),
    Coverage(
        "coverage.py",
        rf"\|? ?\**+TOTAL(?:[ |*]++\d++){{2,4}}[ |*]++{PERCENT}%[ |*]*+$",
        when=DEVELOPING,
    ),
    Coverage("coverage.py", rf"{PERCENT}$", when="coverage report .{0,200}format.total"),
    Coverage("istanbul", rf"All files *+\| *+{PERCENT} *+\|"),
    Coverage("istanbul", rf"Statements ++: {PERCENT}%"),
    Coverage("node:test", rf"[#ℹ] all files *+\| *+{PERCENT}"),
    Coverage("go test", rf"total:\s++\(statements\)\s++{PERCENT}%"),
    Coverage("go test", rf"(?:ok .*)?coverage: {PERCENT}% of statements", last=False),
    Coverage("tarpaulin", rf"{PERCENT}% coverage, \d++/\d++ lines covered"),
    Coverage("llvm-cov", rf"TOTAL(?: ++\d++ ++\d++ ++\S++){{2}} ++\d++ ++\d++ ++{PERCENT}%"),
    Coverage("gcov", rf"(?:Lines executed|lines\.*+): ?{PERCENT}%"),
    Coverage("simplecov", rf"(?:Line Coverage: |Coverage report generated .* LOC \(){PERCENT}%"),
    Coverage("phpunit", rf"Lines: ++{PERCENT}% \("),
    Coverage("coverlet", rf"\| Total *+\| {PERCENT}%"),
    Coverage("mix", rf"{PERCENT}% \| Total$"),
)

GENERAL_COVERAGE = (
    Coverage(
        "coverage",
        r"(?i:(?:(?:total|overall|lines?|statement|code|test) )*+coverage(?: is)?)"
        rf"[ :=]++{PERCENT} ?%",
        when=r"(?i)cov|test|spec",
    ),
)

KNOWN_METRICS = (
    Metric(
        "pytest-benchmark", rf"Name \(time in (?P<unit>\w++)\) .*\n-++\n(?P<name>\S++).*? {VALUE} "
    ),
    Metric("timeit", rf"\d++ loops?, best of \d++: {TIME} per loop"),
    Metric("pyperf", rf"(?:(?P<name>.*): )?Mean \+- std dev: {TIME}"),
    Metric("hyperfine", rf"Benchmark \d++: (?P<name>.*)\nTime \(.*\): ++{TIME}"),
    Metric("go test", rf"(?P<name>Benchmark\S*+)\s++\d++\s++{VALUE} (?P<unit>ns/op)"),
    Metric("cargo bench", rf"test (?P<name>\S++) ++\.\.\. bench: ++{VALUE} (?P<unit>ns/iter)"),
    Metric("criterion", rf"(?P<name>\S++)[ \n]++time: ++\[[\d.]++ \S++ {VALUE} (?P<unit>\S?s) "),
    Metric("google benchmark", rf"(?P<name>\S++) ++{TIME} ++[\d.]++ [nmu]?s ++\d++"),
    Metric("benchmark.js", rf"(?P<name>.*) x {VALUE} (?P<unit>ops/sec)"),
    Metric("vitest", rf"[·✓] (?P<name>.*?\S)  ++{VALUE}(?=(?: ++[\d.,]++){{7}} ++±)", unit="ops/s"),
    Metric(
        "jmh",
        rf"(?P<name>\S++) (?>.*?(?:avgt|thrpt) ++(?:\d++ ++)?{VALUE} ).*?\b(?P<unit>\w++/\w++)$",
    ),
    Metric("wrk", rf"(?P<name>Requests)(?:/sec| per second): ++{VALUE}", unit="req/s"),
    Metric("perl", rf"(?P<name>\w++): (?>.*? wallclock secs ).* @ {VALUE}/s", unit="ops/s"),
    Metric(
        "ruby", rf"user ++system ++total ++real\n(?P<name>.*?\S)(?: ++[\d.]++){{3}} \( *+{VALUE}\)"
    ),
    Metric("time", rf"(?P<name>real)\s++(?:0m)?{VALUE}s?\nuser", unless="test|build|make"),
)

GENERAL_METRICS = (
    Metric("timing", rf"(?P<name>[^\d\n].*?){GAP}{VALUE} ?{RATE}", when=MEASURING),
    Metric(
        "timing",
        r"(?!(?i:.*(?:finished|passed|failed|built|compiled|done|ran \d)))"
        rf"(?P<name>\w.*?|\| .*?){GAP}{TIME}",
        when=MEASURING,
        unless=r"test\b|build",
    ),
)
