"""Local git with no question: only git itself may write .git.

The command finds `shim` on its PATH as `git`. That hands the call to the `broker`, which runs git
in a second sandbox, and git's hooks back in a sandbox like the first.
"""
