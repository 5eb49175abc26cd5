"""The Bash and Jobs tools, and the processes behind them."""
