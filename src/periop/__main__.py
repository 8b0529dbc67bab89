from periop.cli import main

main()
