from collect_stats.cli.main import main

main()
