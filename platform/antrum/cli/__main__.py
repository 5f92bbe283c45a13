from antrum.cli.main import main

main()
