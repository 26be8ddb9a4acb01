from localicl.cli.main import run

run()
