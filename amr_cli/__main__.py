from amr_cli.commands.main import main

main()
