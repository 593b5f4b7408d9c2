from liptrace.cli.main import main

main()
