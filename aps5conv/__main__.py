from aps5conv.cli.main import run

run()
