from copb.cli.main import program

program()
