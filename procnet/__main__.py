from procnet.cli.main import main

main(prog_name="procnet")
