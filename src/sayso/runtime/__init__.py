"""What decides and records: the gate, policy, sandbox, checkpoints and audit log."""
