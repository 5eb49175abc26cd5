"""Front ends: the terminal, headless output and the subcommands."""
