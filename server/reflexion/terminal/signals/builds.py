"""How compilers, bundlers and build tools state their verdicts."""

from reflexion.terminal.signals.formats import PLACE, Build
from reflexion.terminal.signals.linters import CLIPPY, TYPE_CHECK

BUILDING = r"(?i)build|compil|bundle|pack|^(?:\S*(?:cc|\+\+|make)|clang\S*|ninja|[a-z]+c|zig|go)\b"
SOURCE = r"[^\s:]+\.(?:[chmsS]|cc|cpp|cxx|hpp|mm|cu|f90|swift)"

KNOWN = (
    Build("cargo", r"error: (?:could not compile `|failed to run custom build)", unless=CLIPPY),
    Build("cargo", r"(?P<ok>Finished) .*target\(s\) in "),
    Build("rustc", r"error: aborting due to "),
    Build("go", r"FAIL\t\S++ \[(?:build|setup) failed\]"),
    Build(
        "go",
        r"[^\s:]+\.go:\d++:\d++: ",
        when=r"\bgo (?:build|install|run)\b",
        unless=r"\bvet\b|lint",
    ),
    Build("cc", rf"{SOURCE}:\d++:(?:\d++:)? (?:fatal )?error: ", unless="tidy|cppcheck|lint"),
    Build("cc", r"(?:collect2|cc1\w*+|[\w+-]*(?:gcc|g\+\+|clang)[\d+-]*+|cc): (?:fatal )?error: "),
    Build("cmake", r"-- Configuring incomplete, errors occurred|CMake Error"),
    Build("cmake", r"(?:\[100%\] )?(?P<ok>Built target) "),
    Build("ninja", r"ninja: (?:build stopped|error:)"),
    Build(
        "ninja",
        r"(?P<ok>ninja: no work to do|\[(?P<steps>\d++)/(?P=steps)\] (?:Link|Build|Compil|Generat|cc |gcc ))",
    ),
    Build("meson", r"\S*meson\.build:\d++:\d++: ERROR"),
    Build("javac", r"[^\s:]+\.java:\d++: error: "),
    Build("maven", r"\[\w++\] (?:BUILD (?:(?P<ok>SUCCESS)|FAILURE)|COMPILATION ERROR)"),
    Build("gradle", r"BUILD (?:(?P<ok>SUCCESSFUL)|FAILED)(?: in |$)"),
    Build("dotnet", r"Build (?:(?P<ok>succeeded)|FAILED|failed)(?:\.$| with \d| in [\d.]++s)"),
    Build("dotnet", r"\S.*: error (?:CS|FS|BC|MSB|NU|NETSDK)\d++: "),
    Build("tsc", r"(?:\S.*(?:\):| -) )?error TS\d++: ", unless=TYPE_CHECK),
    Build("vite", r"(?:[✗x] Build failed|error during build:|✓ (?P<ok>built) in )"),
    Build("esbuild", r"[✘X] \[ERROR\] |⚡ (?P<ok>Done) in "),
    Build(
        "webpack",
        r"(?:webpack|[Rr]spack) .*compiled (?:(?P<ok>successfully|with \d++ warn)|with \d++ error)",
    ),
    Build("rollup", r"\[!\] .*Error|(?P<ok>created) .* in [\d.]++m?s$"),
    Build("next", r"(?:✓ )?(?P<ok>Compiled (?:successfully|with warnings))|Failed to compile"),
    Build(
        "python build", r"(?P<ok>Successfully built) \S+\.(?:whl|tar\.gz)|ERROR Backend subprocess"
    ),
    Build("mix", r"== Compilation error|(?P<ok>Generated) \w++ app$"),
    Build("swift", r"(?P<ok>Build complete!)"),
    Build("xcodebuild", r"\*\* BUILD (?:(?P<ok>SUCCEEDED)|FAILED) \*\*"),
    Build(
        "docker",
        r"ERROR: failed to (?:build|solve)|(?P<ok>#\d++ writing image |Successfully tagged )",
    ),
)

GENERAL = (
    Build(
        "build",
        rf"{PLACE}(?::\d++)?:? (?i:(?:fatal )?error)\b",
        when=BUILDING,
        unless="lint|mypy|check|tidy",
    ),
    Build(
        "build",
        r"(?i:[^\w\n]*+(?:error:? )?(?:build|compilation) (?:failed|(?P<ok>succe|complete|finished)))",
        when=BUILDING,
    ),
)

# These say that a step failed, without saying that it was a build step.
STOPPED = (
    Build(
        "make",
        r"g?make(?:\[\d++\])?: \*\*\* (?!\[.*(?:test|check|lint|cov|run))",
        unless=r"make .*(?:test|check|lint)",
    ),
)
