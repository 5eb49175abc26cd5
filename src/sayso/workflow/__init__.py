"""Work that is built on the Agent: the planner, the reviewer and evals."""
