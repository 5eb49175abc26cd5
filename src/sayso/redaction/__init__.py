"""What makes a variable or a piece of text secret, and how it is taken out. For both processes.

Which files are secret depends on a workspace's settings: see `sayso.workspace.secrets`.
"""
