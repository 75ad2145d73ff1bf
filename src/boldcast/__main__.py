from boldcast.cli import main

main()
