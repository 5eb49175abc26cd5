"""What all of the server stands on: Workspace, Call, Tool and secrets."""
