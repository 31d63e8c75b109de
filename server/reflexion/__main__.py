"""The `reflexion` command. A hook, which an agent waits for, does not pay for the command line."""

import sys


def main() -> None:
    if sys.argv[1:] == ["hook"]:
        from reflexion import hook

        hook.main()
    else:
        from reflexion import cli

        cli.main(prog_name="reflexion")


if __name__ == "__main__":
    main()
