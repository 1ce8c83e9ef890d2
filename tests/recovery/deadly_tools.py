"""A package of tools, as the entry-point group `autonomy.tools` would name it."""

import os
import signal

from missions.tools.registry import Effect, Tool


class Die(Tool):
    """Kills the process that runs it."""

    name = "die"
    effect = Effect.READ

    def run(self, context):
        os.kill(os.getpid(), signal.SIGKILL)
