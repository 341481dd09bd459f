from bayplan.cli.app import main

main()
