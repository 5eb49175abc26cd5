"""The path of every call: the gate, its catalog, tickets and audit log."""
