"""How compilers, bundlers and build tools state their verdicts."""

from reflexion.terminal.signals.formats import BUILDING, DEVELOPING, FILE, PLACE, TYPE_CHECK, Build

C_SOURCE = rf"{FILE}\.(?:[chmsS]|cc|cpp|cxx|hpp|mm|cu|f90|swift)"
ANALYSERS = "tidy|cppcheck|lint|mypy"

KNOWN = (
    Build("cargo", r"error: (?:could not compile `|failed to run custom build)", unless="clippy"),
    Build("cargo", r"(?P<ok>Finished) .*target\(s\) in "),
    Build("rustc", r"error: aborting due to "),
    Build("go", r"FAIL\t\S++ \[(?:build|setup) failed\]"),
    Build("go", rf"{FILE}\.go:\d++:\d++: ", when=r"\bgo (?:build|install|run)", unless="vet|lint"),
    Build("cc", rf"{C_SOURCE}:\d++:(?:\d++:)? (?:fatal )?error: ", unless=ANALYSERS),
    Build("cc", r"(?:collect2|cc1\w*+|[\w+-]*(?:gcc|g\+\+|clang)[\d+-]*+|cc): (?:fatal )?error: "),
    Build("cmake", r"-- Configuring incomplete, errors occurred|CMake Error"),
    Build("cmake", r"(?:\[100%\] )?(?P<ok>Built target) "),
    Build("ninja", r"ninja: (?:build stopped|error:)"),
    Build("ninja", r"(?P<ok>ninja: no work to do|\[(?P<steps>\d++)/(?P=steps)\] Linking )"),
    Build("meson", r"\S*meson\.build:\d++:\d++: ERROR"),
    Build("javac", rf"{FILE}\.java:\d++: error: "),
    Build("maven", r"\[[A-Z]++\] (?:BUILD (?:(?P<ok>SUCCESS)|FAILURE)|COMPILATION ERROR)"),
    Build(
        "gradle",
        r"BUILD (?:(?P<ok>SUCCESSFUL)|FAILED)(?: in |$)",
        when=rf"gradle|ant\b|{DEVELOPING}",
    ),
    Build(
        "dotnet",
        r"Build (?:(?P<ok>succeeded)|FAILED|failed)(?:\.$| with \d| in [\d.]++s)",
        when=f"dotnet|{DEVELOPING}",
    ),
    Build("dotnet", r"\S.*: error (?:CS|FS|BC|MSB|NU|NETSDK)\d++: "),
    Build("tsc", r"(?:\S.*(?:\):| -) )?error TS\d++: ", unless=TYPE_CHECK),
    Build("vite", r"[✗x] Build failed|error during build:|✓ (?P<ok>built) in "),
    Build("esbuild", r"[✘X] \[ERROR\] |⚡ (?P<ok>Done) in "),
    Build("webpack", r"webpack .*compiled (?:(?P<ok>successfully|with \d++ warn)|with \d++ error)"),
    Build("rollup", r"\[!\] .*Error|(?P<ok>created) .* in [\d.]++m?s$", when="rollup|build"),
    Build(
        "next",
        r"(?:✓ )?(?P<ok>Compiled (?:successfully|with warnings))|Failed to compile\.?$",
        when=DEVELOPING,
    ),
    Build("build", r"(?P<ok>Successfully built) \S+\.(?:whl|tar\.gz)|ERROR Backend subprocess"),
    Build("mix", r"== Compilation error|(?P<ok>Generated) \w++ app$"),
    Build("swift", r"(?P<ok>Build complete!) \("),
    Build("xcodebuild", r"\*\* BUILD (?:(?P<ok>SUCCEEDED)|FAILED) \*\*"),
    Build("docker", r"ERROR: failed to (?:build|solve)|(?P<ok>#\d++ writing image )"),
)

GENERAL = (
    Build(
        "build",
        rf"{PLACE}(?::\d++)?:? (?i:(?:fatal )?error)\b",
        when=BUILDING,
        unless=f"{ANALYSERS}|clippy|check",
    ),
    Build(
        "build",
        r"(?i:[^\w\n]*+(?:error:? )?(?:build|compilation) (?:failed|(?P<ok>succe|complete)))",
        when=BUILDING,
    ),
)

# make says only that a step failed, so this counts where no test or linter owns the failure.
MAKE_STOPPED = Build(
    "make",
    r"g?make(?:\[\d++\])?: \*\*\* (?!\[.*: (?:tests?|check|lint|coverage|run)\])",
    unless=r"^g?make (?:.* )?(?:test|check|lint|cov|run)",
)
