"""`rowkeep completion`"""

from typing import Literal

from rowkeep.cli import build_app


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a shell's completion script. For bash: source <(rowkeep completion bash)"""
    print(build_app().generate_completion(prog_name="rowkeep", shell=shell))
