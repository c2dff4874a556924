"""Options that several commands share, declared once as the fields of a dataclass."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def with_options(group: type, name: str, first: int = 0) -> Callable[[Command], Command]:
    """Show typer the fields of `group` in place of the parameter `name`, which gets them as one object.

    The `first` fields take that parameter's place in the help, and the others follow the command's own.
    """
    shared = list(inspect.signature(group, eval_str=True).parameters.values())

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            command(**{name: group(*(values.pop(option.name) for option in shared))}, **values)

        own = list(inspect.signature(command, eval_str=True).parameters.values())
        at = [option.name for option in own].index(name)
        merged = [*own[:at], *shared[:first], *own[at + 1 :], *shared[first:]]
        vars(run)["__signature__"] = inspect.Signature(
            [option.replace(kind=option.KEYWORD_ONLY) for option in merged]
        )
        run.__annotations__ = {option.name: option.annotation for option in merged}
        return run

    return decorate
