from kentroid.cli import main

main()
