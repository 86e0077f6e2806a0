"""Options in, results and progress out. The only layer that imports Ansible."""

from .._runtime.bytecode import keep_bytecode

keep_bytecode()
