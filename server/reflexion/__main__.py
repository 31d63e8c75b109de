from reflexion.cli import main

main(prog_name="reflexion")
