from distopt.cli import main

main()
