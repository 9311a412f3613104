from saddlewalk.cli import main

main()
