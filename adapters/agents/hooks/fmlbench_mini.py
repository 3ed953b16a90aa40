"""mini-swe-agent's default agent, which here also prints each message as a line of JSON.

Its own trajectory file has a command only once that has ended, which is a step too late.
"""

import json
import os
from typing import Any

from minisweagent import __version__
from minisweagent.agents.default import DefaultAgent

del os.environ["PYTHONPATH"]  # it has led here, and the agent's commands have no use for it
print(json.dumps({"version": __version__}), flush=True)


class Agent(DefaultAgent):  # type: ignore[misc]
    def add_messages(self, *messages: dict[str, Any]) -> Any:
        for message in messages:
            print(json.dumps({"message": message}, default=str), flush=True)
        return super().add_messages(*messages)
