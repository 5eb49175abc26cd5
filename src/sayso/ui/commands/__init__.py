"""What the subcommands and slash commands do, one subject a file."""
