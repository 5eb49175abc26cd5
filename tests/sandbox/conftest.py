from support.shell_fixtures import *  # noqa: F403
